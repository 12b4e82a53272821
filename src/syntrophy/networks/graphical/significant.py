"""Keep the selected edges that stand on their own.

A path takes in false edges along with true ones, and one penalty cannot tell them apart.
"""

import math

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy._solvers.graphical.refit import refitted
from syntrophy.core.graph import Graph
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.measures.nulls.tails import two_sided


def significant(graph: Graph, corr: Matrix, dof: float, fdr: float) -> Graph:
    """Return the edges whose partial correlation is significant without shrinkage, and refit them.

    The correction is for all pairs, which allows for the selection.
    """

    def refit(edges: Graph) -> Graph:
        ends = edges.source, edges.target
        return Graph(len(corr), *ends, refitted(corr[None], np.ones(1), *ends)[1])

    degree = np.bincount(np.r_[graph.source, graph.target], minlength=len(corr))
    left = np.maximum(dof - 1 - (degree[graph.source] + degree[graph.target]) / 2, 0)
    scores = np.arctanh(refit(graph).estimate * (1 - 1e-9)) * np.sqrt(left)
    return refit(graph.take(benjamini_hochberg(two_sided(scores), math.comb(len(corr), 2)) <= fdr))
