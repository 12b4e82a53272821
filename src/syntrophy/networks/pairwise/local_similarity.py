"""Associations in time series that hold for a while, or after a delay."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._solvers.pairs.windows import best_windows, window_of
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.measures.nulls.shuffling import pooled_p_values
from syntrophy.networks.base import NetworkMethod
from syntrophy.prepare import CensoredScores, DepthAware, Filter, Transform
from syntrophy.prepare.adjust import residuals, unit_columns

_FEWEST_STEPS = 10
_UNEVEN = 2.0  # the ratio of long steps to short ones that is worth a note


class LocalSimilarity(NetworkMethod):
    """Link time series by the stretch, and the delay, at which they agree or disagree most.

    Each subject is one series, centred on its own mean. The estimate is the sum of the products
    of standard scores over the best stretch, divided by the number of samples. It is tested
    against surrogate series that keep each feature's values and autocorrelation.

    Parameters
    ----------
    max_delay
        In steps from one sample of a series to the next.
    permutations
        How many surrogates to draw. All pairs pool their null, so a few dozen can single out one.
    fdr
        The false discovery rate.
    """

    max_nodes: ClassVar[int] = 6_000
    citation = "Ruan et al. (2006), Bioinformatics 22:2532. Theiler et al. (1992), Physica D 58:77."

    filter: Filter = Filter(min_samples=5, min_prevalence=0.3)
    transform: Transform = DepthAware()
    continuous: Transform = CensoredScores()
    match: Literal["shared", "pairwise"] = "pairwise"
    max_delay: NonNegativeInt = 1
    permutations: int = Field(default=100, ge=20)
    fdr: float = Field(default=0.05, gt=0, le=1)

    @override
    def cost(self, job: Job) -> Cost:
        n_delays = 2 * self.max_delay + 1
        each = job.seconds_of(6 * n_delays, 120, 30 + 20 * n_delays)
        peak = job.bytes_of(6 + 6 * job.workers, 11 + 6 * job.workers)
        return Cost(peak, self.permutations * each)

    @override
    def check(self, data: Data) -> None:
        if data.times is None:
            raise InputError(
                "Local similarity needs each sample's time. Name a metadata column of numbers or "
                "dates with --time, or use the method 'spearman'."
            )
        if not 2 <= data.n_features <= self.max_nodes:
            raise InputError(
                f"Local similarity takes 2 to {self.max_nodes:,} features, "
                f"not {data.n_features:,}. "
                "Set a number with filter.top."
            )
        series = _Series.of(data)
        steps = np.diff(series.times)
        inside = np.ones(len(steps), dtype=bool)
        inside[series.bounds[1:-1] - 1] = False
        if (tied := inside & (steps == 0)).any():
            raise InputError(
                f"Samples such as {listing(data.samples[series.order[1:][tied]], 3)} have the same "
                "time as another of their series. Tell the series apart with --subject, or keep "
                "one sample for each time."
            )
        if inside.sum() < _FEWEST_STEPS or np.diff(series.bounds).max() <= self.max_delay + 2:
            raise InputError(
                f"Local similarity needs {_FEWEST_STEPS} steps in time, and a series of "
                f"{self.max_delay + 3} samples or more. Lower max_delay, or use 'spearman'."
            )
        short, long = np.quantile(steps[inside], [0.1, 0.9])
        if self.max_delay and long > _UNEVEN * short:
            note(f"Delays count samples, which mostly lie {short:.3g} to {long:.3g} apart in time.")

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        series = _Series.of(data)
        shape = (data.n_features, data.n_features)
        score, evidence, p_value, q_value = (np.zeros(shape) for _ in range(4))
        delay, passed = np.zeros(shape, np.int64), np.zeros(shape, dtype=bool)
        for first, second in data.table_pairs:
            at = first.columns, second.columns
            sides = at[:1] if first is second else at
            score[at], delay[at] = self._scores([series.values[:, s] for s in sides], series.bounds)
            spread = series.null_spread(*at)
            tested = (spread < np.inf) & (data.chooses_all or data.chosen_matrix[at])
            tested = np.triu(tested, 1) if first is second else tested
            evidence[at] = _standardised(score[at], spread)
            p_values = self._test(np.abs(evidence[at]), spread, tested, series, sides, context)
            p_value[at][tested], q_value[at][tested] = p_values, benjamini_hochberg(p_values)
            passed[at] = tested & (q_value[at] <= self.fdr) & (score[at] != 0)
        graph = Graph.from_matrix(score, passed)
        columns = {"p_value": p_value, "q_value": q_value, "delay": delay}
        columns = {name: matrix.take(graph.keys) for name, matrix in columns.items()}
        if len(series.bounds) == 2:
            columns |= series.windows(graph, delay.take(graph.keys))
        return NetworkEstimate(graph, columns, score + score.T, evidence + evidence.T)

    def _scores(self, sides: list[Matrix], bounds: Indices) -> tuple[Matrix, Indices]:
        """Return the best score and its delay, for the pairs within one side or between two."""
        x, y = (np.array(sides[k], np.float32, order="C") for k in (0, -1))
        best = best_windows(x, y, bounds, 0, len(sides) == 1)
        delay = np.zeros(best.shape, np.int64)
        for steps in (sign * k for k in range(1, self.max_delay + 1) for sign in (1, -1)):
            other = best_windows(x, y, bounds, steps, len(sides) == 1)
            better = np.abs(other) > np.abs(best)
            best, delay = np.where(better, other, best), np.where(better, steps, delay)
        return best, delay

    def _test(
        self,
        observed: Matrix,
        spread: Matrix,
        tested: Mask,
        series: "_Series",
        sides: tuple[slice, ...],
        context: Context,
    ) -> Vector:
        def null(_: int, rng: np.random.Generator) -> Vector:
            scores = self._scores([series.surrogate(side, rng) for side in sides], series.bounds)[0]
            return np.abs(_standardised(scores[tested], spread[tested]))

        seed, numbers = context.seed_for("surrogates"), range(self.permutations)
        nulls = replicates(null, numbers, seed=seed, workers=context.workers, label="Surrogates")
        return pooled_p_values(observed[tested], nulls)


def _standardised(score: Matrix, spread: Matrix) -> Matrix:
    """Put pairs on one scale. Without Fisher's transform, slow series could never stand out."""
    return np.arctanh(np.clip(score, -0.9999, 0.9999)) / spread


