"""Maximum likelihood for many features that share a design.

One engine covers family x zero handling x offset x case weights x random intercept. A hurdle
model is two fits: the binomial of the zeros, and the truncated family of the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.regression import likelihood_kernels as kernels

Family = Literal["gaussian", "binomial", "poisson", "nb", "beta-binomial"]
ZeroHandling = Literal["plain", "inflated", "truncated"]
MEAN, ZERO, DISPERSION, SUBJECT, ZERO_SUBJECT = range(5)

# A predictor that is uncertain by this much runs off to infinity, or is not determined at all.
_WIDEST_ERROR = 50.0
# Structural zeros that add this much log-likelihood have no rival explanation worth a search.
_CLEAR_GAIN = 12.0


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A model for every column of a table. Each design starts with a column of ones.

    Attributes
    ----------
    design
        Of the mean, with the identity link (gaussian), the logit (binomials) or the log.
    zeros, zero_design
        "inflated" adds structural zeros, whose logit has this design. "truncated" models the
        positive counts alone.
    dispersion_design
        Of the log of the gaussian's precision, the nb's size, or the beta-binomial's a + b.
    offset, weights, trials
        For each sample, or each sample and feature. A missing value has weight 0.
    groups, nodes
        Codes of the samples that share a normal intercept in the mean, and the odd number of
        adaptive Gauss-Hermite nodes that integrate it out. One node is Laplace's approximation.
    random_zeros
        Whether the groups have a second, independent intercept, in the structural zeros.
    """

    family: Family
    design: Matrix
    zeros: ZeroHandling = "plain"
    zero_design: Matrix | None = None
    dispersion_design: Matrix | None = None
    offset: Matrix | float = 0.0
    weights: Matrix | float = 1.0
    trials: Matrix | float = 1.0
    groups: Indices | None = None
    nodes: int = 1
    random_zeros: bool = False

    @cached_property
    def designs(self) -> list[Matrix]:
        """The columns of the mean, the zeros, the dispersion and the subjects' two deviations."""
        ones = np.ones((len(self.design), 1))
        given = self.design, self.zero_design, self.dispersion_design, None, None
        dispersed = self.family not in ("binomial", "poisson")
        inflated, grouped = self.zeros == "inflated", self.groups is not None
        used = True, inflated, dispersed, grouped, inflated and grouped and self.random_zeros
        return [
            (ones if design is None else design) if use else ones[:, :0]
            for design, use in zip(given, used, strict=True)
        ]

    @cached_property
    def parts(self) -> Indices:
        """For each parameter: MEAN, ZERO, DISPERSION, SUBJECT or ZERO_SUBJECT."""
        return np.repeat(np.arange(5), [design.shape[1] for design in self.designs])

    def fit(
        self,
        values: Matrix,
        start: Matrix | None = None,
        *,
        thorough: bool = False,
        rough: bool = False,
    ) -> "Fit":
        """Fit each column of ``values``, from ``start`` (features by parameters) unless NaN.

        ``thorough`` tries further starts where the likelihood can have several maxima. ``rough``
        stops about 1e-4 short of the maximum: enough for scores, but it gives no covariance
        and no likelihood.
        """
        problem = _Problem(self, values)
        if start is None:
            start = problem.start()
        elif np.isnan(start).any():
            start = np.where(np.isnan(start).any(axis=1, keepdims=True), problem.start(), start)
        if (thorough and self.zeros == "inflated") or (self.groups is not None and not rough):
            start = (problem.search(start) if thorough else problem.climb(start)).estimates
        return problem.solve(start, exact=not rough)


class _Peaks(NamedTuple):
    estimates: Matrix
    heights: Vector
    converged: Mask

    def or_better(self, other: "_Peaks") -> "_Peaks":
        """Return, for each feature, the peak that converged or else is higher."""
        higher = other.heights > np.nan_to_num(self.heights, nan=-np.inf) + 1e-6
        better = np.where(self.converged == other.converged, higher, other.converged)
        return _Peaks(
            *(np.where(better, new.T, old.T).T for old, new in zip(self, other, strict=True))
        )


@dataclass(frozen=True, eq=False)
class Fit:
    """The fits of many features, which are the first axis of every array.

    Attributes
    ----------
    estimates, covariance
        Of the parameters, in the order of ``Likelihood.parts``.
    finite
        False for a parameter that runs off to infinity, or that the data do not determine.
    scores
        Features by predictors by samples: the log-likelihood's derivative by each predictor. The
        score of a column that the model lacks is its product with these, so one null fit serves
        any number of score tests.
    curvatures
        Features by (ee, ez, es, zz, zs, ss) by samples: minus the second derivatives by the
        predictors of the mean (e), zeros (z) and dispersion (s), given the random intercept.
    pointwise
        Each sample's weighted log-likelihood. With groups, only each group's sum has a meaning.
    """

    estimates: Matrix
    covariance: Matrix
    finite: Mask
    log_likelihood: Vector
    converged: Mask
    scores: Matrix
    curvatures: Matrix
    pointwise: Matrix


