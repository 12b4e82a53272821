"""The regressions that models are made of, behind one face. A hurdle model has two."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.regression.exchangeable import Marginal, fit_gee, fit_gls, group_sums
from syntrophy._solvers.regression.likelihood import (
    DISPERSION,
    SUBJECT,
    ZERO,
    ZERO_SUBJECT,
    Fit,
    Likelihood,
)
from syntrophy._solvers.regression.mixed import Grouping, fit_mixed
from syntrophy.models.design import Design
from syntrophy.models.features.randomisation import Residuals

_DEVIATIONS = {"subject_sd": SUBJECT, "zero_subject_sd": ZERO_SUBJECT}


@dataclass(frozen=True, eq=False)
class Fitted:
    """One regression of many features, which are the first axis of every array.

    The parameters are the columns of each part's design in turn, then any others.

    Attributes
    ----------
    scores
        For each predictor, by sample; with ``columns`` they make the estimating functions.
    residuals
        For each part.
    facts
        Further estimates by name, such as the dispersion.
    """

    estimates: Matrix
    covariance: Matrix
    finite: Mask
    converged: Mask
    boundary: Mask
    log_likelihood: Vector
    n_parameters: int
    scores: list[Matrix]
    columns: list[Matrix]
    residuals: list[Residuals]
    facts: dict[str, Vector] = field(default_factory=dict)
    pointwise: Matrix | None = None


@dataclass(frozen=True, eq=False)
class Component(ABC):
    """A response with samples in rows, NaN where it has no say, and the design of each part."""

    values: Matrix
    designs: dict[str, Design]
    groups: Grouping | None

    @abstractmethod
    def fit(self, columns: list[Matrix], start: Matrix | None = None, *, thorough: bool) -> Fitted:
        """Fit with these columns in each part; unless ``thorough``, just well enough to score."""

    def fit_all(self) -> Fitted:
        """Fit with all the columns."""
        return self.fit([design.values for design in self.designs.values()], thorough=True)

    def zeros(self, fitted: Fitted) -> Vector | None:
        """Return the number of zeros that the fit expects, if it models them."""
        return None

    @property
    def is_gaussian(self) -> bool:
        """Whether Wald's statistic follows t and F rather than their limits."""
        return False


@dataclass(frozen=True, eq=False)
class Counts(Component):
    """A generalised linear model by maximum likelihood, with a random intercept for groups."""

    model: Likelihood

    @override
    def fit(self, columns: list[Matrix], start: Matrix | None = None, *, thorough: bool) -> Fitted:
        model = replace(self.model, design=columns[0], zero_design=columns[-1])
        fit = model.fit(self.values, start, thorough=thorough, rough=not thorough)
        facts, deviations = {}, _deviations(model, fit.estimates)
        boundary = (~fit.finite & np.isin(model.parts, [ZERO, DISPERSION])).sum(axis=1) > 0
        if model.family == "nb":
            facts["theta"] = np.exp(fit.estimates[:, model.parts == DISPERSION][:, 0].clip(-99, 99))
        for name, part, deviation in zip(
            _DEVIATIONS, _DEVIATIONS.values(), deviations, strict=True
        ):
            if part in model.parts:
                facts[name], boundary = deviation[:, 0], boundary | (deviation[:, 0] < 1e-3)
        used = ~np.isnan(self.values.T) & ((self.values.T > 0) | (model.zeros != "truncated"))
        residuals = []
        for k, weights in enumerate(_score_variances(model, fit)):
            weights = weights * used
            # Counts that vary as little as a Poisson's are rare.
            spreads = weights * (1 + weights) if model.family == "poisson" and not k else weights
            scores = fit.scores[:, k]
            if k == ZERO:  # less than one structural zero's worth of information is a boundary
                scores = scores * (weights.sum(axis=1, keepdims=True) > 1)
            residuals.append(Residuals(scores, weights, spreads, used, deviations[k][:, 0] ** 2))
        return Fitted(
            fit.estimates,
            fit.covariance,
            fit.finite,
            fit.converged,
            boundary,
            fit.log_likelihood,
            len(model.parts),
            list(fit.scores.swapaxes(0, 1)),
            model.designs,
            residuals,
            facts,
            group_sums(fit.pointwise, self.groups),
        )

    @override
    def zeros(self, fitted: Fitted) -> Vector | None:
        model, shifts, masses = self.model, np.zeros(1), np.ones(1)
        if model.zeros == "truncated":
            return None
        if model.groups is not None:
            shifts, masses = np.polynomial.hermite_e.hermegauss(31)
        eta, zeta, s = _predictors(model, fitted.estimates)
        sd, zero_sd = _deviations(model, fitted.estimates)
        chance = sum(
            mass / masses.sum() * np.exp(_moments(model, eta + sd * shift, s)[0])
            for shift, mass in zip(shifts, masses, strict=True)
        )
        if model.zeros == "inflated":
            lifted = zeta[..., None] + zero_sd[..., None] * shifts
            chance = chance + special.expit(lifted) @ masses / masses.sum() * (1 - chance)
        if "zero" in self.designs and model.family == "binomial":  # the response is absence
            chance = 1 - chance
        return (chance * ~np.isnan(self.values.T)).sum(axis=1)


def _predictors(model: Likelihood, estimates: Matrix) -> list[Matrix]:
    eta, zeta, s = (estimates[:, model.parts == k] @ model.designs[k].T for k in range(3))
    return [(eta + model.offset).clip(-60, 60), zeta, s.clip(-60, 60)]


