"""Time large tables: ``python -m benchmarks.scale [METHOD ...] [--shape 10000x2000]``.

Each method fits one simulated study in a fresh process. ``--deliver`` also times the analysis and
the result folder with its report.
"""

import argparse
import multiprocessing
import os
import pickle
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import syntrophy as sy
from benchmarks.harness import MAXRSS_PER_MB, ONE_THREAD, counts
from syntrophy.cli.options import assigned
from syntrophy.core.cost import Job

METHODS = ("direct", "pearson", "spearman", "kendall", "bicor", "clr-pearson", "rho", "sparcc")
TUNED = ("spiec-easi-mb", "spring")


def simulate(path: Path, features: int, samples: int, seed: int) -> None:
    """Keep a simulated study and its planted edges."""
    settings = {"graph": "cluster", "depth": (10_000, 100_000)}
    simulation = sy.simulate(samples=samples, features=features, seed=seed, **settings)
    path.write_bytes(pickle.dumps((simulation.study, simulation.edges)))


def timed(job: Callable[[], Any]) -> tuple[Any, float, float]:
    """Return the answer, the seconds on the clock and those of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    return job(), time.perf_counter() - clock, time.process_time() - cpu


def product_seconds(path: Path) -> float:
    """Return the CPU time of the table's X.T @ X."""
    values = counts(pickle.loads(path.read_bytes())[0]).to_numpy()
    return timed(lambda: values.T @ values)[2]


def measure(path: Path, name: str, workers: int, deliver: bool, settings: dict[str, Any]) -> str:
    """Return one row of the table."""
    for shape in ((60, 20), (400, 20), (30, 300)):  # between them, these load every kernel
        small = sy.simulate(samples=shape[0], features=shape[1], depth=(100, 200)).study
        sy.fit(small, name, settings={"penalty": 0.5} if name in TUNED else {})
    with path.open("rb") as file:
        study, planted = pickle.load(file)
    network, clock, cpu = timed(lambda: sy.fit(study, name, settings=settings, workers=workers))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB * 2**20 / 1e9
    table = study.tables["taxa"]
    job = Job(*table.shape, table.occurrences.mean() / table.shape[0], workers)
    expected = sy.presets()[name].method.changed(settings).cost(job)
    found, true = (
        set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))
        for edges in (network.edges, planted)
    )
    row = (
        f"| `{name}` | {workers} | {clock:.1f} | {cpu:.1f} | {expected.seconds:.0f} | {peak:.2f} |"
        f" {(expected.bytes + table.n_bytes) / 1e9 + 0.3:.2f} | {len(found):,} |"
        f" {len(found - true) / max(len(found), 1):.2f} |"
    )
    del found
    if deliver:
        network, _, analysing = timed(lambda: sy.analyze(network, workers=workers))
        with tempfile.TemporaryDirectory() as folder:
            row += f" {analysing:.1f} | {timed(lambda: network.save(Path(folder, 'r')))[2]:.1f} |"
    return row


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("methods", nargs="*", default=METHODS + TUNED)
    parser.add_argument("--shape", default="10000x2000", help="features x samples")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--deliver", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder of yours for the simulated studies")
    options = parser.parse_args()
    settings = assigned(options.set, "--set")
    os.environ.update(ONE_THREAD)

    def fresh(job: Callable[..., Any], *arguments: Any) -> Any:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(job, *arguments).result()

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(options.keep or scratch, f"{options.shape}-{options.seed}.pickle")
        if not path.exists():
            fresh(simulate, path, *map(int, options.shape.split("x")), options.seed)
        print(f"One X.T @ X takes {fresh(product_seconds, path):.2f} s.\n")
        header = "| Method | Cores | Seconds | CPU | Forecast | GB | Forecast | Edges | False |"
        print(header + " Analysis | Saving |" * options.deliver, flush=True)
        for name in options.methods:
            for workers in options.workers:
                row = fresh(measure, path, name, workers, options.deliver, settings)
                print(row, flush=True)


if __name__ == "__main__":
    main()