def _product_rule(along_u: int, along_v: int) -> Matrix:
    """Return the Gauss-Hermite nodes of both intercepts and their log weights, the middle last."""
    (u, of_u), (v, of_v) = map(np.polynomial.hermite_e.hermegauss, (along_u, along_v))
    nodes, masses = np.array([u.repeat(len(v)), np.tile(v, len(u))]), np.outer(of_u, of_v).ravel()
    squares = (nodes**2).sum(axis=0)
    rule = np.vstack([nodes, np.log(masses / masses.sum()) + squares / 2])
    return np.ascontiguousarray(rule[:, np.argsort(-squares)])


class _Problem:
    """A model and its values as the kernel wants them: standardised, and sorted by group."""

    def __init__(self, model: Likelihood, values: Matrix) -> None:
        self.model, self.values = model, values
        groups = model.groups
        self.order = slice(None) if groups is None else np.argsort(groups, kind="stable")
        y, trials, offset, weights = (
            np.array(
                np.broadcast_to(np.transpose(x), values.shape[::-1])[:, self.order],
                float,
                order="C",
            )
            for x in (values, model.trials, model.offset, model.weights)
        )
        weights[np.isnan(y) | ((y == 0) & (model.zeros == "truncated"))] = 0
        y[weights == 0] = 0
        self.total = np.maximum(weights.sum(axis=1), 1e-300)
        self.units = np.ones((len(y), len(model.parts)))
        self.shifts = np.zeros_like(self.units)
        self.unit = np.ones((len(y), 1))
        if model.family == "gaussian":
            y, offset = self._standardised(y - offset, weights), np.zeros_like(y)
        self.given = y, trials, offset, weights
        design = np.hstack(model.designs)[self.order]
        # Parameters are back @ standardised parameters.
        spread, first = design.std(axis=0), np.searchsorted(model.parts, model.parts)
        varies = spread > 1e-12 * np.abs(design).max(axis=0)
        self.back = np.diag(1 / np.where(varies, spread, 1))
        self.back[first, np.arange(len(first))] -= (
            varies * design.mean(axis=0) * self.back.diagonal()
        )
        bounds = np.empty(0, np.int64)
        if groups is not None:
            bounds = np.append(0, np.unique(groups, return_counts=True)[1].cumsum())
        self.compiled = (
            get_args(Family).index(model.family),
            get_args(ZeroHandling).index(model.zeros),
            np.ascontiguousarray((design @ self.back).T),
            model.parts,
            bounds,
            _product_rule(model.nodes, model.nodes if ZERO_SUBJECT in model.parts else 1),
        )

    def _standardised(self, y: Matrix, weights: Matrix) -> Matrix:
        parts = self.model.parts
        mean = (weights * y).sum(axis=1) / self.total
        y = y - mean[:, None]
        spread = np.sqrt((weights * y * y).sum(axis=1) / self.total)
        self.unit = np.where(spread > 0, spread, 1)[:, None]
        self.units[:, (parts == MEAN) | (parts == SUBJECT)] = self.unit
        self.shifts[:, 0] = mean
        self.shifts[:, np.argmax(parts == DISPERSION)] = -2 * np.log(self.unit[:, 0])
        return y / self.unit

    @cached_property
    def constants(self) -> Matrix:
        """The part of each weighted log density that no parameter touches."""
        y, trials, _, weights = self.given
        if self.model.family == "gaussian":
            return -weights * np.log(self.unit * np.sqrt(2 * np.pi))
        constants, some = np.zeros_like(y), y > 0
        constants[some] = -special.gammaln(y[some] + 1)
        if "binomial" in self.model.family:
            constants[some] += special.gammaln(trials[some] + 1)
            constants[some] -= special.gammaln(trials[some] - y[some] + 1)
        return weights * constants

    def start(self) -> Matrix:
        """Return constant predictors that match the data roughly, or the fit without groups."""
        model, (y, trials, offset, weights) = self.model, self.given
        if model.groups is not None:
            fixed = _Problem(replace(model, groups=None), self.values)
            fit = fixed.solve(flat := fixed.start(), exact=True)
            sound = fit.finite.all(axis=1, keepdims=True)
            deviations = 0.7 * self.units[:, model.parts >= SUBJECT]
            return np.hstack([np.where(sound, fit.estimates, flat), deviations])
        start = self.shifts.copy()
        if model.family == "gaussian":
            return start
        counted = weights * (y > 0) if model.zeros == "inflated" else weights
        reads = (counted * y).sum(axis=1) + 0.1
        if "binomial" in model.family:
            start[:, 0] = np.log(reads / ((counted * (trials - y)).sum(axis=1) + 0.1))
            start[:, 0] -= (weights * offset).sum(axis=1) / self.total
        else:
            start[:, 0] = np.log(reads / ((counted * np.exp(offset)).sum(axis=1) + 1e-9))
        if model.family == "beta-binomial":
            start[:, np.argmax(model.parts == DISPERSION)] = np.logaddexp(0, -start[:, 0])
        if model.zeros == "inflated":
            share = 0.8 * (1 - counted.sum(axis=1) / self.total)
            start[:, np.argmax(model.parts == ZERO)] = special.logit(share.clip(0.02, 0.98))
        return start

    def search(self, usual: Matrix) -> _Peaks:
        """Climb from starts that share the zeros, or the spread, differently between sources."""
        model, best = self.model, self.climb(usual)
        zero, subject = model.parts == ZERO, model.parts >= SUBJECT
        if model.zeros == "inflated":
            simpler = _Problem(replace(model, zeros="plain"), self.values)
            plain = simpler.climb(simpler.start())
            doubtful = ~best.converged | (best.heights < plain.heights + _CLEAR_GAIN)
            for logit in (-1.5, -3, 0)[: 2 + subject.any()]:
                start = np.zeros_like(usual)
                start[:, ~zero & (model.parts != ZERO_SUBJECT)] = plain.estimates
                start[:, zero.argmax()] = logit
                start[:, subject] = np.abs(start[:, subject]).clip(0.3)
                best = best.or_better(self.climb(np.where(doubtful[:, None], start, np.nan)))
        if subject.any():
            between = usual * np.where(subject, 2.5, 1)
            between[:, np.flatnonzero(model.parts == DISPERSION)[:1]] += 1.5
            best = best.or_better(self.climb(between))
            start = np.where(best.converged[:, None], np.nan, usual * np.where(subject, 0.2, 1))
            best = best.or_better(self.climb(start))
        return best

    def _maximise(self, start: Matrix, rows: int, exact: bool) -> tuple[_Peaks, Matrix, Matrix]:
        at = np.ascontiguousarray(((start - self.shifts) / self.units) @ np.linalg.inv(self.back).T)
        (count, size), n = at.shape, len(self.values)
        information, d = np.zeros((count, size, size)), np.zeros((count, rows, n))
        found = kernels.maximise(self.compiled, self.given, at, information, d, exact)
        return _Peaks(at @ self.back.T * self.units + self.shifts, *found), information, d

    def climb(self, start: Matrix) -> _Peaks:
        """Climb roughly from each start that is not NaN."""
        return self._maximise(start, 0, False)[0]

    def solve(self, start: Matrix, exact: bool) -> Fit:
        """Climb from a start, and return the fit in the user's units and order."""
        (estimates, reached, converged), information, d = self._maximise(start, kernels.EEE, exact)
        converged &= np.isfinite(information).all(axis=(1, 2)) & (self.total > 1e-300)
        information[~converged], d[~converged] = 0, 0
        covariance = np.full_like(information, np.nan)
        if exact:
            roots, vectors = np.linalg.eigh(information)
            vectors = self.back @ vectors / np.sqrt(np.maximum(roots, 1e-9))[:, None, :]
            covariance = vectors @ vectors.mT
        errors = np.sqrt(np.einsum("jaa->ja", covariance)) / self.back.diagonal()
        constants = self.constants if exact else np.full((len(d), 1), np.nan)
        d[:, kernels.VALUE] += constants
        d[:, kernels.EE :] *= -1
        if self.model.family == "gaussian":
            d[:, [kernels.E, kernels.SD, kernels.ES, kernels.EE]] /= self.unit[:, :, None]
            d[:, kernels.EE] /= self.unit
        if not isinstance(self.order, slice):
            d = d[:, :, np.argsort(self.order)]
        return Fit(
            estimates=estimates,
            covariance=covariance * self.units[:, :, None] * self.units[:, None, :],
            finite=errors < _WIDEST_ERROR,
            log_likelihood=reached + constants.sum(axis=1),
            converged=converged,
            scores=d[:, : kernels.VALUE],
            curvatures=d[:, kernels.EE :],
            pointwise=d[:, kernels.VALUE],
        )