def _deviations(model: Likelihood, estimates: Matrix) -> list[Matrix]:
    """Return a column of the subjects' deviations for each part: 0 without a random intercept."""
    own = (estimates[:, model.parts == part] for part in _DEVIATIONS.values())
    return [np.abs(one).sum(axis=1, keepdims=True) for one in own]


def _moments(model: Likelihood, eta: Matrix, s: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Return the log chance of a zero, minus the score of a zero, and the score's variance."""
    mean = np.exp(eta.clip(-99, 99))
    if model.family == "poisson":
        return -mean, mean, mean
    if model.family == "binomial":
        return -np.log1p(mean), mean / (1 + mean), mean / (1 + mean) ** 2
    size = np.exp(s)
    information = mean / (1 + mean / size)
    return -size * np.log1p(mean / size), information, information


def _score_variances(model: Likelihood, fit: Fit) -> list[Matrix]:
    """Return the expected information of each sample about each part's predictor."""
    eta, zeta, s = _predictors(model, np.nan_to_num(fit.estimates))
    log_zero, score, information = _moments(model, eta, s)
    if model.zeros == "plain":
        return [information]
    zero, positive = np.exp(log_zero), -np.expm1(log_zero)
    if model.zeros == "truncated":
        return [((information - zero * score**2 / positive) / positive).clip(1e-12)]
    # The chance averaged over subjects (Zeger, Liang and Albert 1988).
    zero_sd = _deviations(model, np.nan_to_num(fit.estimates))[ZERO]
    structural = special.expit(zeta / np.sqrt(1 + 0.346 * zero_sd**2))
    doubt = structural / (structural + (1 - structural) * zero + 1e-300)
    return [
        ((1 - structural) * (information - doubt * zero * score**2)).clip(1e-12),
        (1 - structural) * doubt * positive * structural,
    ]


@dataclass(frozen=True, eq=False)
class Linear(Component):
    """Least squares; with groups a random intercept, or a correlation that may be negative."""

    _: KW_ONLY
    reml: bool = True
    random: bool = True

    @property
    @override
    def is_gaussian(self) -> bool:
        return True

    @override
    def fit(self, columns: list[Matrix], start: Matrix | None = None, *, thorough: bool) -> Fitted:
        if self.groups is None or not self.random:
            fit = fit_gls(self.values.T, columns[0], self.groups, reml=self.reml)
            if self.groups is None and self.reml:  # as lm: an unbiased variance, a full likelihood
                n = np.maximum(np.count_nonzero(fit.weights, axis=1), 1)
                left = (fit.scores**2).sum(axis=1) * fit.variance**2 + 1e-200
                fit = fit._replace(log_likelihood=-n / 2 * (1 + np.log(2 * np.pi * left / n)))
            return marginal(fit, columns[0], self.groups)
        mixed = fit_mixed(self.values, columns[0][:, 1:], self.groups, reml=self.reml)
        used = ~np.isnan(self.values.T)
        total = np.nan_to_num(mixed.within + mixed.between)
        converged = (mixed.dof > 0) & (
            mixed.within > 1e-6 * total + 1e-10 * _variances(self.values)
        )
        within = np.where(converged, mixed.within, 1)[:, None]
        scores = np.nan_to_num(mixed.residuals.T) / within
        ratio = np.nan_to_num(mixed.between) / within[:, 0]
        # A column that others explain passes its effect on to them.
        plain = fit_gls(self.values.T, columns[0], None)
        return Fitted(
            np.nan_to_num(mixed.coefficients.T),
            np.nan_to_num(mixed.covariance.T),
            plain.finite & np.isfinite(mixed.coefficients.T),
            converged & plain.converged,
            ratio == 0,
            mixed.log_likelihood,
            columns[0].shape[1] + 2,
            [scores],
            columns,
            [Residuals(scores * np.sqrt(within), 1.0 * used, 1.0 * used, used, ratio)],
            {"residual_sd": np.sqrt(mixed.within), "subject_sd": np.sqrt(mixed.between)},
        )


def _variances(values: Matrix) -> Vector:
    return np.ma.masked_invalid(values).var(axis=0).filled(0)


@dataclass(frozen=True, eq=False)
class Gee(Component):
    """Estimating equations for the population's mean, with one correlation within groups."""

    family: Literal["gaussian", "binomial", "poisson"]
    offset: Vector | float = 0.0

    @override
    def fit(self, columns: list[Matrix], start: Matrix | None = None, *, thorough: bool) -> Fitted:
        fit = fit_gee(self.values.T, columns[0], self.groups, self.family, self.offset)
        fitted = marginal(fit, columns[0], self.groups)
        if self.family != "poisson":
            return fitted
        own = fitted.residuals[0]
        return replace(fitted, residuals=[own._replace(spreads=own.weights * (1 + own.weights))])


def marginal(fit: Marginal, columns: Matrix, groups: Grouping | None) -> Fitted:
    """Return a fit by GLS or GEE as any other."""
    variance, used = fit.variance[:, None], fit.weights > 0
    weights = fit.weights * variance
    mean = weights.sum(axis=1) / np.maximum(used.sum(axis=1), 1) + 1e-100
    shared = fit.correlation / (1 - fit.correlation) / mean
    facts = {"residual_sd": np.sqrt(fit.variance)}
    return Fitted(
        fit.coefficients,
        fit.covariance,
        fit.finite,
        fit.converged,
        np.zeros(len(used), dtype=bool),
        fit.log_likelihood,
        columns.shape[-1] + 1 + (groups is not None),
        [fit.scores],
        [columns],
        [Residuals(fit.scores * np.sqrt(variance), weights, weights, used, shared)],
        facts if groups is None else facts | {"correlation": fit.correlation},
    )
