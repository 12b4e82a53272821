"""Run numbered tasks on several cores, with results that do not depend on how many.

Workers are threads, so tasks should spend their time in kernels and BLAS, which release the GIL.
A whole fit also runs much Python. A long loop of such tasks asks for ``isolated`` workers, which
are those of the cluster in ``REMOTE`` if there is one, else forked processes where that is safe.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager
from contextvars import Context
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import threadpoolctl

from syntrophy._resample import pools
from syntrophy._resample.progress import progress
from syntrophy._resample.remote import REMOTE

Outcome = TypeVar("Outcome")

# Handing work to a thread pays only if it lasts about this many seconds.
_BATCH_SECONDS = 0.02
_REMOTE_SECONDS = 0.25
_MAX_BATCH = 64
_FORK_SECONDS = 0.5  # a shorter loop does not repay starting processes


def available_cores() -> int:
    """Return the number of cores this process may use, which a job scheduler may have cut."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def single_threaded_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, so that it neither fights the workers nor reorders sums."""
    return _blas().limit(limits=1, user_api="blas")


@cache
def _blas() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, found only once loaded

    return threadpoolctl.ThreadpoolController()


def replicates(
    task: Callable[[int, np.random.Generator], Outcome],
    numbers: range,
    *,
    seed: int,
    workers: int,
    label: str | None = None,
    isolated: bool = False,
) -> Generator[Outcome, None, None]:
    """Yield ``task(r, rng)`` for each r in order, with ``rng`` seeded from ``(seed, r)``."""
    seeded = partial(_seeded, task, seed)
    return in_parallel(seeded, numbers, workers=workers, label=label, isolated=isolated)


def _seeded(task: Callable[[int, np.random.Generator], Outcome], seed: int, number: int) -> Outcome:
    return task(number, np.random.default_rng((seed, number)))


def in_parallel(
    task: Callable[[int], Outcome],
    numbers: range,
    *,
    workers: int,
    label: str | None = None,
    isolated: bool = False,
    slow: bool = False,
) -> Generator[Outcome, None, None]:
    """Yield ``task(r)`` for each r in order; a ``label`` shows a progress bar on a terminal.

    Only a few results are held at once. Leaving the loop, by Ctrl-C too, stops the workers.
    Tasks run in an empty context, so that the notes of a replicate never reach the result.
    Tasks that are ``isolated`` change nothing outside them, and return what can be pickled.
    Tasks known to be ``slow`` go to threads at once, without the first two being timed alone.
    """
    run = _on_threads if slow and workers > 1 else partial(_outcomes, isolated=isolated)
    with progress(label, len(numbers)) as advance:
        for outcome in run(task, numbers, workers):
            advance()
            yield outcome


def _on_threads(task: Callable[[int], Outcome], numbers: range, workers: int) -> Iterator[Outcome]:
    with pools.threads(task, workers) as submit:
        yield from _in_order(submit, numbers, 1, partial(int, workers))


def _outcomes(
    task: Callable[[int], Outcome], numbers: range, workers: int, isolated: bool
) -> Iterator[Outcome]:
    done, remote = 0, REMOTE.get() if isolated else None
    while done < len(numbers):
        started = time.perf_counter()
        outcome = Context().run(task, numbers[done])
        seconds, done = time.perf_counter() - started, done + 1
        yield outcome
        left = numbers[done:]
        if remote is not None and done > 1 and left:
            batch = max(min(int(_REMOTE_SECONDS / seconds), len(left) // remote.slots()), 1)
            with remote.pool(task) as submit:
                yield from _in_order(submit, left, min(batch, _MAX_BATCH), remote.slots)
            return
        # The first task may have compiled kernels, so it says little about the others.
        if workers > 1 and done > 1 and seconds * len(left) > _BATCH_SECONDS:
            forks = isolated and seconds * len(left) > _FORK_SECONDS and pools.can_fork()
            pool = (pools.processes if forks else pools.threads)(task, min(workers, len(left)))
            lasting = _BATCH_SECONDS * (3 if forks else 1)
            batch = max(min(int(lasting / seconds), len(left) // workers, _MAX_BATCH), 1)
            try:
                with pool as submit:
                    for outcome in _in_order(submit, left, batch, partial(int, workers)):
                        done += 1
                        yield outcome
            except BrokenExecutor:  # a worker was killed, as for lack of memory: go on alone
                workers = 1


def _in_order(
    submit: pools.Submit, numbers: range, batch: int, slots: Callable[[], int]
) -> Iterator[Any]:
    pending: deque[pools.Pending] = deque()
    try:
        for start in range(0, len(numbers), batch):
            pending.append(submit(numbers[start : start + batch]))
            if len(pending) > 2 * slots():
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        for unwanted in pending:
            unwanted.cancel()
