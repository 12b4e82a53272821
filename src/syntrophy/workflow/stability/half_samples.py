"""Refit a network on half of its samples, at the selection level of the whole."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from syntrophy._resample.halves import Halves
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.networks import NetworkMethod
from syntrophy.networks.joint.together import Together
from syntrophy.prepare.pipeline import MIN_SAMPLES
from syntrophy.topology import CENTRALITIES, Topology
from syntrophy.workflow.stability.intervals import Outcome


@dataclass(frozen=True, eq=False)
class Refit:
    """Refits every group; each has its own halves, tuned method and observed graph."""

    parts: Mapping[str, Data]
    halves: Sequence[Halves]
    methods: Sequence[NetworkMethod]
    observed: Sequence[Graph]
    topology: Topology

    def __call__(self, _: int, rng: np.random.Generator) -> list[Outcome]:
        """Return each group's outcome on one half."""
        drawn = zip(self.parts.items(), self.halves, strict=True)
        parts = {name: part.take(halves.draw(rng)) for (name, part), halves in drawn}
        context, first = Context.within(rng), self.methods[0]
        if isinstance(first, Together):  # its groups were tuned as one
            fits = first.fitted_groups(parts, context)
        else:
            fits = [m.fitted(p, context) for m, p in zip(self.methods, parts.values(), strict=True)]
        return list(map(self._outcome, fits, self.observed))

    def _outcome(self, half: NetworkEstimate, observed: Graph) -> Outcome:
        estimates = half.all_pairs().take(observed.keys)
        # A selection may put its edges on a scale of its own, as a soft threshold does.
        _keys, old, new = np.intersect1d(observed.keys, half.graph.keys, return_indices=True)
        estimates[old] = half.graph.estimate[new]
        graph = _strongest(half, observed.n_edges)
        nodes = self.topology.describe(graph).nodes
        centralities = np.array([nodes[name] for name in CENTRALITIES], np.float64)
        selected = np.isin(observed.keys, graph.keys)
        linked = selected | np.isin(observed.keys, graph.target * graph.n_nodes + graph.source)
        return Outcome(selected, estimates, centralities, nodes["hub"], linked)


def at_chosen_penalty(method: NetworkMethod, estimate: NetworkEstimate) -> NetworkMethod:
    """Fix a tuned penalty. Tuned on half the samples, it would shrink the estimates further."""
    fixed = {}
    for name, tried in estimate.details.items():
        setting = "penalty" if name == "path" else name
        if setting in type(method).model_fields and {setting, "chosen"} <= tried.keys():
            chosen = tried[setting][tried["chosen"]]
            if len(chosen) == 1 and chosen[0] > 0:
                fixed[setting] = chosen[0].item()
    return method.changed(fixed) if fixed else method


def _strongest(half: NetworkEstimate, n_edges: int) -> Graph:
    """Return at most as many edges as the whole study gave.

    With half the samples a test finds fewer edges, so there all pairs compete by their evidence.
    A threshold or a penalty lets through more, and the weakest of them go.
    """
    graph = half.graph
    if "p_value" in half.edge_columns and half.association is not None:
        tested = np.isfinite(half.association) & (half.association != 0)
        pairs = np.flatnonzero(np.triu(tested, 1) if not graph.directed else tested)
        source, target = np.divmod(pairs, graph.n_nodes)
        graph = replace(graph, source=source, target=target, estimate=half.association.take(pairs))
        graph = graph.take(source != target)
    if graph.n_edges <= n_edges:
        return graph
    if half.evidence is not None:
        remoteness = -np.abs(half.evidence.take(graph.keys))
    else:
        remoteness = -np.abs(graph.estimate) if graph.kind == "association" else graph.estimate
    return graph.take(np.argpartition(remoteness, n_edges)[:n_edges])


def halves_of(data: Data) -> Halves:
    """Return the ways to halve the samples, refusing a study that is too small."""
    halves = Halves.of(data.n_samples, data.subjects, data.strata)
    # Covariates cost degrees of freedom, of which each of a subject's samples brings one.
    per_unit = data.n_samples / halves.n_units
    needed = 2 * max(MIN_SAMPLES, math.ceil((MIN_SAMPLES + data.covariates.shape[1]) / per_unit))
    if halves.n_units < needed:
        units = "samples" if data.subjects is None else "subjects"
        raise InputError(
            f"bootstrap fits halves of the study and needs at least {needed} {units}, but there "
            f"are {halves.n_units}. Use fit, which takes them all."
        )
    return halves
