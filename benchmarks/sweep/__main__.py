"""Time every preset and verb, through Python and through the command; print the worst gap first.

Without a pattern, only what is missing or has failed is measured, so a stopped sweep resumes.
With patterns, those rows are measured again. Needs a system that can fork.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

import syntrophy as sy
from benchmarks.sweep import measure
from benchmarks.sweep.inputs import folder_of
from benchmarks.sweep.jobs import Job, all_jobs
from benchmarks.sweep.measure import Figure
from benchmarks.sweep.peers import cases_of
from benchmarks.sweep.table import Row, problems, table

_STAGES = ("python", "peer", "command", "cold", "command-large")
_SLOW_FIT = 3  # seconds; the command does not repeat a slower large fit
_COLD_SECONDS = 120


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", help="such as 'spring' or 'verb *'")
    add("--only", nargs="*", choices=_STAGES, default=_STAGES, help="none prints what is stored")
    add("--cold-all", action="store_true", help="cold starts beyond the verbs and first choices")
    add("--limit", type=int, default=20, help="stop our side after these CPU seconds")
    add("--peer-limit", type=int, default=40, help="stop a peer after these CPU seconds")
    add("--store", type=Path, default=Path(tempfile.gettempdir()) / "syntrophy-sweep")
    return parser.parse_args()


def _measurements(
    stage: str, job: Job, row: Row, options: argparse.Namespace
) -> Iterator[tuple[str, Callable[[], Figure]]]:
    """Yield the columns of one stage of a row, each with the work that fills it."""
    store, limit = options.store, options.limit
    sizes = {"small": job.base} | ({"large": 10 * job.base} if job.grows else {})
    folders = {size: folder_of(features, store) for size, features in sizes.items()}
    if stage == "python" and job.python:
        for size, folder in folders.items():
            yield f"python {size}", partial(measure.in_python, job, folder, limit)
    elif stage == "peer":
        for case in cases_of(job.name):
            work = partial(measure.beside_peer, case, store, limit, options.peer_limit)
            yield f"peer {case.name}", work
    elif stage == "command" and job.words:
        yield "command small", partial(measure.as_command, job, folders["small"], limit)
    elif stage == "command-large" and job.words and job.grows:
        if row.get("python large", {}).get("seconds", 0) <= _SLOW_FIT:
            yield "command large", partial(measure.as_command, job, folders["large"], limit)
    elif stage == "cold" and job.words and (options.cold_all or job.met_first):
        yield (
            "cold",
            partial(measure.as_command, job, folders["small"], _COLD_SECONDS, cold=True),
        )


def _warm_up() -> None:
    """Load once what every forked measurement would otherwise load for itself."""
    for module in ("scipy.stats", "scipy.optimize", "formulaic"):
        import_module(module)
    sy.fit(sy.simulate(samples=40, features=12).study, workers=1)


def main() -> None:
    """Measure, then print the verbs, the presets and whatever failed."""
    options, every = _options(), all_jobs()
    jobs = [j for j in every.values() if any(fnmatch(j.name, p) for p in options.patterns or "*")]
    options.store = options.store.resolve()
    options.store.mkdir(mode=0o700, parents=True, exist_ok=True)
    (log := options.store / "rows.jsonl").touch()
    rows: dict[str, dict[str, Figure]] = defaultdict(dict)
    for name, column, figure in map(json.loads, log.read_text().splitlines()):
        rows[name][column] = figure
    threadpool_limits(1)
    if options.only:
        _warm_up()
    for stage in options.only:
        for job in jobs:
            for column, work in _measurements(stage, job, rows[job.name], options):
                if options.patterns or "seconds" not in rows[job.name].get(column, {}):
                    figure = rows[job.name][column] = measure.forked(work, options.limit)
                    with log.open("a") as file:
                        print(json.dumps([job.name, column, figure]), file=file)
                    print(job.name, column, figure, file=sys.stderr)
    verbs = [job for job in jobs if job.is_verb]
    for part in filter(None, (verbs, [job for job in jobs if job not in verbs])):
        print(table(part, rows), end="\n\n")
    failed = [f"{job.name}, {problem}" for job in jobs for problem in problems(rows[job.name])]
    sys.exit("\n".join(failed) or 0)


if __name__ == "__main__":
    main()
