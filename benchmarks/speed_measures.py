"""SparCC, CCLasso, CCREPE and MIC beside FastSpar, NetCoMi, ccrepe and minerva."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, amgut1, counts, qiita_500, run_program, run_r


def wide() -> sy.Study:
    """Return a simulated study with more taxa than samples."""
    frame = counts(sy.simulate(samples=90, features=220, graph="cluster", seed=5).study)
    return sy.read(frame.loc[:, (frame > 0).sum() >= 10])


def few_samples(load: Callable[[], sy.Study]) -> sy.Study:
    """Return the first 100 samples, since minerva would take ten minutes for more."""
    frame = counts(load())[:100]
    return sy.read(frame.loc[:, frame.any()])


def fit(method: str, settings: dict, study: sy.Study) -> sy.Network:
    """Fit on one core."""
    return sy.fit(study, method, settings=settings, workers=1)


def fastspar(permutations: int, study: sy.Study) -> Timed:
    """Run FastSpar, and its programs for p-values if there are permutations."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        counts(study).T.astype(int).to_csv(folder / "otu.tsv", sep="\t", index_label="#OTU ID")
        commands = ["fastspar -c otu.tsv -r cor.tsv -a cov.tsv -y"]
        if permutations:
            commands += [
                f"fastspar_bootstrap -c otu.tsv -n {permutations} -p b",
                *(f"fastspar -c b_{k}.tsv -r r_{k}.tsv -a cov.tsv -y" for k in range(permutations)),
                f"fastspar_pvalues -c otu.tsv -r cor.tsv -p r_ -n {permutations} -o p.tsv",
            ]
        runs = [run_program(command.split(), folder) for command in commands]
        matrix = pd.read_csv(folder / "cor.tsv", sep="\t", index_col=0).to_numpy()
    return Timed(matrix, sum(run.cpu_seconds for run in runs), max(run.peak_mb for run in runs))


def in_r(package: str, call: str, study: sy.Study) -> Timed:
    """Time an R call on the counts ``X`` that returns a matrix of all pairs."""
    return run_r([package], call, "unname(fit)", X=counts(study))


def close(tolerance: float, network: sy.Network, matrix: object) -> tuple[bool, str]:
    """Compare the estimates of our edges with the peer's values for the same pairs."""
    graph = network.graph()
    gap = np.abs(graph.estimate - np.array(matrix, dtype=float)[graph.source, graph.target])
    return np.nanmax(gap) <= tolerance, f"{len(gap)} edges within {np.nanmax(gap):.1g}"


def cases(
    shape: str,
    load: Callable[[], sy.Study],
    permutations: int,
    resamples: int,
    penalty: float | None,
) -> list[Case]:
    """Return the jobs on one table, with repeats few enough for the peers to finish."""
    grid = f"lams = {penalty}, " if penalty else ""
    jobs = {
        "sparcc": ({}, "FastSpar", partial(fastspar, 0), 0.05, 3),
        f"sparcc {permutations} permutations": (
            {"select.p_values": True, "measure.permutations": permutations},
            "FastSpar",
            partial(fastspar, permutations),
            0.05,
            3,
        ),
        f"cclasso {f'penalty {penalty}' if penalty else 'cross-validated'}": (
            {"transform": "clr", "measure.penalty": penalty},
            "NetCoMi",
            partial(in_r, "NetCoMi", f"cclasso((X + 1) / rowSums(X + 1), {grid}verbose = F)$cor.w"),
            0.02,
            2,
        ),
        f"ccrepe {resamples} resamples": (
            {"measure.resamples": resamples, "select.correction": "none"},
            "ccrepe",
            partial(
                in_r, "ccrepe", f"ccrepe(X / rowSums(X), iterations = {resamples})$obs.sim.score"
            ),
            1e-4,
            2,
        ),
        "mic": (
            {"transform": "raw", "select": {"type": "threshold", "at": 0}},
            "minerva",
            partial(in_r, "minerva", "mine(X)$MIC"),
            1e-9,
            3,
        ),
    }
    return [
        Case(
            f"{job}, {shape}",
            partial(few_samples, load) if (job, shape) == ("mic", "500") else load,
            partial(fit, job.split()[0], settings),
            peer_name,
            peer,
            partial(close, tolerance),
            target,
        )
        for job, (settings, peer_name, peer, tolerance, target) in jobs.items()
    ]


CASES = [
    *cases("127", amgut1, 20, 200, None),
    *cases("500", qiita_500, 3, 20, 0.1),
    *cases("wide", wide, 10, 100, 0.1),
]
