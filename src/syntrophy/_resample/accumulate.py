"""Fold replicates into arrays as they arrive, counting failures and saving progress."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from syntrophy._resample.checkpoint import Checkpoint, State
from syntrophy._resample.engine import Outcome, replicates

SAVE_SECONDS = 5.0
# A task that has failed this often and never worked is broken, not unlucky.
_HOPELESS = 20


class Tally(NamedTuple):
    """How many replicates were run, how many of them failed, and why the first did."""

    attempted: int = 0
    failed: int = 0
    reason: str = ""

    @property
    def succeeded(self) -> int:
        """The number of replicates that were added."""
        return self.attempted - self.failed


@dataclass(frozen=True)
class _Failure:
    reason: str


def accumulate(
    task: Callable[[int, np.random.Generator], Outcome],
    add: Callable[[int, Outcome], None],
    state: State,
    total: int,
    *,
    seed: int,
    workers: int,
    label: str | None = None,
    checkpoint: Checkpoint | None = None,
    enough: Callable[[int], bool] | None = None,
) -> Tally:
    """Call ``add(r, task(r, rng))`` for r from 0 to ``total``, in order, on the calling thread.

    Parameters
    ----------
    task
        May run in another process, so only what it returns has any effect. If it raises, the
        replicate counts as failed. The caller must report the tally.
    add
        Keeps all that it learns in ``state``, whose arrays it may change or replace.
    checkpoint
        Where ``state`` is saved every few seconds, on Ctrl-C and at the end. If progress is found
        there, it replaces the arrays of ``state`` and the loop goes on from it.
    enough
        Is given the number of replicates run so far, and may end the loop.
    """
    tally = Tally()
    if checkpoint is not None and (saved := checkpoint.load()) is not None:
        tally = Tally(*(saved.pop(f"_{name}").item() for name in Tally._fields))
        state.update(saved)

    def save() -> None:
        if checkpoint is not None:
            checkpoint.save(state | {f"_{name}": value for name, value in tally._asdict().items()})

    def finished() -> bool:
        return tally.failed == tally.attempted >= _HOPELESS or bool(
            enough and enough(tally.attempted)
        )

    numbers = range(tally.attempted, 0 if finished() else total)
    outcomes = replicates(
        partial(_guarded, task), numbers, seed=seed, workers=workers, label=label, isolated=True
    )
    save()  # a folder that cannot be written should fail now, not after the work
    saved_at, whole = time.monotonic(), True
    try:
        with closing(outcomes):
            for number, outcome in zip(numbers, outcomes, strict=True):
                whole = False
                if isinstance(outcome, _Failure):
                    tally = Tally(number + 1, tally.failed + 1, tally.reason or outcome.reason)
                else:
                    add(number, outcome)
                    tally = Tally(number + 1, tally.failed, tally.reason)
                whole = True
                if finished():
                    break
                if time.monotonic() - saved_at > SAVE_SECONDS:
                    save()
                    saved_at = time.monotonic()
    finally:
        if whole:  # else Ctrl-C came in the middle of an update, and the last save must stand
            save()
    return tally


def _guarded(
    task: Callable[[int, np.random.Generator], Outcome], number: int, rng: np.random.Generator
) -> Outcome | _Failure:
    try:
        return task(number, rng)
    except MemoryError:  # says nothing about this replicate, and would not recur on a resume
        raise
    except Exception as error:
        return _Failure(f"{type(error).__name__}: {error}")
