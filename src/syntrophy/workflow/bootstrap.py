"""Say how far a network's edges, centralities and hubs depend on which samples were taken."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from syntrophy._resample.accumulate import accumulate
from syntrophy._resample.checkpoint import Checkpoint
from syntrophy._resample.engine import single_threaded_blas
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.network import Network, stack_groups
from syntrophy.core.notes import collecting_notes
from syntrophy.core.study import Study
from syntrophy.networks import NetworkMethod
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.topology import CENTRALITIES, Topology
from syntrophy.workflow.analyze import analyze
from syntrophy.workflow.forecast import Memory, planned
from syntrophy.workflow.groups import only_groups, split_by
from syntrophy.workflow.labels.network import label
from syntrophy.workflow.presets import MethodLike, choose_network
from syntrophy.workflow.record import context_of, record
from syntrophy.workflow.refitting import contents, report_failures
from syntrophy.workflow.scheduler import scheduled
from syntrophy.workflow.stability.half_samples import Refit, at_chosen_penalty, halves_of
from syntrophy.workflow.stability.intervals import Outcome, Totals

_MIN_REPLICATES, _MAX_REPLICATES = 20, 100_000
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
    memory: Memory = None,
    scheduler: Any = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Network:
    """Fit and analyse a network, then refit it on many halves of the samples.

    Edges gain ``selection_frequency``, ``estimate_low`` and ``estimate_high``. Nodes gain
    ``hub_frequency``, and ``_low`` and ``_high`` for each centrality. No sample is drawn twice,
    because tests and tuning rules take a repeated row for new evidence. ``method``, ``settings``,
    ``adjust``, ``by``, ``groups``, ``seed``, ``workers`` and ``memory`` are as in ``fit``.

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
    options: dict[str, Any] = {"adjust": adjust, "replicates": replicates, "level": level}
    options["correct_selection"] = correct_selection
    with collecting_notes() as notes, single_threaded_blas(), scheduled(scheduler, context.workers):
        used = only_groups(study, by, groups)
        used = usable_samples(used, method, adjust=adjust, by=by)
        context = planned(used, method, context, memory, shared=2, each=2)
        data = prepare(used, method, context, adjust=adjust)
        parts = split_by(data, used, by, groups)
        if by is not None:
            options |= {"by": by, "groups": list(parts)}
        halves = [halves_of(part) for part in parts.values()]
        estimates = method.fitted_groups(parts, context)
        graphs = [estimate.graph for estimate in estimates]
        quick = topology.changed({"connectivity": False, "graphlets": False, "modules": "greedy"})
        tuned = [at_chosen_penalty(method, estimate) for estimate in estimates]
        refit = Refit(parts, halves, tuned, graphs, quick)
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
            workers=context.workers,
            label="Half-samples",
            checkpoint=saved,
        )
        if saved is not None:
            saved.discard()
        report_failures(tally, "half-samples", "frequencies and intervals")

    run = record("bootstrap", study, choice, context, options | {"failed": tally.failed}, notes)
    run = replace(run, steps=(*run.steps, _STEP), citations=(*run.citations, _CITATION))
    networks = {}
    for (name, part), estimate, half, own in zip(
        parts.items(), estimates, halves, current(), strict=True
    ):
        risk = (1 - level) * (_share_selected(estimate.graph, part) if correct_selection else 1)
        columns = {**estimate.edge_columns, **own.edge_columns(risk, half.n_units)}
        networks[name] = label(replace(estimate, edge_columns=columns), method, part, used, run)
    network = analyze(
        networks[""] if by is None else stack_groups(networks), workers=workers, **dict(topology)
    )
    centralities = np.split(network.nodes[list(CENTRALITIES)].to_numpy(np.float64), len(parts))
    each = [own.node_columns(level, seen.T) for own, seen in zip(totals, centralities, strict=True)]
    columns = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
    return replace(network, nodes=network.nodes.assign(**columns))


def _share_selected(graph: Graph, data: Data) -> float:
    n_pairs = data.chosen_matrix.sum() / (1 if graph.directed else 2)
    return max(graph.n_edges, 1) / max(n_pairs, 1)


def _check(method: NetworkMethod, replicates: int, level: float) -> None:
    if method.links == "samples":
        raise InputError(
            "bootstrap leaves out samples, which are the nodes of this network. "
            "Use sensitivity to see how it depends on the method and its settings."
        )
    if not _MIN_REPLICATES <= replicates <= _MAX_REPLICATES:
        raise InputError(
            f"Ask for {_MIN_REPLICATES} to {_MAX_REPLICATES:,} replicates, not {replicates}."
        )
    if not 0 < level < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.95, not {level}.")
