"""The one way to declare a compiled function.

Keep a kernel and the kernels it calls in one file: numba's cache does not notice a change to a
callee in another.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache wherever a folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _OptionalCache(function)  # as cache=True does with numba's own class
    except RuntimeError:  # no cache folder is writable
        compiled.has_no_cache = True
    return compiled


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache whose failure, as on a full disk, costs a compilation and not the run."""

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, UnpicklingError):
            # The index is written first, so it may now point at the code of an older source.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()
