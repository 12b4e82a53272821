"""Planted graphs, and the Gaussian dependence that they stand for."""

from typing import Literal

import numpy as np

from syntrophy._arrays import Mask, Matrix

GraphShape = Literal["null", "band", "cluster", "hub", "scale-free", "random"]

_CLUSTER_SIZE = 10
_MOST_DENSE = 1_000


def random_graph(
    shape: GraphShape, n_nodes: int, rng: np.random.Generator, n_edges: int | None = None
) -> Mask:
    """Return a symmetric adjacency matrix in shuffled order, by default of about n_nodes edges."""
    linked = np.zeros((n_nodes, n_nodes), dtype=bool)
    if shape == "band":
        linked[np.arange(n_nodes - 1), np.arange(1, n_nodes)] = True
    elif shape == "hub":
        nodes = np.arange(n_nodes)
        linked[nodes - nodes % _CLUSTER_SIZE, nodes] = nodes % _CLUSTER_SIZE > 0
    elif shape in ("cluster", "random"):
        size = _CLUSTER_SIZE if shape == "cluster" else n_nodes
        source, target = np.triu_indices(n_nodes, 1)
        inside = np.flatnonzero(source // size == target // size)
        chosen = rng.choice(inside, min(n_edges or n_nodes, len(inside)), replace=False)
        linked[source[chosen], target[chosen]] = True
    elif shape == "scale-free":
        ends = [0]  # a node appears once per edge, so a uniform draw prefers the well linked
        for node in range(1, n_nodes):
            partner = ends[rng.integers(len(ends))]
            linked[partner, node] = True
            ends += [partner, node] if node > 1 else [node]
    order = rng.permutation(n_nodes)
    return (linked | linked.T)[np.ix_(order, order)]


def partial_correlations(
    linked: Mask, rng: np.random.Generator, condition_number: float | None = None
) -> Matrix:
    """Give each edge a strength and a sign, such that together they are a valid distribution.

    Edges of hubs are weaker, unless the precision matrix is to have a ``condition_number``
    (Kurtz et al. 2015, PLoS Comput Biol 11:e1004226).
    """
    degree = np.maximum(linked.sum(axis=0), 1) if condition_number is None else np.ones(len(linked))
    signed = rng.uniform(0.6, 1, linked.shape) * rng.choice([-1, 1], linked.shape)
    weights = np.triu(linked * signed / np.sqrt(np.outer(degree, degree)), 1)
    weights += weights.T
    if not linked.any():
        return weights
    if condition_number is None:
        return 0.9 * weights / _largest_eigenvalue(weights)
    most, least = _largest_eigenvalue(weights), -_largest_eigenvalue(-weights)
    return weights * (condition_number - 1) / (condition_number * most - least)


def _largest_eigenvalue(weights: Matrix) -> float:
    if len(weights) <= _MOST_DENSE:
        return float(np.linalg.eigvalsh(weights)[-1])
    from scipy.sparse import csr_array, linalg

    return float(linalg.eigsh(csr_array(weights), 1, which="LA", v0=np.ones(len(weights)))[0][0])


def latent_normals(partial: Matrix, n_samples: int, rng: np.random.Generator) -> Matrix:
    """Draw samples of unit-variance normals that have these partial correlations."""
    from scipy.linalg import cholesky, lapack

    # In reverse order, the inverse of the precision's Cholesky factor is that of the covariance.
    factor = cholesky(np.eye(len(partial)) - partial[::-1, ::-1], lower=True, overwrite_a=True)
    root = np.ascontiguousarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0][::-1, ::-1])
    return rng.standard_normal((n_samples, len(root))) @ root / np.linalg.norm(root, axis=0)
