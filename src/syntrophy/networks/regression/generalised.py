"""One generalised linear model for each predictor and response."""

from dataclasses import replace
from typing import Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.regression.likelihood import Family, Fit, Likelihood
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import preset
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.networks.regression.base import Reads, scored
from syntrophy.networks.regression.evidence import (
    beyond_closure,
    q_values,
    robust_scores,
)
from syntrophy.networks.regression.one_by_one import OneByOne
from syntrophy.networks.regression.sides import Sides
from syntrophy.prepare import Transform
from syntrophy.prepare.adjust import Subjects, centred_basis


class PairwiseGlm(OneByOne):
    """Fit a generalised linear model of each response on one predictor at a time.

    Counts follow ``family`` with the size factor as a covariate, responses with two values the
    binomial, and others the Gaussian. Subjects get a random intercept. The estimate is the
    predictor's correlation with the residuals of the model without it; ``coefficient`` is on the
    scale of the link, and missing where it is infinite.

    Parameters
    ----------
    family
        For counts: "nb" (negative binomial), "poisson" or "beta-binomial".
    zero_inflated
        Add a constant chance of a structural zero to the model of counts.
    offset
        A metadata column, or a term such as "log(volume)", added to the predictor of counts.
    test
        "score" fits one model for each response, and holds where the family does not. "wald" and
        "likelihood-ratio" fit every pair, and give many false edges if the family is wrong.
    """

    citation = "Nelder and Wedderburn (1972), J R Stat Soc A 135:370."

    family: Literal["nb", "poisson", "beta-binomial"] = "nb"
    zero_inflated: bool = False
    offset: str | None = None
    test: Literal["score", "wald", "likelihood-ratio"] = "score"

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        if table.scale == "counts" and self.samples == "all" and name not in self.per_table:
            return Reads()
        return super().transform_for(name, table)

    @override
    def formulas(self) -> tuple[str, ...]:
        return () if self.offset is None else (self.offset,)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.offset and data.formulas[self.offset].values.shape[1] != 1:
            raise InputError(f"The offset {self.offset!r} must be one column of numbers.")

    @override
    def tests(self, sides: Sides) -> Matrix:
        y, (sides, is_count) = sides.y, scored(sides)
        is_binary = sides.is_binary
        y = np.where(is_binary & ~np.isnan(y), y == np.fmax.reduce(y, axis=0), y)
        kinds: list[tuple[Family, Mask]] = [
            (self.family, is_count), ("binomial", is_binary), ("gaussian", ~(is_count | is_binary)),
        ]  # fmt: skip
        models = [
            _Models(self, sides, family, np.flatnonzero(own), y)
            for family, own in kinds
            if own.any()
        ]
        left = y.copy()
        for model in models:
            left[:, model.columns] = model.residuals()
        corr, scores = np.zeros((2, *sides.allowed.shape))
        for batch in sides.batches(y=left):
            r = corr[:, batch.columns] = batch.x.T @ batch.y / len(batch.x)
            scores[:, batch.columns] = robust_scores(sides, batch, r)
        wanted = sides.allowed
        if self.test == "score":
            wanted = q_values(sides, beyond_closure(sides, scores), self.fdr) <= self.fdr
        slope, error, gain = np.full((3, *wanted.shape), np.nan)
        for model in models:
            model.fit_pairs(wanted, slope, error, gain, self.test == "likelihood-ratio")
        if self.test != "score":
            scores = slope / error if self.test == "wald" else np.copysign(np.sqrt(2 * gain), corr)
            if n_failed := int(np.count_nonzero(np.isnan(scores) & wanted)):
                note(f"The model of {counted(n_failed, 'pair')} had no finite fit, and no test.")
        return np.array([corr, np.nan_to_num(scores), slope, error])


class _Models:
    """The responses of one family."""

    def __init__(
        self, method: PairwiseGlm, sides: Sides, family: Family, columns: Indices, y: Matrix
    ) -> None:
        data, is_count = sides.data, family == method.family
        self.sides, self.columns, self.y = sides, columns, y[:, columns]
        self.trials = data.depth[:, data.table_of[sides.responses[columns]]]
        if family != "beta-binomial":
            self.trials = np.ones((1, len(columns)))
        design = np.column_stack([np.ones(len(y)), centred_basis(sides.fixed) * np.sqrt(len(y))])
        self.plain = Likelihood(
            family,
            design,
            "inflated" if is_count and method.zero_inflated else "plain",
            offset=data.formulas[method.offset].values if is_count and method.offset else 0.0,
            trials=self.trials,
        )
        repeated = None if data.subjects is None else Subjects.of(data.subjects)
        self.model = replace(self.plain, groups=None if repeated is None else repeated.codes)

    def residuals(self) -> Matrix:
        """Return the derivative of the log-likelihood by the linear predictor, without subjects."""
        if self.plain.family == "gaussian" or self.plain.family == "binomial":
            return self.y  # the linear adjustment that follows gives these the same test, or nearly
        fit = self.plain.fit(self.y)
        return np.where(fit.converged, fit.scores[:, 0].T, 0.0)

    def _fit(self, design: Matrix, own: Indices, start: Matrix | None = None) -> Fit:
        model = replace(self.model, design=design, trials=self.trials[:, own])
        return model.fit(self.y[:, own], start)

    def fit_pairs(
        self, wanted: Mask, slope: Matrix, error: Matrix, gain: Matrix, with_gain: bool
    ) -> None:
        """Write the coefficient, its error and the gain in log-likelihood of the wanted pairs."""
        wanted, design = wanted[:, self.columns], self.model.design
        null = self._fit(design, np.arange(len(self.columns))) if with_gain else None
        last = design.shape[1]
        for j in np.flatnonzero(wanted.any(axis=1)):
            own = np.flatnonzero(wanted[j])
            fit = self._fit(np.column_stack([design, self.sides.x[:, j]]), own)
            sound, cells = fit.converged & fit.finite[:, last], (j, self.columns[own])
            slope[cells] = np.where(sound, fit.estimates[:, last], np.nan)
            error[cells] = np.where(sound, np.sqrt(fit.covariance[:, last, last]), np.nan)
            if null is not None:
                rise = np.maximum(fit.log_likelihood - null.log_likelihood[own], 0)
                gain[cells] = np.where(fit.converged & null.converged[own], rise, np.nan)


preset(
    "pairwise-glm",
    PairwiseGlm(),
    "A negative binomial, logistic or linear model for each predictor and response.",
)
