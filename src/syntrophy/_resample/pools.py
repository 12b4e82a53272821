"""Two kinds of workers for batches of numbered tasks: threads, and forked processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context
from functools import partial
from typing import Any, Protocol

import threadpoolctl

Task = Callable[[int], Any]


class Pending(Protocol):
    """A batch that was started."""

    def result(self) -> list[Any]:
        """Wait for its outcomes."""

    def cancel(self) -> object:
        """Drop it, if it has not begun."""


Submit = Callable[[range], Pending]

_inherited: Callable[[range], list[Any]]


@contextmanager
def threads(task: Task, workers: int) -> Iterator[Submit]:
    """Provide a function that starts a batch on a thread."""
    stopped = threading.Event()
    with ThreadPoolExecutor(workers) as pool:
        try:
            yield partial(pool.submit, partial(_batch, task, stopped.is_set))
        finally:
            stopped.set()


def can_fork() -> bool:
    """Whether forking is safe: another thread might hold a lock that the copy never gets back."""
    alone = threading.active_count() == 1 and multiprocessing.parent_process() is None
    return sys.platform == "linux" and alone and os.access("/dev/shm", os.W_OK)


@contextmanager
def processes(task: Task, workers: int) -> Iterator[Submit]:
    """Provide a function that starts a batch in a copy of this process.

    The copy inherits the task, its data and the compiled kernels. Only outcomes are pickled.
    """
    fork = multiprocessing.get_context("fork")
    stopped = fork.RawValue("b", False)  # no lock, which a killed worker could keep
    run = partial(_batch, task, lambda: bool(stopped.value))
    with ProcessPoolExecutor(workers, fork, _become_worker, (run,)) as pool:
        try:
            yield lambda numbers: pool.submit(_inherited_batch, numbers)
        finally:
            stopped.value = True


def _batch(task: Task, stopped: Callable[[], bool], numbers: range) -> list[Any]:
    return [Context().run(task, number) for number in numbers if not stopped()]


def _become_worker(run: Callable[[range], list[Any]]) -> None:
    global _inherited
    _inherited = run
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    threadpoolctl.threadpool_limits(1, "openmp")  # its threads were not copied
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _inherited_batch(numbers: range) -> list[Any]:
    return _inherited(numbers)
