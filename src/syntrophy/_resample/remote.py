"""Workers that share no memory with us: a Dask cluster, or any executor."""

import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any, NamedTuple

from syntrophy._resample.pools import Submit, Task
from syntrophy._version import __version__


class Remote(NamedTuple):
    """A Dask client or an executor, and how many tasks the latter runs at once."""

    scheduler: Any
    workers: int

    def slots(self) -> int:
        """Return how many tasks can run now. A cluster may grow and shrink."""
        if isinstance(self.scheduler, Executor):
            return self.workers
        return max(sum(self.scheduler.nthreads().values()), 1)

    @contextmanager
    def pool(self, task: Task) -> Iterator[Submit]:
        """Provide a function that starts a batch. The task and its data travel once to a worker."""
        import cloudpickle

        start = _on_executor if isinstance(self.scheduler, Executor) else _on_dask
        try:
            yield start(self.scheduler, cloudpickle.dumps(task))
        except CancelledError:
            raise ConnectionError("The scheduler went away before the work was done") from None


REMOTE: ContextVar[Remote | None] = ContextVar("remote", default=None)


def _on_dask(client: Any, pickled: bytes) -> Submit:
    # Unlike scattered data, the result of a task is made again if its workers die.
    task = client.submit(_unpickled, pickled, __version__, pure=False)
    return lambda numbers: client.submit(_run, task, numbers, pure=False)


class _Attempt:
    """A batch that is sent without its task, and again with it if the worker has not seen that."""

    def __init__(self, send: Callable[[bytes | None], Any], pickled: bytes) -> None:
        self._send, self._pickled, self._future = send, pickled, send(None)

    def result(self) -> list[Any]:
        # A worker that lacked the task may have been sent it since.
        return (
            self._future.result() or self._send(None).result() or self._send(self._pickled).result()
        )

    def cancel(self) -> bool:
        return self._future.cancel()


def _on_executor(executor: Executor, pickled: bytes) -> Submit:
    key = uuid.uuid4().hex
    return lambda numbers: _Attempt(
        lambda sent: executor.submit(_run_known, key, sent, __version__, numbers), pickled
    )


_known: dict[str, Task] = {}  # in a worker: the latest task


def _run_known(key: str, pickled: bytes | None, version: str, numbers: range) -> list[Any]:
    if (task := _known.get(key)) is None:
        if pickled is None:
            return []
        _known.clear()
        task = _known[key] = _unpickled(pickled, version)
    return _run(task, numbers)


def _unpickled(pickled: bytes, version: str) -> Task:
    if version != __version__:
        raise ConnectionError(f"A worker has syntrophy {__version__}, and needs {version}")
    return pickle.loads(pickled)


def _run(task: Task, numbers: range) -> list[Any]:
    from syntrophy._resample.engine import single_threaded_blas

    single_threaded_blas()  # and left so: another thread of this worker may be using it
    return [Context().run(task, number) for number in numbers]
