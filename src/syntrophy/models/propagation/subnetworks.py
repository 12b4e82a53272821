"""Connected parts of a network whose features follow a term, in several tables at once."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse, special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.engine import in_parallel
from syntrophy._solvers.graphs.pareto import MOST_ON_FRONT, Front, Search, hypervolume
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.io.side.members import Lookup
from syntrophy.models.propagation.sources import OnNetworks
from syntrophy.models.sets.draws import Draws, Relabelled, as_normal, p_of_first
from syntrophy.networks import NetworkMethod

_MOST_OBJECTIVES = 4


class ParetoSubnetworks(Relabelled, OnNetworks, NetworkMethod):
    """Find the connected subnetworks that no other beats in the evidence of every table.

    A node has a score in each table that holds its id. The result is the union of the subnetworks.

    Parameters
    ----------
    statistic, alpha
        A table's objective is its nodes' normal "score", summed and divided by the root of their
        number, or likewise the "enrichment" of the nodes whose p-value is at most ``alpha``.
    max_size
        The most nodes of a subnetwork.
    edge_weight
        Whether the weight of its edges is an objective too. By default, if there is one table.
    starts
        The number of searches.
    permutations
        The whole search is repeated on this many relabellings, for the front's p-value.
    """

    returns: ClassVar[Literal["network"]] = "network"

    statistic: Literal["score", "enrichment"] = "score"
    alpha: float = Field(default=0.05, gt=0, lt=1)
    max_size: int = Field(default=10, ge=2, le=50)
    edge_weight: bool | None = None
    starts: int = Field(default=200, ge=1, le=10_000)
    permutations: int | None = Field(default=99, ge=19, le=100_000)

    @property
    @override
    def needs_every_table(self) -> bool:
        return True

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        if len(terms := dict.fromkeys(data.formulas[self.formulas()[0]].terms)) != 1:
            raise InputError(f"Give one term, not {listing(terms)}, and the others with --adjust.")
        draws = next(self.draws(data, context, 1))
        first, *more = self.layers(data).weights.values()
        weights = sum(more, first)
        varying = np.flatnonzero(draws.unit.any(axis=0) & ~data.absent)
        nodes = varying[np.diff(weights[varying][:, varying].indptr) > 0]
        if not len(nodes):
            raise InputError("No edge joins two of the features used. Give another network.")
        graph, twins = weights[nodes][:, nodes], _twins(data, nodes)
        tables = np.flatnonzero((twins >= 0).any(axis=0))
        names = [data.blocks[k].name for k in tables]
        if len(names) == 1 if self.edge_weight is None else self.edge_weight:
            names.append("edge_weight")
        if len(names) > _MOST_OBJECTIVES:
            raise InputError(
                f"The limit is {_MOST_OBJECTIVES} objectives, not {listing(names, 9)}. Give "
                "fewer tables."
            )
        scores = self._scores(draws)
        scores, twins = np.vstack([scores, np.zeros(scores.shape[1])]), twins[:, tables]
        relative = graph / graph.data.mean()
        search = Search(relative, len(names), self.max_size, self.starts, context.rng("search"))
        front = search.front(scores[twins, 0])
        if len(front.nodes) == MOST_ON_FRONT:
            note(f"The front was cut at {MOST_ON_FRONT:,} subnetworks. Lower max_size.")

        def volume(draw: int) -> float:
            return hypervolume(search.front(scores[twins, draw]).objectives)

        others = range(1, scores.shape[1])
        null = list(in_parallel(volume, others, workers=context.workers, label="Permuting"))
        volumes = np.array([hypervolume(front.objectives), *null])
        test = {
            "term": np.array([draws.term]),
            "hypervolume": volumes[:1],
            "by_chance": np.median(volumes[1:], keepdims=True),
            "p_value": p_of_first(volumes[None]),
        }
        if (p_value := test["p_value"][0]) > self.fdr:
            note(f"Relabelled samples give subnetworks as good as these (p = {p_value:.2g}).")
        return _union(front, names, graph, nodes, data, scores[:-1, 0], test)

    def _scores(self, draws: Draws) -> Matrix:
        """Return features by draws, with mean 0 and variance 1 where the term moves nothing."""
        shares, df = draws.shares(), draws.bases.shape[1]
        if self.statistic == "score":
            return as_normal(shares, df, draws.dof)
        hits: Matrix = 1.0 * (shares >= special.betaincinv(df / 2, draws.dof / 2, 1 - self.alpha))
        return (hits - self.alpha) / np.sqrt(self.alpha * (1 - self.alpha))


def _twins(data: Data, nodes: Indices) -> Indices:
    """Return each node's feature in each table, or -1."""
    lookup, twins = Lookup(data.features), np.full((len(nodes), len(data.blocks)), -1)
    for row, name in enumerate(data.features["feature"].array[nodes]):
        twins[row, data.table_of[lookup(name)]] = lookup(name)
    return twins


def _union(
    front: Front,
    names: list[str],
    graph: sparse.csr_array,
    nodes: Indices,
    data: Data,
    scores: np.ndarray,
    test: Columns,
) -> NetworkEstimate:
    count, (rows, places) = len(front.nodes), np.nonzero(front.nodes >= 0)
    inner = front.nodes[rows, places]
    held = sparse.csr_array((np.ones(len(rows)), (rows, inner)), shape=(count, len(nodes)))
    together = sparse.triu((held.T @ held).multiply(graph > 0), 1, format="coo")
    together.eliminate_zeros()
    a, b, members = together.row, together.col, nodes[inner]
    objectives = {f"{name}_score": own for name, own in zip(names, front.objectives.T, strict=True)}
    ids = {key: data.features[key].to_numpy()[members] for key in ("feature", "table")}
    return NetworkEstimate(
        Graph(data.n_features, nodes[a], nodes[b], graph[a, b]),
        {"front_share": together.data / count},
        details={
            "front": {"subnetwork": np.arange(count) + 1, "size": np.bincount(rows), **objectives},
            "members": {"subnetwork": rows + 1, **ids},
            "front_test": test,
        },
        node_columns={
            "score": scores,
            "front_share": np.bincount(members, minlength=data.n_features) / count,
        },
    )


preset(
    "pareto-subnetworks",
    ParetoSubnetworks(),
    "Finds the connected parts of a network that follow a term best, with one objective per table.",
    "After Mosca and Milanesi (2013), Mol Biosyst 9:2971.",
)
