"""What the Bayesian networks share: preparation, what is known of the arcs, and the result."""

from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, PlainValidator
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.dags.classes import Pattern
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.bayesian.variables import Model, Variables, with_bends
from syntrophy.networks.graphical.pair_penalties import PairPenalties, plain_pairs
from syntrophy.networks.regression.base import named
from syntrophy.networks.scored import with_zeros_drawn
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.depth_aware import DepthAware
from syntrophy.prepare.scores import CensoredScores
from syntrophy.prepare.traits import Names

_arcs = partial(plain_pairs, weighted=False, directed=True)
Arcs = tuple[tuple[str, str], ...]
Required = Annotated[Arcs, PlainValidator(partial(_arcs, setting="required"))]
Forbidden = Annotated[Arcs, PlainValidator(partial(_arcs, setting="forbidden"))]
Allowed = Annotated[Arcs, PlainValidator(partial(_arcs, setting="allowed"))]

NOT_CAUSAL = (
    "An arrow says that one feature helps to predict another in this model. It is no evidence of "
    "cause and effect: whatever was not measured can make or turn one."
)


class Knowledge(NamedTuple):
    """The arcs that may exist, by child and parent; the pairs that must; and one way they can."""

    allowed: Mask
    required: Mask
    start: list[list[int]]


class Directed(NetworkMethod):
    """A directed method on normal scores that allow for depth.

    Parameters
    ----------
    alpha
        The level that an edge must reach. By default it follows from the number of pairs, so that
        unrelated features seldom get any edge.
    """

    max_nodes: ClassVar[int] = 8_000
    table_copies = matrix_copies = 6

    filter: Filter = Filter(min_samples=5, min_prevalence=0.1)
    transform: Transform = DepthAware()
    continuous: Transform = CensoredScores()
    alpha: float | None = Field(default=None, gt=0, le=1)

    def n_nodes(self, data: Data) -> int:
        """Return the number of features that ``max_nodes`` limits."""
        return data.n_features

    @override
    def check(self, data: Data) -> None:
        if self.n_nodes(data) > self.max_nodes:
            raise InputError(
                f"{self.tag!r} takes at most {self.max_nodes:,} features, not "
                f"{self.n_nodes(data):,}. Keep fewer with filter.top."
            )
        if self.match == "pairwise":
            raise InputError(f"{self.tag!r} fits one graph of all tables, and needs match=shared.")
        note(NOT_CAUSAL)


class OnVariables(Directed):
    """A method that learns from the correlations of the features in the same samples.

    Parameters
    ----------
    robust_test
        Ask more of pairs whose correlation has a long tail, as that of two rare taxa has,
        or may have come through a taxon that was measured with noise.
    """

    chances: ClassVar[int] = 1
    """How many tests a pair may pass to become an edge; they share the default level."""

    robust_test: bool = True

    def variables(self, data: Data, context: Context, model: Model = "gaussian") -> Variables:
        """Return the nodes, ready for this model."""
        data = data if model == "gaussian" else with_zeros_drawn(data, context)
        data = with_bends(data) if self.robust_test else data
        return Variables.of(data, self.robust_test, context.workers)

    def alphas(self, variables: Variables) -> Matrix:
        """Return the level for each two tables: ``alpha``, or else one chosen here."""
        alphas = variables.alphas(self.alpha)
        if self.alpha is None:
            alphas /= self.chances
            ends = " to ".join(dict.fromkeys(f"{end:.2g}" for end in (alphas.min(), alphas.max())))
            note(f"An edge had to reach alpha={ends}{', by its tables' * (len(alphas) > 1)}.")
        return alphas


