"""Try methods on networks planted in data shaped like the user's."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._resample.engine import replicates as each_replicate
from syntrophy._resample.engine import single_threaded_blas
from syntrophy.core.errors import InputError
from syntrophy.core.evaluation import Evaluation
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes, note
from syntrophy.core.result import Run
from syntrophy.core.study import Study
from syntrophy.networks import NetworkMethod
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.simulation.recovery import SIGNS, recovery
from syntrophy.simulation.simulate import Simulation, abundance_table, simulate
from syntrophy.workflow.presets import MethodLike, choose_network
from syntrophy.workflow.record import context_of, inputs_of

USUAL_METHODS = ("direct", "spiec-easi-mb", "spring", "sparcc", "spearman")
_GRAPHS = ("band", "cluster", "scale-free")
_MIN_OCCURRENCES = 3
_USUAL_FEATURES = 200


def evaluate(
    study: Study | None = None,
    methods: Sequence[MethodLike] = USUAL_METHODS,
    *,
    samples: Sequence[int] | None = None,
    replicates: int = 6,
    scenario: Mapping[str, Any] | None = None,
    seed: int | None = None,
    workers: int | None = None,
) -> Evaluation:
    """Plant networks in simulated studies, and measure how well each method finds them.

    Parameters
    ----------
    study
        Imitate the taxa's distributions and the depths of this study.
    methods
        Presets by name, or methods. All see the same studies.
    samples
        The numbers of samples to try; by default the study's own.
    replicates
        Studies with a network, and as many with none, for each number of samples. Band, cluster
        and scale-free graphs take turns.
    scenario
        Further settings of ``syntrophy.simulation.Scenario``, such as ``features`` or ``graph``.
    """
    context, settings = context_of(seed, workers), dict(scenario or {})
    named = _by_name([methods] if isinstance(methods, str) else methods)
    if replicates < 1 or "samples" in settings:
        raise InputError("Ask for 1 replicate or more, and give sample sizes with --samples.")
    with collecting_notes() as notes:
        if study is not None:
            settings.setdefault("features", _n_features(study))
    sizes = list(samples or [150 if study is None else abundance_table(study).shape[0]])
    trials = [(n, r, null) for n in sizes for r in range(replicates) for null in (False, True)]

    def trial(number: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        size, replicate, null = trials[number]
        graph = "null" if null else settings.get("graph", _GRAPHS[replicate % len(_GRAPHS)])
        inner = Context.within(rng)
        chosen = settings | {"samples": size, "graph": graph}
        simulation = simulate(like=study, seed=inner.seed, **chosen)
        return [
            {"method": name, "samples": size, "null": null, **row}
            for name, method in named.items()
            for row in score_method(method, simulation, inner)
        ]

    with single_threaded_blas():
        numbers, label = range(len(trials)), "Simulated studies"
        done = each_replicate(
            trial, numbers, seed=context.seed, workers=context.workers, label=label
        )
        rows = pd.DataFrame([row for rows in done for row in rows])
    run = Run(
        verb="evaluate",
        method=", ".join(named),
        settings={name: method.describe() for name, method in named.items()},
        options={"samples": sizes, "replicates": replicates, "scenario": settings},
        seed=context.seed,
        inputs={} if study is None else inputs_of(study),
        steps=("Plant networks in a Gaussian copula, and simulate their sequencing.",),
        notes=(*(study.notes if study else ()), *notes),
    )
    return Evaluation(run=run, recovery=summarise(rows, ["method", "samples", "sign"]))


def score_method(
    method: NetworkMethod, simulation: Simulation, context: Context
) -> list[dict[str, Any]]:
    """Fit a method and score it, by sign, on all pairs of features that could be judged at all."""
    study, started = simulation.study, time.thread_time()
    data = prepare(usable_samples(study, method), method, context)
    estimate = method.fitted(data, context)
    seconds = time.thread_time() - started

    tables = study.tables.values()
    ids = pd.Index(np.concatenate([table.features.index for table in tables]))
    fitted = ids.get_indexer(pd.Index(data.features["feature"]))
    if method.links != "features" or estimate.graph.kind != "association" or fitted.min() < 0:
        raise InputError(
            "Only associations between the table's own features can be evaluated. Leave out "
            "methods that link samples, measure dissimilarity or merge taxa."
        )
    judged = np.flatnonzero(np.concatenate([t.occurrences for t in tables]) >= _MIN_OCCURRENCES)
    pairs = tuple(judged[end] for end in np.triu_indices(len(judged), 1))
    found, evidence = np.zeros((2, len(ids), len(ids)))
    found[np.ix_(fitted, fitted)] = estimate.graph.to_matrix()
    evidence[np.ix_(fitted, fitted)] = np.nan_to_num(estimate.scores())
    vectors = simulation.partial_correlations[pairs], found[pairs], evidence[pairs]
    return [
        {"sign": name, **recovery(*vectors, sign), "seconds": seconds}
        for name, sign in SIGNS.items()
    ]


def summarise(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Average the rows of ``score_method``, which also say whether the study was ``null``."""
    planted = rows[~rows["null"]].drop(columns=["null", "seconds"])
    null_edges = rows[rows["null"]].groupby(keys, sort=False)["edges"]
    summary = planted.groupby(keys, sort=False).mean()
    summary["null_edges"] = null_edges.mean()
    summary["null_any"] = null_edges.agg(lambda edges: (edges > 0).mean())
    summary["seconds"] = rows.groupby(keys, sort=False)["seconds"].median()
    return summary.reset_index()


def _by_name(methods: Sequence[MethodLike]) -> dict[str, NetworkMethod]:
    named: dict[str, NetworkMethod] = {}
    for number, choice in enumerate(map(choose_network, methods), start=1):
        named[f"{choice.name} ({number})" if choice.name in named else choice.name] = choice.method
    if not named:
        raise InputError("Name at least one method to evaluate.")
    return named


def _n_features(study: Study) -> int:
    testable = int(np.count_nonzero(abundance_table(study).occurrences >= _MIN_OCCURRENCES))
    if testable > _USUAL_FEATURES:
        note(
            f"Imitated the {_USUAL_FEATURES} most prevalent of {testable:,} taxa. Set the "
            "scenario's features for more."
        )
    return min(testable, _USUAL_FEATURES)
