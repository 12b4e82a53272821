"""Say what a long job will take, and hold it within memory, before any table is made dense."""

import re
from dataclasses import replace

from pydantic import ByteSize, TypeAdapter, ValidationError

from syntrophy._resample.progress import LONG_SECONDS, announce, duration
from syntrophy.core.cost import Cost, Job
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes
from syntrophy.core.study import Study
from syntrophy.io.limits import check_memory, machine_memory, size_in_words
from syntrophy.networks import NetworkMethod
from syntrophy.prepare.pipeline import PreparedMethod

Memory = str | int | None
"""A cap such as "8GB", or a number of bytes."""

_PROGRAM_BYTES = 3e8  # Python, the libraries and the compiler
_ALWAYS_FITS = 5e8
_LARGE_BYTES = 2e9


def planned(
    study: Study,
    method: PreparedMethod,
    context: Context,
    memory: Memory,
    *,
    shared: int = 0,
    each: int = 0,
) -> Context:
    """Return the context within which the job fits, or refuse it and name a filter that would do.

    A verb that fits many times gives the matrices of pairs that it holds: ``shared`` in all, and
    ``each`` for every worker, who then makes one whole fit at a time.
    """
    cap, tables = _bytes(memory), list(study.tables.values())

    def cost(n_features: int, within: Context, prevalence: float = 1) -> Cost:
        job = Job(len(study.samples), n_features, prevalence, within.workers, within.spare_bytes)
        held = _PROGRAM_BYTES + sum(table.n_bytes for table in tables)
        if not shared:
            fit = method.cost(job)
            return fit._replace(bytes=held + fit.bytes)
        assert isinstance(method, NetworkMethod)
        fit = method.cost(Job(job.samples, n_features, prevalence))
        matrices = 8 * (shared + within.workers * each) * method.matrix_side(job) ** 2
        return fit._replace(bytes=held + within.workers * fit.bytes + matrices)

    unfiltered = cost(sum(table.shape[1] for table in tables), context)
    if unfiltered.bytes < min(_ALWAYS_FITS, cap or _ALWAYS_FITS) and not _is_long(unfiltered, 1):
        return context
    with collecting_notes():  # `prepare` tells of the features set aside
        kept = [table.occurrences[method.filter.columns(table)] for table in tables]
    n_kept = sum(map(len, kept))
    leanest = replace(context, workers=1, spare_bytes=0)
    check_memory(study, n_kept, lambda n_features: cost(n_features, leanest).bytes, cap)
    limit = min(machine_memory(), cap or float("inf"))
    choices = (
        replace(context, workers=workers, spare_bytes=spare)
        for workers in range(context.workers, 0, -1)
        for spare in (context.spare_bytes, 0)
    )
    chosen = next(within for within in choices if cost(n_kept, within).bytes <= limit)
    prevalence = sum(part.sum() for part in kept) / max(n_kept * len(study.samples), 1)
    _tell(cost(n_kept, chosen, prevalence), chosen.workers, each_fit=bool(shared))
    return chosen


def _is_long(cost: Cost, workers: int) -> bool:
    return (cost.seconds or 0) / workers > LONG_SECONDS


def _tell(cost: Cost, workers: int, each_fit: bool) -> None:
    cores = 1 if each_fit else workers
    if cost.bytes > _LARGE_BYTES or _is_long(cost, cores):
        told = f"Expect about {size_in_words(cost.bytes)} of memory"
        if cost.seconds is not None:
            told += f", and {duration(cost.seconds / cores)} on {counted(cores, 'core')}"
            told += " for each fit" if each_fit else ""
        announce(f"{told}.")


def _bytes(memory: Memory) -> int | None:
    if memory is None:
        return None
    size: int
    try:  # schedulers write 8G for 8GB
        size = TypeAdapter(ByteSize).validate_python(re.sub(r"(?i)(?<=[kmgt])$", "B", str(memory)))
    except ValidationError:
        size = 0
    if size < 10**6:
        raise InputError(f"Give the memory with its unit, such as 8GB or 500MB, not {memory!r}.")
    return int(size)
