"""Run numbered tasks on several cores, with results that do not depend on how many.

Workers are threads: kernels and BLAS release the GIL, and nothing has to be copied or compiled
again. Tasks should therefore spend their time in either, not in Python.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import Context
from functools import cache, partial
from typing import TypeVar

import numpy as np
import threadpoolctl

from syntrophy._resample.progress import progress

Outcome = TypeVar("Outcome")

# Handing work to a thread pays only if it lasts about this many seconds.
_BATCH_SECONDS = 0.02
_MAX_BATCH = 64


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
) -> Generator[Outcome, None, None]:
    """Yield ``task(r, rng)`` for each r in order, with ``rng`` seeded from ``(seed, r)``."""
    return in_parallel(partial(_seeded, task, seed), numbers, workers=workers, label=label)


def _seeded(task: Callable[[int, np.random.Generator], Outcome], seed: int, number: int) -> Outcome:
    return task(number, np.random.default_rng((seed, number)))


def in_parallel(
    task: Callable[[int], Outcome], numbers: range, *, workers: int, label: str | None = None
) -> Generator[Outcome, None, None]:
    """Yield ``task(r)`` for each r in order; a ``label`` shows a progress bar on a terminal.

    Only a few results are held at once. Leaving the loop, by Ctrl-C too, stops the workers.
    Tasks run in an empty context, so that the notes of a replicate never reach the result.
    """
    with progress(label, len(numbers)) as advance:
        for outcome in _outcomes(task, numbers, workers):
            advance()
            yield outcome


def _outcomes(task: Callable[[int], Outcome], numbers: range, workers: int) -> Iterator[Outcome]:
    for done, number in enumerate(numbers, start=1):
        started = time.perf_counter()
        outcome = Context().run(task, number)
        seconds = time.perf_counter() - started
        yield outcome
        left = numbers[done:]
        # The first task may have compiled kernels, so it says little about the others.
        if workers > 1 and done > 1 and seconds * len(left) > _BATCH_SECONDS:
            batch = min(int(_BATCH_SECONDS / seconds), len(left) // workers, _MAX_BATCH)
            yield from _threaded(task, left, workers, max(batch, 1))
            return


def _threaded(
    task: Callable[[int], Outcome], numbers: range, workers: int, batch: int
) -> Iterator[Outcome]:
    stopped = threading.Event()

    def run(start: int) -> list[Outcome]:
        chunk = numbers[start : start + batch]
        return [Context().run(task, number) for number in chunk if not stopped.is_set()]

    pending: deque[Future[list[Outcome]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for start in range(0, len(numbers), batch):
                pending.append(pool.submit(run, start))
                if len(pending) > 2 * workers:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            stopped.set()
