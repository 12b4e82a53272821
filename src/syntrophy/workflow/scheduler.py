"""Send a verb's replicates to a cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any

from syntrophy._resample.remote import REMOTE, Remote
from syntrophy.core.errors import InputError
from syntrophy.core.extras import needing

CONNECT_SECONDS = 5


@contextmanager
def scheduled(scheduler: Any, workers: int) -> Iterator[None]:
    """Run the replicates within on a Dask scheduler's address, a Dask client or an executor."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            scheduler = stack.enter_context(_connect(scheduler))
        if scheduler is not None:
            if not (isinstance(scheduler, Executor) or hasattr(scheduler, "nthreads")):
                raise InputError(
                    "The scheduler must be an address, a Dask client or a concurrent.futures "
                    f"executor, not a {type(scheduler).__name__}."
                )
            stack.callback(REMOTE.reset, REMOTE.set(Remote(scheduler, workers)))
        yield


def _connect(address: str) -> Any:
    with needing("dask", "A scheduler"):
        from distributed import Client
    if not address.strip():  # Dask would start a cluster of its own, and open ports
        raise InputError("Give the scheduler's address, such as tcp://head-node:8786.")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check that it is running, and "
            "give the address that it printed, such as tcp://head-node:8786."
        ) from None
