"""Take the subsamples of StARS down one path of penalties, all at once or a few at a time.

Either way each subsample is solved at the same penalties in the same order, so the edges are equal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from syntrophy._arrays import Indices
from syntrophy._resample.engine import in_parallel
from syntrophy.networks.graphical.path import PenaltyPath

Outcome = TypeVar("Outcome")

PILOTS = 2
_MARGIN = 1.03  # one step too many costs less than starting again


class Selected(NamedTuple):
    """One subsample's edges at one penalty, as ``Graph.keys``."""

    keys: Indices
    converged: bool


EdgesAt = Callable[[float], list[Selected]]
"""Returns every subsample's edges at the next penalty."""


def _solved(path: PenaltyPath, penalty: float) -> Selected:
    return Selected(path.solve(penalty, precise=False).keys, path.converged)


def together(paths: Sequence[PenaltyPath], workers: int) -> EdgesAt:
    """Walk with all the subsamples' matrices in memory."""
    return lambda penalty: list(
        in_parallel(lambda k: _solved(paths[k], penalty), range(len(paths)), workers=workers)
    )


@dataclass
class InTurn:
    """Walk with a few matrices in memory, as far as two pilots expect the walk to go.

    A penalty that they did not foresee means building every matrix again.

    Attributes
    ----------
    build
        Returns a subsample's problem, given its number and the cores that it may use.
    enough
        The number of pairs on which two subsamples differ when the walk should end.
    """

    build: Callable[[int, int], PenaltyPath]
    count: int
    grid: list[float]
    enough: float
    workers: int
    at_once: int
    _asked: list[float] = field(default_factory=list)
    _planned: list[float] = field(default_factory=list)
    _found: list[list[Selected]] = field(default_factory=list)

    def __call__(self, penalty: float) -> list[Selected]:
        """Return every subsample's edges at the next penalty."""
        self._asked.append(penalty)
        if self._asked != self._planned[: len(self._asked)]:
            self._found.clear()
            self._found += self._pilots()
            others = range(PILOTS, self.count)
            self._found += self._each(self._walk, others, "Subsamples")
        return [steps[len(self._asked) - 1] for steps in self._found]

    def _each(
        self, task: Callable[[int], Outcome], numbers: range, label: str | None = None
    ) -> list[Outcome]:
        return list(in_parallel(task, numbers, workers=self.at_once, label=label, slow=True))

    def _walk(self, number: int) -> list[Selected]:
        path = self.build(number, self.workers // self.at_once)
        return [_solved(path, penalty) for penalty in self._planned]

    def _pilots(self) -> list[list[Selected]]:
        """Plan the penalties, and return the pilots' edges at each."""
        numbers, cores = range(PILOTS), max(self.workers // PILOTS, 1)
        paths = self._each(lambda number: self.build(number, cores), numbers)
        on_grid = self._asked == self.grid[: len(self._asked)]
        self._planned, steps = [], []
        for penalty in self.grid if on_grid else self._asked:
            self._planned.append(penalty)
            steps.append(self._each(lambda k: _solved(paths[k], self._planned[-1]), numbers))
            first, second = steps[-1]
            differing = np.setxor1d(first.keys, second.keys, assume_unique=True)
            if len(steps) >= len(self._asked) and len(differing) >= _MARGIN * self.enough:
                break
        return [list(own) for own in zip(*steps, strict=True)]
