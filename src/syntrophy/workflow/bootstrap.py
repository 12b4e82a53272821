"""Say how far a network's edges, centralities and hubs depend on which samples were taken."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from syntrophy._resample.accumulate import Tally, accumulate
from syntrophy._resample.checkpoint import Checkpoint
from syntrophy._resample.engine import single_threaded_blas
from syntrophy._resample.halves import Halves
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.network import Network, stack_groups
from syntrophy.core.notes import collecting_notes, note
from syntrophy.core.study import Study
from syntrophy.networks import NetworkMethod
from syntrophy.networks.joint.together import Together
from syntrophy.prepare.pipeline import MIN_SAMPLES, prepare, usable_samples
from syntrophy.topology import CENTRALITIES, Topology
from syntrophy.workflow.analyze import analyze
from syntrophy.workflow.groups import group_codes, only_groups
from syntrophy.workflow.intervals import Outcome, Totals
from syntrophy.workflow.labels.network import label
from syntrophy.workflow.memory import check_fits
from syntrophy.workflow.presets import MethodLike, choose_network
from syntrophy.workflow.record import context_of, record
from syntrophy.workflow.refitting import contents
from syntrophy.workflow.scheduler import scheduled

_FEWEST_REPLICATES, _MOST_REPLICATES = 20, 100_000
_STEP = "Stability and intervals come from refitting on half-samples at the same selection level."
_CITATION = "Shao and Wu (1989), Ann Stat 17:1176."


def bootstrap(
    study: Study,
    method: MethodLike = "direct",
    *,
    replicates: int = 200,
    level: float = 0.95,
    correct_selection: bool = True,
    settings: Mapping[str, Any] | None = None,
    analysis: Mapping[str, Any] | Topology | None = None,
    adjust: str | None = None,
    by: str | None = None,
    groups: Sequence[str] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Network:
    """Fit and analyse a network, then refit it on many halves of the samples.

    Edges gain ``selection_frequency``, ``estimate_low`` and ``estimate_high``. Nodes gain
    ``hub_frequency``, and ``_low`` and ``_high`` for each centrality. No sample is drawn twice,
    because tests and tuning rules take a repeated row for new evidence. ``method``, ``settings``,
    ``adjust``, ``by``, ``groups``, ``seed`` and ``workers`` are as in ``fit``.

    Parameters
    ----------
    replicates
        The number of half-samples. Each holds whole subjects, and half of those in each block.
    level
        The coverage that the intervals aim for.
    correct_selection
        Widen the edges' intervals, since pairs become edges partly because chance inflated them
        (Benjamini and Yekutieli 2005). Turn it off to read pairs that were chosen beforehand.
    analysis
        Settings of ``analyze``, such as ``{"hubs": "degree"}``.
    scheduler
        Where the replicates run: a Dask scheduler's address, a Dask client, or an executor with
        ``workers`` workers.
    checkpoint
        A folder for saved progress. The same call resumes from it, and clears it when done.
    """
    choice, context = choose_network(method, settings), context_of(seed, workers)
    method, topology = choice.method, Topology(**dict(analysis or {}))
    _check(method, replicates, level)
    if groups is not None and by is None:
        raise InputError("Groups were named without their column. Give it with --by.")
    options: dict[str, Any] = {"adjust": adjust, "replicates": replicates, "level": level}
    options["correct_selection"] = correct_selection
    with collecting_notes() as notes, single_threaded_blas(), scheduled(scheduler, context.workers):
        used = study if by is None else only_groups(study, by, groups)
        used = usable_samples(used, method, adjust=adjust, by=by)
        workers = check_fits(used, method, context.workers, shared=2, each=2)
        data = prepare(used, method, context, adjust=adjust)
        parts = {"": data}
        if by is not None:
            groups, codes = group_codes(used, by, groups)
            parts = {name: data.take(np.flatnonzero(codes == k)) for k, name in enumerate(groups)}
            options |= {"by": by, "groups": list(groups)}
        halves = [_halves(part) for part in parts.values()]
        estimates = method.fitted_groups(parts, context)
        graphs = [estimate.graph for estimate in estimates]
        quick = topology.changed({"connectivity": False, "graphlets": False, "modules": "greedy"})
        tuned = [_at_chosen_penalty(method, estimate) for estimate in estimates]
        refit = _Refit(parts, halves, tuned, graphs, quick)
        totals, saved = [Totals(graph, replicates) for graph in graphs], None
        if checkpoint is not None:
            # The observed values tell apart two functions of a user's that share a name.
            observed = [(vars(graph), quick.describe(graph).nodes) for graph in graphs]
            choices = method.describe(), topology.describe(), replicates, context.seed
            inputs = [contents(part) for part in parts.values()]
            saved = Checkpoint.of(checkpoint, "bootstrap", inputs, observed, choices)
        state = {f"{key}_{k}": own.state[key] for k, own in enumerate(totals) for key in own.state}

        def current() -> list[Totals]:
            """Point the totals at ``state``, whose arrays a checkpoint may have replaced."""
            for k, own in enumerate(totals):
                own.state = {key: state[f"{key}_{k}"] for key in own.state}
            return totals

        def add(number: int, outcomes: list[Outcome]) -> None:
            for own, outcome in zip(current(), outcomes, strict=True):
                own.add(number, outcome)

        tally = accumulate(
            refit,
            add,
            state,
            replicates,
            seed=context.seed_for("bootstrap"),
            workers=workers,
            label="Half-samples",
            checkpoint=saved,
        )
        if saved is not None:
            saved.discard()
        _report_failures(tally)

    run = record("bootstrap", study, choice, context, options | {"failed": tally.failed}, notes)
    run = replace(run, steps=(*run.steps, _STEP), citations=(*run.citations, _CITATION))
    networks = {}
    for (name, part), estimate, half, own in zip(
        parts.items(), estimates, halves, current(), strict=True
    ):
        risk = (1 - level) * (_share_selected(estimate.graph, part) if correct_selection else 1)
        columns = {**estimate.edge_columns, **own.edge_columns(risk, half.n_units)}
        networks[name] = label(replace(estimate, edge_columns=columns), method, part, used, run)
    network = analyze(networks[""] if by is None else stack_groups(networks), **dict(topology))
    centralities = np.split(network.nodes[list(CENTRALITIES)].to_numpy(np.float64), len(parts))
    each = [own.node_columns(level, seen.T) for own, seen in zip(totals, centralities, strict=True)]
    columns = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
    return replace(network, nodes=network.nodes.assign(**columns))


@dataclass(frozen=True, eq=False)
class _Refit:
    """Refits every group; each has its own halves, tuned method and observed graph."""

    parts: Mapping[str, Data]
    halves: Sequence[Halves]
    methods: Sequence[NetworkMethod]
    observed: Sequence[Graph]
    topology: Topology

    def __call__(self, _: int, rng: np.random.Generator) -> list[Outcome]:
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


def _at_chosen_penalty(method: NetworkMethod, estimate: NetworkEstimate) -> NetworkMethod:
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


def _share_selected(graph: Graph, data: Data) -> float:
    n_pairs = data.chosen_matrix.sum() / (1 if graph.directed else 2)
    return max(graph.n_edges, 1) / max(n_pairs, 1)


def _check(method: NetworkMethod, replicates: int, level: float) -> None:
    if method.links == "samples":
        raise InputError(
            "bootstrap leaves out samples, which are the nodes of this network. "
            "Use sensitivity to see how it depends on the method and its settings."
        )
    if not _FEWEST_REPLICATES <= replicates <= _MOST_REPLICATES:
        raise InputError(
            f"Ask for {_FEWEST_REPLICATES} to {_MOST_REPLICATES:,} replicates, not {replicates}."
        )
    if not 0 < level < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.95, not {level}.")


def _halves(data: Data) -> Halves:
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


def _report_failures(tally: Tally) -> None:
    failures = f"{tally.failed:,} of {tally.attempted:,} half-samples could not be fitted"
    if tally.failed > tally.attempted / 2:
        raise InputError(
            f"{failures} ({tally.reason}). Filter out more rare features, or use fit alone."
        )
    if tally.failed:
        note(f"{failures} ({tally.reason}). Frequencies and intervals rest on the others.")
