"""Transforms that put a table on the scale of a field's nodes."""

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.depth_aware import DepthAware
from syntrophy.prepare.transforms import Transform, Transformed


class PoissonScores(DepthAware):
    """Replace abundances by the Poisson counts at the same quantiles, allowing for depth.

    Reads vary far more than a Poisson law allows, and a Poisson field would take that for edges.

    Parameters
    ----------
    mean
        The mean of those counts.
    """

    mean: float = Field(default=3, gt=0, le=100)

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        scores = super().apply(table, columns, context)
        cuts = special.ndtri(special.pdtr(np.arange(300), self.mean))
        spread = np.maximum(np.nanstd(scores.values, axis=0), 1e-12)
        counts = np.searchsorted(cuts, scores.values / spread)
        return scores._replace(values=np.where(np.isnan(scores.values), np.nan, counts))


class TwoStates(Transform):
    """Code abundances as present or absent, and measurements as above their median or not."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        values, cut = table.dense(columns), np.zeros(len(columns))
        if not table.holds_abundances:
            cut = np.nanmedian(values, axis=0)
            cut = np.where(cut < np.nanmax(values, axis=0), cut, np.nextafter(cut, -np.inf))
        return Transformed(np.where(np.isnan(values), np.nan, values > cut))
