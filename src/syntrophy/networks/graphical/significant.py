"""Keep the selected edges that stand on their own.

A path takes in false edges along with true ones, and one penalty cannot tell them apart.
"""

import math

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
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

    p_values = two_sided(edge_scores(refit(graph), dof))
    return refit(graph.take(benjamini_hochberg(p_values, math.comb(len(corr), 2)) <= fdr))


def edge_scores(graph: Graph, dof: Vector | float) -> Vector:
    """Return Fisher's normal scores of refitted partial correlations."""
    degree = np.bincount(np.r_[graph.source, graph.target], minlength=graph.n_nodes)
    left = np.maximum(dof - 1 - (degree[graph.source] + degree[graph.target]) / 2, 0)
    return np.arctanh(graph.estimate * (1 - 1e-9)) * np.sqrt(left)


def pooled_p_values(scores: Vector, estimate: Vector, pair: Indices) -> Vector:
    """Test each ``pair`` on its edges in all groups. A value that they share counts once."""
    n_values = np.bincount(np.unique([pair, estimate], axis=1)[0].astype(np.int64))
    return np.asarray(special.chdtrc(n_values, np.bincount(pair, scores * scores)), np.float64)
