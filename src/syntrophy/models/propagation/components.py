"""Place features in a few dimensions by where walks from them lead."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse, special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.graphs.diffusion import all_walks
from syntrophy._solvers.low_rank.axes import leading_eigenvectors, side_by_side
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.base import Columns, FactorMethod, Found, factor_columns, orientation
from syntrophy.factors.preparation import Tables
from syntrophy.models.propagation.sources import OnNetworks

_MOST_NODES = {"spectral": 10_000, "softmax": 1_500}
_REWIRED, _MARGIN = 19, 1.1
# Rewiring is repeated less often for larger networks, whose spectrum varies less.
_REWIRED_NODES = 1000


class DiffusionComponents(FactorMethod, OnNetworks):
    """Place the features so that those whose walks lead to the same nodes lie together.

    The loadings are the places. A sample's score is its values weighted by them.

    Parameters
    ----------
    restart
        The chance that a walk returns to its start at each step.
    fit
        "spectral" decomposes the logs of the walks. "softmax" goes on to minimise their
        Kullback-Leibler divergence from the model.
    """

    max_nodes: ClassVar[int] = _MOST_NODES["spectral"]

    restart: float = Field(default=0.5, ge=0.001, lt=1)
    fit: Literal["spectral", "softmax"] = "spectral"

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        layers = self.layers(data)
        linked = layers.linked()
        if len(linked) > _MOST_NODES[self.fit]:
            raise InputError(
                f"The networks link {len(linked):,} nodes, and the limit of fit={self.fit} is "
                f"{_MOST_NODES[self.fit]:,}. Give smaller networks, or use 'random-walk'."
            )
        graphs, rng = layers.among(linked), context.rng("rewiring")
        gram = _gram(graphs, self.restart)
        values, vectors = _leading(gram, min(self.most, len(linked) - 1))
        total = np.trace(gram)
        del gram
        chance = _MARGIN * max(
            _leading(_gram([_rewired(g, rng) for g in graphs], self.restart, rough=True), 1, 1e-2)[
                0
            ][0]
            for _ in range(int(np.clip(_REWIRED_NODES // len(linked), 1, _REWIRED)))
        )
        count = min(self.count(int((values > chance).sum())), int((values > 1e-9 * total).sum()))
        values, places = values[:count], vectors[:, :count] * values[:count] ** 0.25
        if self.fit == "softmax":
            places = _softmax_fit(np.stack([all_walks(g, self.restart) for g in graphs]), places)
        everywhere = np.zeros((len(layers.nodes), count))
        everywhere[linked] = places
        everywhere *= orientation(everywhere[: data.n_features])
        loadings, details = everywhere[: data.n_features], dict[str, Columns]()
        if len(others := layers.nodes["feature"].iloc[data.n_features :]):
            placed = factor_columns(everywhere[data.n_features :])
            details["other_nodes"] = {"node": others.to_numpy(), **placed}
        projection = loadings / np.maximum(np.linalg.norm(loadings, axis=0), 1e-300)
        columns = {"supported": values > chance, "share_of_walks": values / total}
        columns["share_if_rewired"] = np.full(count, chance / _MARGIN / total)
        scores = side_by_side(tables.values) @ projection
        return Found(scores, loadings, projection, columns, details=details)


def _gram(graphs: list[sparse.csr_array], restart: float, *, rough: bool = False) -> Matrix:
    """Return the sum of RR' for R = log(Q + 1/p), centred over the nodes."""
    gram = np.zeros(graphs[0].shape, np.float32 if rough else np.float64)
    for graph in graphs:
        logs = all_walks(graph, restart, rough=rough)
        logs += 1 / len(logs)
        np.log(logs, out=logs)
        logs -= logs.mean(axis=0)
        single = logs.astype(np.float32, copy=False)
        del logs
        gram += single @ single.T
    return gram


def _leading(gram: Matrix, count: int, tolerance: float = 0) -> tuple[Vector, Matrix]:
    from scipy.sparse.linalg import eigsh

    if len(gram) < 50 * (count + 4):
        return leading_eigenvectors(gram, count)
    values, vectors = eigsh(gram, count, v0=np.cos(np.arange(len(gram))), tol=tolerance)
    return values[::-1], vectors[:, ::-1]


def _rewired(graph: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Pair the ends of the edges at random, which keeps the degrees but for a few loops."""
    edges = sparse.triu(graph, format="coo")
    a, b = rng.permutation(np.r_[edges.row, edges.col]).reshape(2, -1)
    half = sparse.csr_array((edges.data[a != b], (a[a != b], b[a != b])), shape=graph.shape)
    return sparse.csr_array(half + half.T)


def _softmax_fit(walks: Matrix, start: Matrix) -> Matrix:
    """Fit softmax(x w') to each network's walks, with the places x shared."""
    from scipy.optimize import minimize

    def loss(flat: Vector) -> tuple[float, Vector]:
        both = flat.reshape(-1, *start.shape)
        logs = special.log_softmax(both[0] @ both[1:].mT, axis=2)
        error = np.exp(logs) - walks
        slopes = np.concatenate([(error @ both[1:]).sum(axis=0)[None], error.mT @ both[0]])
        # Without the slight ridge, the components of a network would drift apart for ever.
        return float(0.005 * flat @ flat - np.vdot(walks, logs)), slopes.ravel() + 0.01 * flat

    options: Any = {"maxiter": 2000, "ftol": 1e-7}
    first = np.tile(start.ravel(), len(walks) + 1)
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options=options)
    if found.status == 1:
        note("The softmax fit did not converge. Use fit=spectral.")
    return found.x[: start.size].reshape(start.shape)


preset(
    "dca",
    DiffusionComponents(),
    "Places features in a few dimensions by their surroundings in one network or several.",
    "Cho, Berger and Peng (2016), Cell Syst 3:540.",
)
