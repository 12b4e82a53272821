"""Poisson counts whose rates follow a mixture of fixed Gamma laws, after Shestopaloff (2018).

All taxa share one ladder of components and one of bins, and each uses the rungs up to its own
cut-off. So the probabilities of the bins, which are the costly part, are computed once.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector

Profile = Literal["mass", "cumulative", "rate"]

_SINGLE_COUNTS = 8  # larger counts are binned
_RATIO = 1.35  # between the ends of a bin, and the means of neighbouring components
_LARGEST_SHAPE = 25.0  # so that neighbours keep overlapping
_NESTED_MODELS = 5


def _ladder(most: float) -> Vector:
    """Return the largest count of each bin, up to the first bin that holds ``most``."""
    ends = list(range(_SINGLE_COUNTS + 1))
    while ends[-1] < most:
        ends.append(round(ends[-1] * _RATIO))
    return np.array(ends, dtype=float)


def _gammas(ends: Vector) -> tuple[Vector, Vector]:
    """Return the shapes and rates: Gamma(1, 2), then one with its mean at the end of each bin."""
    shapes = ends.clip(1, _LARGEST_SHAPE)
    return shapes, shapes / ends.clip(0.5)


def _cumulative(ends: Vector, sizes: Vector) -> Matrix:
    """Return P(count <= end) by sample, end and component, the first being the zero rate."""
    shapes, rates = _gammas(ends)
    chances = (rates / (rates + sizes[:, None]))[:, None]
    below = special.betainc(shapes, ends[:, None] + 1, chances)
    return np.concatenate([np.ones_like(below[..., :1]), below], axis=2)


def _up_to(cumulative: Matrix, top: int) -> Matrix:
    """Return the part that a taxon uses, with the component that lies wholly above its cut-off."""
    used = cumulative[..., : top + 1, : top + 2]
    return np.concatenate([used, np.zeros_like(used[..., :1])], axis=-1)


def _masses(cumulative: Matrix) -> Matrix:
    return np.diff(cumulative, axis=-2, prepend=0, append=1).clip(0)


def _on_simplex(design: Matrix, target: Vector) -> Vector:
    """Solve least squares over the simplex: exactly, since the loss is homogeneous there."""
    from scipy.optimize import nnls

    system, aim = np.ones((len(target) + 1, design.shape[1])), np.zeros(len(target) + 1)
    system[:-1], aim[-1] = design - target[:, None], 1
    weights = nnls(system, aim, maxiter=100 * len(aim))[0]
    return weights / weights.sum()


def _nested(design: Matrix, target: Vector, count: int) -> Matrix:
    """Return the weights of the models without the first 0, 1, ... Gamma components."""
    weights = np.zeros((count, design.shape[1]))
    for dropped, own in enumerate(weights):
        if dropped and weights[dropped - 1, dropped] == 0:
            own[:] = weights[dropped - 1]
        else:
            kept = [0, *range(dropped + 1, len(own))]
            own[kept] = _on_simplex(design[:, kept], target)
    return weights


@dataclass(frozen=True, eq=False)
class RateMixtures:
    """Each taxon's distribution of rates, which count in reads of a sample of ``usual_depth``.

    Attributes
    ----------
    ends, tops
        The largest count of each bin, and each taxon's last bin.
    weights
        For each taxon: of the zero rate, of its Gamma components, and of the mass above them.
    """

    usual_depth: float
    ends: Vector
    tops: Indices
    weights: tuple[Vector, ...]

    @classmethod
    def fit(
        cls, counts: Matrix, depth: Vector, rng: np.random.Generator, cut: float, resamples: int
    ) -> Self:
        """Fit the histogram of each column, up to the quantile ``cut`` of its non-zero counts."""
        n, usual = len(counts), float(depth.mean())
        cuts = [np.quantile(y[y > 0], cut) if y.any() else 0 for y in counts.T]
        ends = _ladder(max(cuts))
        tops = np.searchsorted(ends, cuts).clip(_SINGLE_COUNTS)
        shares = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), resamples)]) / n
        expected, weights = np.tensordot(shares, _cumulative(ends, depth / usual), 1), []
        for y, top in zip(counts.T, tops, strict=True):
            cumulative = _up_to(expected, top)
            seen = shares @ np.eye(top + 2)[np.searchsorted(ends[: top + 1], y)]
            designs = _masses(cumulative)
            if not resamples:
                weights.append(_on_simplex(designs[0], seen[0]))
                continue
            draws = zip(designs[1:], seen[1:], strict=True)
            fits = np.array([_nested(design, target, _NESTED_MODELS) for design, target in draws])
            gaps = ((fits @ cumulative[0].T - seen[0].cumsum()[:-1]) ** 2).sum(axis=2)
            wins = np.bincount(gaps.argmin(axis=1), minlength=_NESTED_MODELS)
            weights.append(wins / resamples @ fits.mean(axis=0))
        return cls(usual, ends, tops, tuple(weights))

    @property
    def structural_zeros(self) -> Vector:
        """For each taxon, the share of samples in which its rate is zero."""
        return np.array([weights[0] for weights in self.weights])

    def coordinates(self, counts: Matrix, depth: Vector, profile: Profile = "mass") -> Matrix:
        """Return a row for each sample; Euclidean distances between rows are mixture distances.

        A row depends on its own sample alone, so the samples need not be those of the fit.
        """
        cumulative, parts = _cumulative(self.ends, depth / self.usual_depth), []
        views = {top: self._view(top, profile) for top in np.unique(self.tops)}
        rows = np.arange(len(counts))
        for y, top, weights in zip(counts.T, self.tops, self.weights, strict=True):
            bins = np.searchsorted(self.ends[: top + 1], y)
            upper, lower = (
                _up_to(cumulative[rows, k.clip(0, top)][:, None], top)[:, 0]
                for k in (bins, bins - 1)
            )
            chance = np.where(bins[:, None] > top, 1, upper) - lower * (bins[:, None] > 0)
            chance[:, -1] += 1e-200  # for a count so far above every Gamma that it rounds to 0
            # The floor lets a new sample have a count that no fitted component explains.
            posterior = chance.clip(0) * (weights + 1e-9)
            parts.append(posterior / posterior.sum(axis=1, keepdims=True) @ views[top].T)
        return np.hstack(parts)

    def _view(self, top: int, profile: Profile) -> Matrix:
        """Return each component's coordinates in a column."""
        ends = self.ends[: top + 1]
        if profile == "rate":  # the rate's distribution function, on a grid of log(1 + rate)
            shapes, rates = _gammas(ends)
            grid, step = np.linspace(0, np.log1p(ends[-1]), 2 * len(ends), False, retstep=True)
            below = special.gammainc(shapes, rates * np.expm1(grid + step / 2)[:, None])
            return np.sqrt(step) * np.column_stack([np.ones(len(grid)), below, 0 * grid])
        masses = _masses(_up_to(_cumulative(ends, np.ones(1))[0], top))
        masses = np.vstack([np.eye(1, top + 3), masses])
        masses[1, 0] = 0  # a structural zero is not a sampled one
        return masses if profile == "mass" else masses.cumsum(axis=0)
