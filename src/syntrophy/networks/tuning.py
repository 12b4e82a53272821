"""Rules that choose the penalty of a graphical method."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Vector
from syntrophy._resample.engine import in_parallel, replicates
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.settings import Settings


class PenaltyPath(Protocol):
    """One data set's problem, solved at one penalty after another from the last solution."""

    def largest_penalty(self) -> float:
        """Return the smallest penalty that leaves no edge."""

    def solve(self, penalty: float, *, precise: bool) -> Graph:
        """Return the graph. Unless ``precise``, only which edges it has will be used."""


class Tuning(Settings):
    """Chooses a penalty."""

    @abstractmethod
    def fit(
        self, path_of: Callable[[Data, Context], PenaltyPath], data: Data, context: Context
    ) -> NetworkEstimate:
        """Return the network at the chosen penalty."""


class StARS(Tuning):
    """Choose the densest graph whose edges are stable across subsamples (StARS).

    All subsamples walk down the path together and stop where the instability first reaches the
    threshold, since smaller penalties cost most and cannot change the choice.

    Parameters
    ----------
    threshold
        The limit on instability: the mean over all pairs of 4 f (1 - f), where f is the share of
        subsamples with that edge.
    subsamples
        How many subsamples to draw, without replacement.
    penalties, min_ratio
        The grid: this many log-spaced values, down to this share of the largest.
    """

    tag = "stars"
    citation = "Liu, Roeder and Wasserman (2010), Adv Neural Inf Process Syst 23:1432."

    threshold: float = Field(default=0.05, gt=0, lt=1)
    subsamples: int = Field(default=20, ge=2)
    penalties: int = Field(default=20, ge=2)
    min_ratio: float = Field(default=0.01, gt=0, lt=1)

    @override
    def fit(
        self, path_of: Callable[[Data, Context], PenaltyPath], data: Data, context: Context
    ) -> NetworkEstimate:
        def subsample(_: int, rng: np.random.Generator) -> PenaltyPath:
            return path_of(data.take(_subsample(data.n_samples, rng)), Context.within(rng))

        whole, numbers, workers = path_of(data, context), range(self.subsamples), context.workers
        paths = list(
            replicates(subsample, numbers, seed=context.seed_for("stars"), workers=workers)
        )
        grid = whole.largest_penalty() * np.geomspace(1, self.min_ratio, self.penalties)
        n_pairs = math.comb(data.n_features, 2)
        curve: list[float] = []
        for penalty in grid:
            edges = in_parallel(partial(_edges_at, paths, penalty), numbers, workers=workers)
            pairs, hits = np.unique(np.concatenate(list(edges)), return_counts=True)
            share = hits / self.subsamples
            curve.append(4 * float(share @ (1 - share)) / n_pairs)
            if curve[-1] < self.threshold or len(curve) == 1:
                chosen, chosen_pairs, chosen_share = penalty, pairs, share
            if curve[-1] >= self.threshold:
                break
        else:
            note("The graph was still stable at the smallest penalty. Lower penalty.min_ratio.")
        graph = whole.solve(chosen, precise=True)
        tried = grid[: len(curve)]
        path = {"penalty": tried, "instability": np.array(curve), "chosen": tried == chosen}
        stability = _look_up(graph.keys, chosen_pairs, chosen_share)
        return NetworkEstimate(graph, {"stability": stability}, details={"path": path})


def _subsample(n_samples: int, rng: np.random.Generator) -> Indices:
    size = int(10 * math.sqrt(n_samples) if n_samples > 144 else 0.8 * n_samples)
    return rng.permutation(n_samples)[:size]


def _edges_at(paths: list[PenaltyPath], penalty: float, number: int) -> Indices:
    return paths[number].solve(penalty, precise=False).keys


def _look_up(keys: Indices, sorted_keys: Indices, values: Vector) -> Vector:
    """Return the value of each key, and zero for a key that has none."""
    position = np.searchsorted(sorted_keys, keys)
    found = np.append(sorted_keys, -1)[position] == keys
    return np.append(values, 0.0)[position] * found
