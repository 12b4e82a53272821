"""Take one measurement in a process of its own, which is stopped at a limit of CPU time."""

import math
import multiprocessing
import os
import pickle
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from numba.core import event

import syntrophy as sy
from benchmarks.harness import (
    MAXRSS_PER_MB,
    PEER_SECONDS,
    Case,
    StoppedError,
    Timed,
    UnavailableError,
    run_program,
)
from benchmarks.runner import START_UP_SECONDS, cpu_seconds
from benchmarks.sweep.jobs import OUT, Job

# "seconds" and "mb"; "stopped" if the seconds are only a lower bound; or "error" alone.
Figure = dict[str, Any]

_REPEAT_BELOW = 1.0  # seconds; above it, the loading of kernels is a small part of a first run
_ENOUGH = 0.15  # seconds of repeats
_COMPILE_SECONDS = 60
_SLOW_PEER = 2.0  # seconds; a slower peer is timed once, and kept


def forked(work: Callable[[], Figure], limit: int) -> Figure:
    """Do the work in a copy of this process, which has already imported the library."""

    def child(pipe: Connection) -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            pipe.send(work())
        except StoppedError as stopped:
            pipe.send({"seconds": stopped.args[0], "stopped": True})
        except Exception as error:  # a row's failure is its result
            pipe.send({"error": f"{type(error).__name__}: {str(error).strip()[-300:]}"})

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=child, args=(theirs,))
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join()
        if process.exitcode == -signal.SIGXCPU:
            return {"seconds": limit, "stopped": True}
        return {"error": f"ended with status {process.exitcode}"}
    finally:
        process.join()


def _allow(seconds: float) -> None:
    """Let this process use that much more CPU time."""
    _, hard = resource.getrlimit(resource.RLIMIT_CPU)
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time() + seconds), hard))


class _Compiling(event.Listener):
    """Notices a compilation, and keeps it from counting towards the limit."""

    seen = False

    def on_start(self, _: Any) -> None:
        self.seen = True
        _allow(_COMPILE_SECONDS)

    def on_end(self, _: Any) -> None:
        pass


def _warm(call: Callable[[], Any], limit: int) -> Timed:
    """Return the quickest run with compiled kernels. A slow job runs once."""
    times: list[float] = []
    while not times or (times[0] < _REPEAT_BELOW and sum(times[1:]) < _ENOUGH):
        with event.install_listener("numba:compile", compiling := _Compiling()):
            _allow(limit)
            started = cpu_seconds()
            answer = call()
            if not compiling.seen:
                times.append(cpu_seconds() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB
    return Timed(answer, min(times), peak)


def _figure(timed: Timed) -> Figure:
    return {"seconds": timed.cpu_seconds, "mb": timed.peak_mb}


def _enter(folder: Path) -> None:
    os.chdir(folder)
    shutil.rmtree(OUT, ignore_errors=True)
    Path(OUT).mkdir()


def in_python(job: Job, folder: Path, limit: int) -> Figure:
    """Time the call alone, on an input that is already in memory."""
    _enter(folder)
    return _figure(_warm(partial(job.python, job.load()), limit))


def as_command(job: Job, folder: Path, limit: int, *, cold: bool = False) -> Figure:
    """Time the command from start-up to its last file; if ``cold``, with no kernel compiled."""
    _enter(folder)
    os.environ[PEER_SECONDS] = str(limit)
    os.environ["PYTHONPATH"] = str(Path(sy.__file__).parents[1])
    command = [sys.executable, "-m", "syntrophy", *job.words]
    with tempfile.TemporaryDirectory() as cache:
        if cold:
            os.environ["NUMBA_CACHE_DIR"] = cache
        timed = run_program(command, folder)
        if not cold and re.search("^Compiling", timed.answer, re.MULTILINE):
            timed = run_program(command, folder)
    return _figure(timed)


def beside_peer(case: Case, store: Path, limit: int, peer_limit: int) -> Figure:
    """Time both sides of a case, and check that they agree."""
    try:
        # First, because a peer in Python times itself, and our limit makes its clock coarse.
        peer = _peer(case, store / f"{case.name.replace('/', ' ')}.pickle", peer_limit)
        ours = _warm(partial(case.ours, case.load()), limit)
    except UnavailableError as reason:
        return {"skipped": str(reason)}
    figure = {"ours": ours.cpu_seconds, "peer": case.peer_name, **_figure(peer)}
    if peer.answer is None:
        return figure | {"stopped": True}
    agreed, how = case.agree(ours.answer, peer.answer)
    return figure | {"agreed": bool(agreed), "how": how}


def _peer(case: Case, kept: Path, limit: int) -> Timed:
    """Return the peer's answer and time; or no answer, and a lower bound."""
    if kept.exists():
        return pickle.loads(kept.read_bytes())
    os.environ[PEER_SECONDS] = str(limit)
    started = cpu_seconds()
    try:
        timed = case.peer(case.load())
    except StoppedError as stopped:
        timed = Timed(None, max(stopped.args[0] - START_UP_SECONDS, 0), 0)
    if cpu_seconds() - started > _SLOW_PEER:
        kept.write_bytes(pickle.dumps(timed))
    return timed
