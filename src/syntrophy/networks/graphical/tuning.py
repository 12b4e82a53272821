"""Rules that choose the penalty of a graphical method: their grid, and StARS."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Vector
from syntrophy._resample.engine import in_parallel
from syntrophy._resample.subsets import Units
from syntrophy.core.cost import Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.settings import Settings
from syntrophy.networks.graphical.path import PathOf, PenaltyPath
from syntrophy.networks.graphical.subsamples import PILOTS, EdgesAt, InTurn, together

Penalty = Annotated[PositiveFloat, Field(allow_inf_nan=False)]

_FEWEST_UNITS = 5


class Grid(NamedTuple):
    """Falling penalties: those asked for down to ``end``, then more in steps of ``ratio``."""

    penalties: list[float]
    end: float
    ratio: float

    def note_extension(self, chosen: float) -> None:
        """Say so if the choice lies beyond the penalties asked for."""
        if not self.end <= chosen <= self.penalties[0]:
            note(
                f"The grid of penalties, {self.penalties[0]:.3g} to {self.end:.3g}, was extended "
                f"to find the choice of {chosen:.3g}."
            )


class Paths(NamedTuple):
    """The problems that are solved, held and being set up at one time, and their usual samples."""

    solved: int
    held: int
    at_once: int
    samples: int


class Tuning(Settings):
    """Chooses a penalty.

    Parameters
    ----------
    penalties
        How many log-spaced values the grid has, or the values themselves. The search goes past
        either end if the choice lies there.
    largest
        The top of the grid. By default, the smallest penalty that leaves no edge.
    min_ratio
        The bottom of the grid, as a share of the top.
    """

    penalties: Annotated[int, Field(ge=2, le=1000)] | tuple[Penalty, ...] = 20
    largest: Penalty | None = None
    min_ratio: float = Field(default=0.01, gt=0, le=0.9)

    @abstractmethod
    def fit(self, path_of: PathOf, data: Data, context: Context) -> NetworkEstimate:
        """Return the network at the chosen penalty, with the search in ``details["path"]``."""

    def paths(self, job: Job, path_bytes: float) -> Paths:
        """Say how many problems this rule sets up, if each takes so much memory."""
        return Paths(1, 1, 1, job.samples)

    def grid(self, path: PenaltyPath) -> Grid:
        """Return the penalties to try, in order."""
        if isinstance(self.penalties, int):
            top, ratio = self.largest or path.largest_penalty(), self.min_ratio
            ratio **= 1 / (self.penalties - 1)
            asked = [top * ratio**k for k in range(self.penalties)]
        else:
            asked = sorted(set(self.penalties), reverse=True)
            if len(asked) < 2:
                raise InputError("A grid needs two penalties or more. Give one as 'penalty'.")
            ratio = asked[-1] / asked[-2]
        ratio = min(ratio, 0.9)
        n_more = math.ceil(math.log(min(0.1, 1e-3 * asked[0] / asked[-1]), ratio))
        return Grid(asked + [asked[-1] * ratio ** (k + 1) for k in range(n_more)], asked[-1], ratio)

    def units(self, data: Data, at_least: int) -> Units:
        """Return what to resample, or refuse if there is too little of it."""
        units = Units(data.n_samples, data.subjects, data.strata)
        if units.count < at_least:
            noun = "sample" if data.subjects is None else "subject"
            raise InputError(
                f"Tuning by {self.tag!r} needs at least {at_least} {noun}s, not {units.count}. "
                "Set 'penalty' to 'ebic', or to a number."
            )
        return units


def solve_all(paths: Sequence[PenaltyPath], penalty: float, context: Context) -> list[Graph]:
    """Take every path to the same penalty."""

    def solve(number: int) -> Graph:
        return paths[number].solve(penalty, precise=False)

    graphs = list(in_parallel(solve, range(len(paths)), workers=context.workers))
    _note_failures([path.converged for path in paths], penalty)
    return graphs


def _note_failures(converged: Sequence[bool], penalty: float) -> None:
    if n_failed := len(converged) - sum(converged):
        note(f"In tuning, {counted(n_failed, 'fit')} did not converge at penalty {penalty:.3g}.")


def path_table(chosen: float, **columns: Sequence[float]) -> dict[str, Columns]:
    """Return the details of a search, from the largest ``penalty`` down."""
    order = np.argsort(columns["penalty"])[::-1]
    table = {name: np.array(values)[order] for name, values in columns.items()}
    return {"path": table | {"chosen": table["penalty"] == chosen}}


class _Step(NamedTuple):
    penalty: float
    instability: float
    n_edges: int
    pairs: Indices
    share: Vector


class StARS(Tuning):
    """Choose the densest graph whose edges are stable across subsamples (StARS).

    All subsamples walk down the path together and stop where the instability first reaches the
    threshold, since smaller penalties cost most and cannot change the choice.

    Parameters
    ----------
    threshold
        The limit on instability: the mean over the allowed pairs of 4 f (1 - f), where f is the
        share of subsamples with that edge.
    subsamples
        How many subsamples to draw, without replacement.
    fraction
        The share of the n samples, or subjects, in each. By default 0.8, or 10 / sqrt(n) if
        n > 144.
    refine
        Halve the last step of the grid this many times, to come closer to the threshold.
    """

    tag = "stars"
    citation = "Liu, Roeder and Wasserman (2010), Adv Neural Inf Process Syst 23:1432."

    threshold: float = Field(default=0.05, gt=0, lt=1)
    subsamples: int = Field(default=20, ge=2)
    fraction: float | None = Field(default=None, gt=0, lt=1)
    refine: NonNegativeInt = Field(default=0, le=20)

    @override
    def paths(self, job: Job, path_bytes: float) -> Paths:
        room = int(job.spare_bytes // max(path_bytes, 1))
        held = min(max(room, PILOTS), self.subsamples)
        if held < self.subsamples:
            held = min(held, max(job.workers, PILOTS))
        at_once = min(job.workers, held)
        return Paths(self.subsamples + 1, held + 1, at_once, self._size(job.samples))

    @override
    def fit(self, path_of: PathOf, data: Data, context: Context) -> NetworkEstimate:
        units = self.units(data, _FEWEST_UNITS)
        size, seed = self._size(units.count), context.seed_for("stars")

        def subsample(number: int, workers: int = 1) -> PenaltyPath:
            rng = np.random.default_rng((seed, number))
            part = data.take(units.subsample(size, rng))
            return path_of(part, replace(Context.within(rng), workers=workers))

        whole, count = path_of(data, context), self.subsamples
        job = Job(data.n_samples, data.n_features, 1, context.workers, context.spare_bytes)
        paths = self.paths(job, whole.n_bytes)
        if paths.held > count:
            parts = list(in_parallel(subsample, range(count), workers=context.workers))
            return self.choose(whole, together(parts, context.workers))
        # The instability is the mean disagreement of two subsamples, times 2 (count - 1) / count.
        enough = self.threshold * whole.n_allowed_pairs() * count / (2 * count - 2)
        grid = self.grid(whole).penalties
        return self.choose(
            whole, InTurn(subsample, count, grid, enough, context.workers, paths.at_once)
        )

    def _size(self, n: int) -> int:
        if self.fraction is None:
            return int(10 * math.sqrt(n) if n > 144 else 0.8 * n)
        return max(int(self.fraction * n), _FEWEST_UNITS - 1)

    def choose(self, whole: PenaltyPath, edges_at: EdgesAt) -> NetworkEstimate:
        """Return the network of ``whole``, tuned on these subsamples."""
        grid, n_pairs = self.grid(whole), max(whole.n_allowed_pairs(), 1)
        steps: list[_Step] = []
        stable: list[_Step] = []
        unstable = 0.0

        def attempt(penalty: float) -> None:
            nonlocal unstable
            graph = whole.solve(penalty, precise=False)
            keys, converged = zip(*edges_at(penalty), strict=True)
            _note_failures([whole.converged, *converged], penalty)
            pairs, hits = np.unique(np.concatenate(keys), return_counts=True)
            share = hits / len(keys)
            instability = 4 * float(share @ (1 - share)) / n_pairs
            steps.append(_Step(penalty, instability, graph.n_edges, pairs, share))
            if instability < self.threshold:
                stable.append(steps[-1])
            else:
                unstable = penalty

        for penalty in grid.penalties:
            attempt(penalty)
            if unstable:
                break
        while not stable:  # this ends, since a penalty above all subsamples' removes every edge
            attempt(unstable / grid.ratio)
        for _ in range(self.refine if unstable else 0):
            attempt(math.sqrt(stable[-1].penalty * unstable))

        chosen = stable[-1]
        if unstable:
            grid.note_extension(chosen.penalty)
        else:
            note(
                f"The edges were stable at every penalty down to {chosen.penalty:.3g}, where the "
                "search ended, so StARS has not thinned this network. Lower penalty.threshold."
            )
        graph = whole.final(chosen.penalty)
        details = path_table(
            chosen.penalty,
            penalty=[step.penalty for step in steps],
            edges=[graph.n_edges if step is chosen else step.n_edges for step in steps],
            instability=[step.instability for step in steps],
        )
        stability = _look_up(graph.keys, chosen.pairs, chosen.share)
        return NetworkEstimate(graph, {"stability": stability}, details=details)


def _look_up(keys: Indices, sorted_keys: Indices, values: Vector) -> Vector:
    """Return the value of each key, and zero for a key that has none."""
    position = np.searchsorted(sorted_keys, keys)
    found = np.append(sorted_keys, -1)[position] == keys
    return np.append(values, 0.0)[position] * found
