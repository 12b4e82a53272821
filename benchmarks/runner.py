"""Time us beside whichever peers are installed: ``python -m benchmarks [PATTERN ...]``.

Every module named ``speed_*`` lists its jobs in ``CASES``. Times are CPU seconds on one thread
with kernels compiled; memory is the peak of a process that does that job alone.
"""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
import resource
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch

import benchmarks
from benchmarks.harness import (
    MAXRSS_PER_MB,
    ONE_THREAD,
    PEER_SECONDS,
    Case,
    StoppedError,
    Timed,
    UnavailableError,
)

_MEASURE_SECONDS = 1.0
START_UP_SECONDS = 15  # of a stopped peer, generously: loading R's packages is not its work


def all_cases() -> dict[str, Case]:
    """Return every case by name."""
    names = (module.name for module in pkgutil.iter_modules(benchmarks.__path__))
    modules = (importlib.import_module(f"benchmarks.{n}") for n in names if n.startswith("speed_"))
    return {case.name: case for module in modules for case in module.CASES}


def cpu_seconds() -> float:
    """Return the CPU time of this process and of the commands that it has run."""
    # Under a limit of CPU time, Linux rounds process_time to its ticks.
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in used)


def time_ours(name: str) -> Timed:
    """Run our side once to load its kernels, then take the median of further runs."""
    case = all_cases()[name]
    given = case.load()
    answer = case.ours(given)
    times: list[float] = []
    while sum(times) < _MEASURE_SECONDS:
        started = cpu_seconds()
        case.ours(given)
        times.append(cpu_seconds() - started)
    processes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(who).ru_maxrss for who in processes) / MAXRSS_PER_MB
    return Timed(answer, statistics.median(times), peak)


def report(case: Case, with_peer: bool) -> bool:
    """Print the row of one case, and return False if the answers disagree."""
    row, agreed = f"| {case.name} |", True
    try:
        # A child of this process would start with its peak memory, which the peers raise.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
            ours = fresh.submit(time_ours, case.name).result()
        row += f" {ours.cpu_seconds:.3g} | {ours.peak_mb:.0f} |"
        if with_peer:
            peer = case.peer(case.load())
            agreed, how = case.agree(ours.answer, peer.answer)
            row += (
                f" {case.peer_name} | {peer.cpu_seconds:.3g} | {peer.peak_mb:.0f} |"
                f" {peer.cpu_seconds / ours.cpu_seconds:.1f} | {case.target:g} |"
                f" {how if agreed else 'DISAGREE: ' + how} |"
            )
    except StoppedError as stopped:
        seconds = stopped.args[0] - START_UP_SECONDS
        row += f" {case.peer_name} | > {seconds:.0f} | | > {seconds / ours.cpu_seconds:.0f} |"
        row += f" {case.target:g} | not known: the peer was stopped |"
    except UnavailableError as reason:
        row += f" skipped: {reason} |"
    print(row, flush=True)
    return agreed


def main() -> None:
    """Run the cases whose names match."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'spring*'")
    parser.add_argument("--no-peers", action="store_true", help="time our side alone")
    parser.add_argument("--limit", type=int, default=0, help="stop a peer after these CPU seconds")
    options = parser.parse_args()
    os.environ.update(ONE_THREAD | {PEER_SECONDS: str(options.limit)})
    print("| Job | Ours, s | MB | Peer | Peer, s | MB | Ratio | Target | Agreement |")
    print("|---|--:|--:|---|--:|--:|--:|--:|---|")
    chosen = (c for c in all_cases().values() if any(fnmatch(c.name, p) for p in options.patterns))
    agreements = [report(case, not options.no_peers) for case in chosen]
    sys.exit(0 if all(agreements) else 1)
