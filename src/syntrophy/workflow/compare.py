"""Compare the networks of groups of samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, get_args

from syntrophy._resample.checkpoint import Checkpoint
from syntrophy._resample.engine import single_threaded_blas
from syntrophy.core.comparison import Comparison
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.network import stack_groups
from syntrophy.core.notes import collecting_notes, note
from syntrophy.core.study import Study
from syntrophy.networks import NetworkMethod
from syntrophy.prepare import Raw
from syntrophy.prepare.pipeline import usable_samples
from syntrophy.topology import Topology
from syntrophy.workflow.analyze import analyze
from syntrophy.workflow.comparison.contrasts import contrasts_of, run_contrasts
from syntrophy.workflow.comparison.matching import Matching
from syntrophy.workflow.comparison.measurement import EdgeTest, Measurement, correlates, group_data
from syntrophy.workflow.comparison.permutation import Plan
from syntrophy.workflow.comparison.presence import group_specific
from syntrophy.workflow.comparison.tables import Tables
from syntrophy.workflow.forecast import Memory, planned
from syntrophy.workflow.groups import group_codes, only_groups
from syntrophy.workflow.labels.network import label
from syntrophy.workflow.presets import MethodLike, choose_network
from syntrophy.workflow.record import context_of, record
from syntrophy.workflow.refitting import contents
from syntrophy.workflow.scheduler import scheduled

_MAX_PERMUTATIONS = 1_000_000
_EDGE_STEPS = {
    "pooled": "Each pair's studentised difference is set against the pooled null of similar pairs.",
    "permutation": "Each pair's difference is set against its own permutations.",
    "fisher": "Each pair's correlations are compared by Fisher's z test.",
    "discordant": "Changed pairs are found by the Discordant mixture model.",
}
_CITATIONS = ("Phipson and Smyth (2010), Stat Appl Genet Mol Biol 9:39.",)
_DISCORDANT = ("Siska, Bowler and Kechris (2016), Bioinformatics 32:690.",)


def compare(
    study: Study,
    method: MethodLike = "direct",
    *,
    by: str,
    groups: Sequence[str] | None = None,
    permutations: int = 999,
    settings: Mapping[str, Any] | None = None,
    analysis: Mapping[str, Any] | Topology | None = None,
    adjust: str | None = None,
    fdr: float = 0.05,
    edge_test: EdgeTest = "pooled",
    match_depth: bool = True,
    match_abundance: bool = True,
    centre: bool = True,
    early_stop: bool = True,
    seed: int | None = None,
    workers: int | None = None,
    memory: Memory = None,
    scheduler: Any = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Comparison:
    """Fit and analyse each group's network, and test how the networks differ.

    Labels are permuted as the study's subjects and blocks allow. ``method``, ``settings``,
    ``adjust``, ``seed``, ``workers`` and ``memory`` are as in ``fit``.

    Parameters
    ----------
    by, groups
        The metadata column, and the values of it to compare; all by default. More than two get
        one overall test, then a test of each two.
    permutations
        The most to try for each contrast.
    analysis
        Settings of ``analyze``, such as ``{"modules": "leiden"}``.
    fdr
        The false discovery rate for differential edges.
    edge_test
        "pooled" can find one changed pair among thousands. "permutation" gives each pair its own
        null, which takes far more permutations. "fisher" and "discordant" need correlations.
    match_depth
        Thin reads until the groups have the same distribution of depths.
    match_abundance
        Keep a mere shift in a feature's abundance from counting as a changed association.
    centre
        Measure each difference from what unequal group sizes alone would give.
    early_stop
        Stop once no q-value is near ``fdr`` and each global p-value is clearly above or below it.
    scheduler
        Where the replicates run: a Dask scheduler's address, a Dask client, or an executor with
        ``workers`` workers.
    checkpoint
        A folder for saved progress. The same call resumes from it, and clears it when done.
    """
    choice, context = choose_network(method, settings), context_of(seed, workers)
    method, topology = choice.method, Topology(**dict(analysis or {}))
    with collecting_notes() as notes, single_threaded_blas(), scheduled(scheduler, context.workers):
        used = usable_samples(only_groups(study, by, groups), method, adjust=adjust, by=by)
        groups, codes = group_codes(used, by, groups)
        _check(used, method, by, groups, permutations, fdr, edge_test)
        held = 3 * len(groups)  # matrices: estimates, scores, and their sums over the pilot
        context = planned(used, method, context, memory, shared=4 + held, each=held)
        matching = Matching(used, codes, method, context, adjust)
        data, level, labels = matching.prepared(depth=match_depth, abundance=match_abundance)
        contrasts = contrasts_of(level, labels, groups, by)

        parts = [group_data(data, codes, k) for k in range(len(groups))]
        estimates = method.fitted_groups(dict(zip(groups, parts, strict=True)), context)
        measurement = Measurement(level, method, topology, edge_test, estimates[0].graph.directed)
        fits = shown = [measurement.describe(estimate, context) for estimate in estimates]
        if level.values is not data.values:
            with collecting_notes():
                fits = measurement.fit(labels, context)
        options: dict[str, Any] = {"by": by, "groups": list(groups), "adjust": adjust}
        options |= {"permutations": permutations, "fdr": fdr, "edge_test": edge_test}
        options |= {"match_depth": match_depth, "match_abundance": match_abundance}
        options |= {"centre": centre, "early_stop": early_stop}
        plan = Plan(permutations, fdr, centre, early_stop, context)
        if checkpoint is not None:
            # The observed values tell apart two functions of a user's that share a name.
            choices = method.describe(), topology.describe(), options, context.seed
            observed = measurement.values(fits)
            saved = Checkpoint.of(checkpoint, contents(level), labels, choices, observed)
            plan = replace(plan, checkpoint=saved)
        tested = run_contrasts(contrasts, measurement, fits, plan)
        specific = group_specific(data, groups, matching.design, plan)
        tables = Tables(groups, shown, data, measurement, contrasts, tested)
        overlap, module_agreement = tables.agreement(context.rng("agreement"))

    run = record("compare", study, choice, context, options, notes)
    networks = {
        name: label(estimate, method, part, used, run)
        for name, estimate, part in zip(groups, estimates, parts, strict=True)
    }
    network = analyze(stack_groups(networks), workers=workers, **dict(topology))
    steps = ("Groups are compared by permuting their labels.", _EDGE_STEPS[edge_test])
    cited = _CITATIONS + (_DISCORDANT if edge_test == "discordant" else ())
    run = replace(
        network.run, steps=network.run.steps + steps, citations=network.run.citations + cited
    )
    details = {**network.details, "nulls": tables.nulls(), "permutations": tables.permutations()}
    comparison = Comparison(
        **vars(replace(network, run=run, details=details)),
        differential_edges=tables.differential_edges(fdr),
        node_tests=tables.node_tests(),
        global_tests=tables.global_tests(),
        group_specific=specific,
        overlap=overlap,
        module_agreement=module_agreement,
    )
    if plan.checkpoint is not None:
        plan.checkpoint.discard()
    return comparison


def _check(
    study: Study,
    method: NetworkMethod,
    by: str,
    groups: Sequence[str],
    permutations: int,
    fdr: float,
    edge_test: str,
) -> None:
    if len(groups) < 2:
        raise InputError(
            f"A comparison needs two groups or more, but of column {by!r} of "
            f"{study.origin('metadata')} only {groups[0]!r} is left. Name another with --groups."
        )
    if not 1 <= permutations <= _MAX_PERMUTATIONS:
        raise InputError(f"Ask for 1 to {_MAX_PERMUTATIONS:,} permutations, not {permutations}.")
    if not 0 < fdr <= 1:
        raise InputError(f"The false discovery rate must be above 0 and at most 1, not {fdr}.")
    if edge_test not in get_args(EdgeTest):
        raise unknown("edge test", edge_test, get_args(EdgeTest))
    if (permutations + 1) * fdr < 4:
        note(f"{permutations} permutations can find little. Use at least {4 / fdr - 1:,.0f}.")
    if edge_test not in ("fisher", "discordant"):
        return
    untransformed = any(
        table.holds_abundances and isinstance(method.transform_for(name, table), Raw)
        for name, table in study.tables.items()
    )
    normal = correlates(method, "has_fisher_z") and not untransformed
    if not (normal if edge_test == "fisher" else correlates(method, "is_correlation")):
        problem = "needs correlations of roughly normal values, as in 'clr-pearson'"
    elif study.design.subject is not None:
        problem = "needs independent samples, but the study has subjects"
    elif edge_test == "discordant" and len(groups) > 2:
        problem = "takes only two groups"
    else:
        return
    raise InputError(
        f"The edge test {edge_test!r} {problem}. The default, 'pooled', has no such limit."
    )
