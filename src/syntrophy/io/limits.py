"""Sizes past which input is refused at once, and the check that a job fits in memory."""

from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from syntrophy.core.errors import InputError
from syntrophy.core.study import Study

MAX_BYTES = 8 * 10**9
"""Of a file, and of what an archive unpacks to."""
MAX_FEATURES = 10_000_000
MAX_SAMPLES = 1_000_000

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SHRINK = "Drop rare features first, or save the table as sparse BIOM (HDF5)."


def machine_memory() -> int:
    """Return the bytes of memory of this machine, or of the container that we run in."""
    import psutil

    sizes = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            sizes.append(int(Path(path).read_bytes()))
    return min(sizes)


def check_bytes(size: int, verb: str = "holds") -> None:
    """Refuse a file, or the contents of an archive, that is too large to read."""
    limit = min(MAX_BYTES, machine_memory() // 4)  # bytes, text and lines are held together
    if size > limit:
        raise InputError(
            f"It {verb} {size_in_words(size)} or more, and the limit here is "
            f"{size_in_words(limit)}. {_SHRINK}"
        )


def check_shape(samples: int, features: int) -> None:
    """Refuse a table with too many samples or features."""
    if samples > MAX_SAMPLES or features > MAX_FEATURES:
        raise InputError(
            f"It has {samples:,} samples and {features:,} features, and the limits are "
            f"{MAX_SAMPLES:,} and {MAX_FEATURES:,}. Drop rare features, or split the study."
        )


def check_cells(count: int) -> None:
    """Refuse to load more numbers than fit in memory beside one working copy."""
    if (needed := 16 * count) > (memory := machine_memory()):
        raise InputError(
            f"Reading its {count:,} cells needs about {size_in_words(needed)} of memory, and this "
            f"machine has {size_in_words(memory)}. {_SHRINK}"
        )


def check_memory(
    study: Study, n_features: int, bytes_needed: Callable[[int], float], cap: int | None = None
) -> None:
    """Refuse a job that would not fit in memory, naming the filter that would make it fit.

    ``n_features`` is the number that pass the present filter, over all tables. ``bytes_needed``
    estimates the job's memory from a number of features, and must not fall as that grows.
    """
    needed, memory = bytes_needed(n_features), machine_memory()
    bound = "this machine has"
    if cap is not None and cap < memory:
        memory, bound = cap, "--memory allows"
    if needed <= memory:
        return
    fitting = bisect_right(range(n_features), float(memory), key=bytes_needed) - 1
    occurrences = np.concatenate([table.occurrences for table in study.tables.values()])
    least = np.sort(occurrences)[::-1][min(max(fitting, 0), len(occurrences) - 1)] + 1
    kept = int((occurrences >= least).sum())
    if kept >= 2:
        mend = f"--set filter.min_samples={least} keeps {kept:,} features, which would fit."
    elif fitting >= 2:
        mend = f"At most {fitting:,} features would fit: keep the most abundant or most variable."
    else:
        mend = "Use fewer samples, or more memory."
    raise InputError(
        f"With {n_features:,} features this job needs about {size_in_words(needed)} of memory, and "
        f"{bound} {size_in_words(memory)}. {mend}"
    )


def size_in_words(count: float) -> str:
    """Return a number of bytes in GB or MB."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
