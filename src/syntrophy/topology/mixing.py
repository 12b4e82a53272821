"""Whom nodes link to, and how their numbers of links are spread."""

import numpy as np

from syntrophy._arrays import Indices
from syntrophy.core.graph import Graph


def assortativity(graph: Graph, category: Indices) -> float:
    """Return Newman's (2003) coefficient: 1 if edges stay within categories, 0 if they ignore them.

    Edges at a node of category -1, which is unknown, are left out. The answer is NaN unless the
    other edges touch two categories.
    """
    ends = category[np.stack([graph.source, graph.target])]
    ends = ends[:, (ends >= 0).all(axis=0)]
    if not ends.size or ends.min() == ends.max():
        return np.nan
    share = np.bincount(ends.ravel()) / ends.size
    return float((np.mean(ends[0] == ends[1]) - share @ share) / (1 - share @ share))


def power_law_fit(degree: Indices) -> tuple[float, float]:
    """Return the exponent and R² of a line through log frequency against log degree.

    Both are NaN unless linked nodes have at least three different degrees.
    """
    values, frequency = np.unique(degree[degree > 0], return_counts=True)
    if len(values) < 3:
        return np.nan, np.nan
    if frequency.min() == frequency.max():
        return 0.0, 0.0
    (xx, xy), (_, yy) = np.cov(np.log(values), np.log(frequency))
    return float(-xy / xx), float(xy * xy / (xx * yy))