class BayesianNetwork(OnVariables):
    """A method that learns an acyclic graph, within what is known of it.

    Parameters
    ----------
    order
        Tables or features, earliest first. No arc leads back to an earlier one, and what is not
        named comes last.
    required, forbidden, allowed
        Arcs that must exist, that must not, and the only others that may. Each is a file, a
        DataFrame or a list of (source, target). List a pair both ways to mean either direction.
    """

    order: Names = ()
    required: Required = ()
    forbidden: Forbidden = ()
    allowed: Allowed = ()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        check_names(data, self.order)
        for setting in ("required", "forbidden", "allowed"):
            check_arcs(data, getattr(self, setting), setting)

    def knowledge(self, data: Data, varies: Mask) -> Knowledge:
        """Lay the settings on the features, or raise InputError where they contradict."""
        tier = np.full(data.n_features, len(self.order))
        for rank, name in reversed(list(enumerate(self.order))):
            tier[named(data, (name,))] = rank
        allowed = tier[:, None] >= tier
        np.fill_diagonal(allowed, False)
        wanted = arc_matrix(data, self.required)
        if self.allowed:
            allowed &= arc_matrix(data, self.allowed) | wanted
        if self.forbidden:
            allowed &= ~arc_matrix(data, self.forbidden)
        allowed &= varies & varies[:, None]
        if not self.required:
            return Knowledge(allowed, wanted, [[] for _ in tier])
        wanted &= varies & varies[:, None]
        required, ids = wanted | wanted.T, data.features["feature"].to_numpy()
        allowed &= wanted | ~required
        for child, parent in np.argwhere(wanted & ~allowed & ~allowed.T):
            raise InputError(
                f"The arc from {ids[parent]} to {ids[child]} is required, but 'forbidden' or "
                "'order' rules it out. Drop one of the two."
            )
        return Knowledge(allowed, required, _acyclic(required & allowed, ids))


def _acyclic(ways: Mask, ids: Indices) -> list[list[int]]:
    """Return parents that link each pair in one of its ``ways``."""
    one_way = {k: np.flatnonzero(row).tolist() for k, row in enumerate(ways & ~ways.T)}
    try:
        rank = np.argsort(list(TopologicalSorter(one_way).static_order()))
    except CycleError as error:
        cycle = listing(ids[error.args[1][:-1]])
        raise InputError(f"The required arcs among {cycle} form a cycle. Drop one.") from None
    return [np.flatnonzero(row & (rank < rank[k])).tolist() for k, row in enumerate(ways)]


def check_names(data: Data, names: tuple[str, ...]) -> None:
    """Refuse a name that is neither a table nor a feature."""
    for name in names:
        if not named(data, (name,)).any():
            known = [*(block.name for block in data.blocks), *data.features["feature"]]
            raise unknown("table or feature", name, known, "the data analysed")


def check_arcs(data: Data, arcs: Arcs, setting: str) -> None:
    """Refuse ids that are ambiguous or all unknown, and note the unknown ones."""
    if arcs:
        PairPenalties(tuple((a, b, 0.0) for a, b in arcs), (), setting).check(data)


def arc_places(data: Data, arcs: Arcs) -> tuple[Indices, Indices, Mask]:
    """Return the children and parents of the arcs between known features, and which those are."""
    parent, child = PairPenalties((), arcs).ends(data).T
    used = (parent >= 0) & (child >= 0) & (parent != child)
    return child[used], parent[used], used


def arc_matrix(data: Data, arcs: Arcs) -> Mask:
    """Return which arcs are listed, by child and parent."""
    listed = np.zeros((data.n_features,) * 2, bool)
    if arcs:
        listed[arc_places(data, arcs)[:2]] = True
    return listed


def placed(estimate: NetworkEstimate, kept: Mask) -> NetworkEstimate:
    """Return the estimate of ``only_features`` on the nodes of the whole data."""
    graph, column = estimate.graph, np.flatnonzero(kept)
    source, target = column[graph.source], column[graph.target]
    return replace(estimate, graph=replace(graph, n_nodes=len(kept), source=source, target=target))


def class_network(pattern: Pattern, corr: Matrix) -> NetworkEstimate:
    """Return the arcs of an equivalence class; an edge that is not ``oriented`` goes both ways."""
    source, target, oriented = pattern.arcs()
    if n_open := int(np.sum(~oriented)) // 2:
        note(
            f"The data fit either direction of {counted(n_open, 'edge')} equally well. Such an "
            "edge is listed both ways, with oriented false, and is drawn without an arrow."
        )
    graph = Graph(len(corr), source, target, pattern.partial_correlations(corr), directed=True)
    return NetworkEstimate(graph, {"oriented": oriented})
