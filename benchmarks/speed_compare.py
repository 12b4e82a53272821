"""Comparing amgut2's allergy groups, beside NetCoMi.

``python -m benchmarks.speed_compare`` times one core against two, which needs an idle machine.
"""

import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, counts, public, run_program, run_r, same_edges
from syntrophy._resample.engine import single_threaded_blas
from syntrophy.core.method import Context
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.topology import Topology
from syntrophy.workflow.comparison.measurement import Measurement
from syntrophy.workflow.groups import group_codes
from syntrophy.workflow.presets import choose

BY, GROUPS, PERMUTATIONS = "SEASONAL_ALLERGIES", ["no", "yes"], 999
_FEW, _MANY = 10, 110
_FIRST_GROUP_EDGES = """
linked <- which(upper.tri(net$assoMat1) & net$assoMat1 != 0, arr.ind = TRUE)
cbind(rownames(net$assoMat1)[linked[, 1]], rownames(net$assoMat1)[linked[, 2]])
"""


def amgut2() -> sy.Study:
    """Return the samples of the two groups that have any reads."""
    study = sy.read(public("amgut2/counts.tsv"), metadata=public("amgut2/metadata.tsv"))
    return study.subset(study.samples[study.column(BY).isin(GROUPS) & counts(study).any(axis=1)])


def _netcomi(construct: str, then: str) -> Timed:
    study = amgut2()
    tables = {name: counts(study)[study.column(BY) == name] for name in GROUPS}
    timed = f"""
        net <- netConstruct(no, yes, {construct}, verbose = 0, seed = 1)
        properties <- netAnalyze(net, gcmHeat = FALSE, verbose = 0)
        {then}"""
    return run_r(["NetCoMi"], timed, _FIRST_GROUP_EDGES, **tables)


@cache
def _netcomi_pearson() -> Timed:
    """Time a few permutations and many more, and continue the line to ``PERMUTATIONS``."""
    few, many = (
        _netcomi(
            'measure = "pearson", normMethod = "clr", zeroMethod = "pseudo", '
            'sparsMethod = "threshold", thresh = 0.3',
            f"netCompare(properties, permTest = TRUE, nPerm = {n}, adjust = 'BH', "
            "cores = 1, seed = 1, verbose = FALSE)",
        )
        for n in (_FEW, _MANY)
    )
    each = (many.cpu_seconds - few.cpu_seconds) / (_MANY - _FEW)
    return many._replace(cpu_seconds=many.cpu_seconds + each * (PERMUTATIONS - _MANY))


def _netcomi_spring(_: object) -> Timed:
    return _netcomi(
        'measure = "spring", normMethod = "none", zeroMethod = "none", sparsMethod = "none", '
        'measurePar = list(nlambda = 20, rep.num = 20, Rmethod = "approx", ncores = 1)',
        "",
    )


def _clr_pearson(study: sy.Study) -> sy.Network:
    options = {"permutations": PERMUTATIONS, "early_stop": False, "match_depth": False}
    return sy.compare(study, "clr-pearson", by=BY, workers=1, **options).group("no")


def _command(_: object) -> pd.DataFrame:
    """Run the main job as a user types it, from start-up to report, with no early stop."""
    files = [public(f"amgut2/{name}.tsv") for name in ("counts", "metadata", "taxonomy")]
    command = [sys.executable, "-m", "syntrophy", "compare", files[0], "--metadata", files[1]]
    command += ["--taxonomy", files[2], "--by", BY, "--groups", *GROUPS, "--no-early-stop"]
    with tempfile.TemporaryDirectory() as scratch:
        run_program([*command, "-o", "results"], Path(scratch))
        return sy.load(Path(scratch) / "results").details["permutations"]


def _spring_measurement() -> tuple[Measurement, np.ndarray]:
    method = choose("spring").method
    study = usable_samples(amgut2(), method)
    data, (_, labels) = prepare(study, method, Context(0)), group_codes(study, BY, GROUPS)
    return Measurement(data, method, Topology(), "pooled", directed=False), labels


def _one_labelling(given: tuple[Measurement, np.ndarray]) -> int:
    """Do what each permutation repeats: tune, fit and describe both networks."""
    measurement, labels = given
    with single_threaded_blas():
        fits = measurement.fit(labels, Context(1))
        measurement.values(fits)
    return fits[0].estimate.graph.n_edges


def _all_run(ours: pd.DataFrame, _: Any) -> tuple[bool, str]:
    done = int((ours["permutations"] - ours["failed"]).sum())
    return done == PERMUTATIONS, f"another method; {done} permutations each"


def _similar_size(ours: int, theirs: list[Any]) -> tuple[bool, str]:
    # StARS draws other subsamples on each side, which can move it by a step of its grid.
    return 0.6 < ours / len(theirs) < 1 / 0.6, f"{ours} and {len(theirs)} edges"


CASES = [
    Case(
        "compare clr-pearson, amgut2, 999 permutations",
        amgut2,
        _clr_pearson,
        "NetCoMi",
        lambda _: _netcomi_pearson(),
        same_edges,
        target=10,
    ),
    Case(
        "compare, the whole command, amgut2, 999 permutations",
        amgut2,
        _command,
        "NetCoMi, clr and Pearson",
        lambda _: _netcomi_pearson(),
        _all_run,
        target=10,
    ),
    Case(
        "compare spring, amgut2, one permutation",
        _spring_measurement,
        _one_labelling,
        "NetCoMi",
        _netcomi_spring,
        _similar_size,
        target=150,
    ),
]


def main() -> None:
    """Print the wall time of whole comparisons on one core and on two."""
    study = amgut2()
    print("| Method | Permutations | One core, s | Two cores, s | Ratio |\n|---|--:|--:|--:|--:|")
    for method, permutations in (("clr-pearson", 999), ("direct", 999), ("spring", 99)):
        sy.compare(study, method, by=BY, permutations=1)
        walls = []
        for workers in (1, 2):
            started = time.perf_counter()
            options = {"permutations": permutations, "early_stop": False, "workers": workers}
            sy.compare(study, method, by=BY, **options)
            walls.append(time.perf_counter() - started)
        one, two = walls
        print(
            f"| {method} | {permutations} | {one:.1f} | {two:.1f} | {one / two:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