@dataclass(frozen=True, eq=False)
class _Series:
    """Adjusted columns of length 1, with each series' rows together and in order of time."""

    values: Matrix
    seen: Mask
    times: Vector
    order: Indices
    bounds: Indices

    @classmethod
    def of(cls, data: Data) -> "_Series":
        assert data.times is not None
        groups = Grouping(np.zeros(data.n_samples, int) if data.subjects is None else data.subjects)
        order, seen = np.lexsort((data.times, groups.codes)), ~np.isnan(data.values)

        def centred(values: Matrix) -> Matrix:
            counts = np.maximum(groups.sums(1.0 - np.isnan(values)), 1)
            return values - (groups.sums(np.nan_to_num(values)) / counts)[groups.codes]

        inside = {name: centred(getattr(data, name)) for name in ("size_factors", "covariates")}
        values = residuals(replace(data, subjects=None, **inside), centred(data.values)).values  # type: ignore[arg-type]
        values[:, data.absent] = 0
        bounds = np.append(0, np.cumsum(groups.sizes))
        return cls(unit_columns(values)[order], seen[order], data.times[order], order, bounds)

    @cached_property
    def _spectra(self) -> list[tuple[Indices, Matrix, Matrix]]:
        """For the series of each length: their rows, their amplitudes, and their sorted values.

        The axes are features, series and time.
        """
        lengths, spectra = np.diff(self.bounds), []
        for length in np.unique(lengths):
            rows = self.bounds[:-1][lengths == length, None] + np.arange(length)
            values = np.ascontiguousarray(self.values.T[:, rows])
            spectra.append((rows, np.abs(np.fft.rfft(values)), np.sort(values)))
        return spectra

    def null_spread(self, first: slice, second: slice) -> Matrix:
        """Return about the standard deviation of two unrelated columns' whole sum of products."""
        power = np.hstack(
            [(a * a).reshape(len(a), -1) / rows.shape[1] for rows, a, _ in self._spectra]
        )
        variance = 2 * power[first] @ power[second].T
        return np.sqrt(np.where(variance > 1e-14, variance, np.inf))

    def surrogate(self, columns: slice, rng: np.random.Generator) -> Matrix:
        """Return each series' values in the order of a wave with its spectrum and random phases."""
        seen = self.seen.T[columns]
        drawn = np.empty(seen.shape)
        for rows, amplitudes, ordered in self._spectra:
            values = rng.standard_normal(ordered[columns].shape)
            # Putting the values in place whitens the spectrum, and a second round restores it.
            for _ in range(2):
                phases = np.fft.rfft(values)
                phases *= amplitudes[columns] / np.maximum(np.abs(phases), 1e-300)
                # A gap holds a zero, which should stay in it.
                wave = np.fft.irfft(phases, rows.shape[1]) * seen[:, rows]
                np.put_along_axis(values, wave.argsort(), ordered[columns], axis=2)
            drawn[:, rows] = values
        return drawn.T

    def windows(self, graph: Graph, delay: Indices) -> dict[str, Vector]:
        """Return the source's first and last time in each edge's best stretch of the one series."""
        later = np.arange(len(self.values))[:, None] + delay
        inside = (later >= 0) & (later < len(self.values))
        products = self.values[:, graph.source] * self.values[later * inside, graph.target] * inside
        first, last = window_of(products * np.sign(graph.estimate))
        return {"start": self.times[first], "end": self.times[last]}


preset(
    "local-similarity",
    LocalSimilarity(),
    "Associations in time series that may be delayed or last only a while, at a false discovery "
    "rate of 5%.",
)
