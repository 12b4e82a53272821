"""What is measured on each group's network, for the observed labels and all others alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.networks import Marginal, NetworkMethod
from syntrophy.topology import CENTRALITIES, Description, Topology, graphlet_distance
from syntrophy.workflow.comparison.agreement import adjusted_rand, central_nodes, jaccard
from syntrophy.workflow.comparison.family import Family
from syntrophy.workflow.comparison.parametric import fisher_z
from syntrophy.workflow.comparison.permutation import Plan, Values

EdgeTest = Literal["pooled", "permutation", "fisher", "discordant"]
GRAPHLET_DISTANCES = ("graphlet_distance", "lcc_graphlet_distance")
NODE_SETS = (*CENTRALITIES, "hub")
PARTITIONS = ("modules", "lcc_modules")
_MAX_STRATA = 6


class Fitted(NamedTuple):
    """One group's network and its description."""

    estimate: NetworkEstimate
    description: Description


def group_data(data: Data, labels: Indices, group: int) -> Data:
    """Return one group's samples. Subjects matter only where the group has one twice."""
    part = data.take(np.flatnonzero(labels == group))
    if part.subjects is not None and np.bincount(part.subjects).max() == 1:
        return replace(part, subjects=None)
    return part


def centralities(fits: Sequence[Fitted]) -> Matrix:
    """Return an array of groups by centralities by nodes."""
    return np.array([[fit.description.nodes[name] for name in CENTRALITIES] for fit in fits], float)


def properties(fits: Sequence[Fitted]) -> Matrix:
    """Return an array of groups by global properties."""
    return np.array([list(fit.description.properties.values()) for fit in fits], float)


def node_sets(fits: Sequence[Fitted], central: Matrix) -> Mask:
    """Return an array of groups by ``NODE_SETS`` by nodes."""
    hubs = np.array([[fit.description.nodes["hub"]] for fit in fits])
    return np.concatenate([central_nodes(central), hubs], axis=1)


def partitions(first: Description, second: Description) -> list[tuple[Indices, Indices]]:
    """Return the two networks' modules: on all nodes, and on those in a largest component."""
    inside = (first.nodes["component"] == 1) | (second.nodes["component"] == 1)
    return [
        (first.nodes["module"], second.nodes["module"]),
        (first.lcc_modules[inside], second.lcc_modules[inside]),
    ]


@dataclass(frozen=True, eq=False)
class Measurement:
    """Fits and describes the groups of ``data``, and lays the results out for the tests."""

    data: Data
    method: NetworkMethod
    topology: Topology
    edge_test: EdgeTest
    directed: bool

    @property
    def shares_nodes(self) -> bool:
        """Whether the groups' networks have the same nodes, which networks of samples do not."""
        return self.method.links == "features"

    @cached_property
    def pairs(self) -> Indices:
        """The position in the flat matrix of each chosen pair of nodes."""
        others = self.data.chosen_matrix
        return np.flatnonzero(others if self.directed else np.triu(others))

    def fit(self, labels: Indices, context: Context) -> list[Fitted]:
        """Return the network of each group."""
        parts = {str(k): group_data(self.data, labels, k) for k in range(labels.max() + 1)}
        return [self.describe(fit, context) for fit in self.method.fitted_groups(parts, context)]

    def describe(self, estimate: NetworkEstimate, context: Context) -> Fitted:
        """Add the description to a network."""
        return Fitted(estimate, self.topology.describe(estimate.graph, context.seed))

    def __call__(self, labels: Indices, context: Context) -> Values:
        """Return all that is tested under one labelling."""
        return self.values(self.fit(labels, context))

    def families(self, plan: Plan) -> list[Family]:
        """Return the families of tests, named as in ``values``."""
        families = [Family("global", headline=True)]
        if self.topology.graphlets:
            families.append(Family("graphlets", distances=True, headline=True))
        if self.shares_nodes:
            kinds = np.repeat(np.arange(len(CENTRALITIES)), self.data.n_features)
            families += [Family("nodes", kinds), Family("agreement", distances=True)]
            if self.edge_test == "pooled":
                families.append(Family("edges", self._strata(plan), own=False))
            elif self.edge_test == "permutation":
                families.append(Family("edges"))
        return families

    def values(self, fits: Sequence[Fitted]) -> Values:
        """Lay out the groups' networks by family. Distances are averaged over pairs of groups."""
        described = [fit.description for fit in fits]
        couples = list(combinations(range(len(fits)), 2))
        values = {"global": properties(fits)}
        if self.topology.graphlets:
            wiring = [(d.graphlet_correlations, d.lcc_graphlet_correlations) for d in described]
            apart = [list(map(graphlet_distance, wiring[a], wiring[b])) for a, b in couples]
            values["graphlets"] = np.add.reduce(apart, keepdims=True) / len(couples)
        if self.shares_nodes:
            central = centralities(fits)
            sets, alike = node_sets(fits, central), np.zeros((1, len(NODE_SETS) + len(PARTITIONS)))
            for a, b in couples:
                modules = partitions(described[a], described[b])
                alike += [*jaccard(sets[a], sets[b]), *(adjusted_rand(*two) for two in modules)]
            values["agreement"] = 1 - alike / len(couples)
            values["nodes"] = central.reshape(len(fits), -1)
            values["edges"] = np.array([self._scores(fit.estimate) for fit in fits])
        return values

    def _scores(self, estimate: NetworkEstimate) -> Vector:
        if self.edge_test in ("fisher", "discordant"):
            return fisher_z(estimate.all_pairs().take(self.pairs))
        scores = estimate.scores().take(self.pairs)
        return fisher_z(scores) if estimate.evidence is None and self._correlates else scores

    @cached_property
    def _correlates(self) -> bool:
        return correlates(self.method, "is_correlation")

    def _strata(self, plan: Plan) -> Indices:
        """Class pairs by their rarer feature: the rarer it is, the heavier the null's tail."""
        source, target = np.divmod(self.pairs, self.data.n_features)
        rarer = np.minimum(self.data.occurrences[source], self.data.occurrences[target])
        # A lone changed pair can reach q = strata / (permutations + 1) at best.
        n_strata = int(np.clip((plan.permutations + 1) * plan.fdr / 4, 1, _MAX_STRATA))
        return strata_of(rarer, n_strata)


def strata_of(values: Indices, most: int) -> Indices:
    """Cut at quantiles, keeping ties together. No stratum is left too small to hold a discovery."""
    ordered, least, cuts = np.sort(values), len(values) / most / 2, [0]
    for quantile in ordered[np.arange(1, most) * len(values) // most] if len(values) else ():
        below = int(np.searchsorted(ordered, quantile))
        cuts += [below] if below - cuts[-1] >= least else []
    return np.searchsorted(ordered[cuts[1:]], values, side="right")


def correlates(method: NetworkMethod, quality: Literal["is_correlation", "has_fisher_z"]) -> bool:
    """Whether the method's estimates are the values of a measure with this quality."""
    if not isinstance(method, Marginal) or method.samples == "present" or method.testable_only:
        return False
    return getattr(method.measure, quality)
