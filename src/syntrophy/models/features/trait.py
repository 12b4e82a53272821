"""Generalised least squares within families, with the feature on either side of the equation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.regression.exchangeable import fit_gls
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError
from syntrophy.core.method import preset
from syntrophy.models.abundances import Abundances
from syntrophy.models.base import rows
from syntrophy.models.design import Design, design_of
from syntrophy.models.features.components import Fitted, Linear, marginal
from syntrophy.models.features.inference import Inference
from syntrophy.models.features.randomisation import score_test, varies_within
from syntrophy.models.features.regression import Regression, measures_of_fit


class Gls(Regression):
    """Fit linear models whose errors have one correlation within each subject or family.

    Parameters
    ----------
    outcome
        A metadata column, such as a host's trait, to regress on each feature in turn, with
        ``formula`` as covariates. Without one, each feature is regressed on the formula.
    """

    family: Literal["gaussian"] = "gaussian"
    zeros: Literal["none"] = "none"
    dependence: Literal["gls", "none"] = "gls"
    outcome: str | None = None

    @override
    def formulas(self) -> tuple[str, ...]:
        return (f"`{self.outcome}`", self.formula or "1") if self.outcome else super().formulas()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if not self.outcome:
            return
        trait, groups = data.formulas[self.formulas()[0]].values, self.groups(data)
        if trait.shape[1] > 1:
            raise InputError(f"The outcome {self.outcome!r} must be a number, or have two levels.")
        if groups is not None and not varies_within(trait, groups)[0]:
            raise InputError(
                f"The outcome {self.outcome!r} is the same in all samples of a subject, so it "
                "leaves no error within them. Put it in the formula instead."
            )

    @override
    def fit_some(self, some: Abundances, data: Data) -> EffectsEstimate:
        if not self.outcome:
            return super().fit_some(some, data)
        trait, groups = data.formulas[self.formulas()[0]], self.groups(data)
        known = (
            design_of(data, self.formulas()[1])
            .adjusted_for(some.reach if self.depth_term else None)
            .values
        )
        if Design(known).adjusted_for(trait.values).values.shape == known.shape:
            raise InputError(
                f"The covariates determine the outcome {self.outcome!r}. Leave it out of them."
            )
        logs = some.logs()
        # The tested column differs by feature; one that varies within groups stands in for it.
        design = Design(np.insert(known, 1, trait.values[:, 0], axis=1), trait.names, trait.terms)
        responses = np.where(np.isnan(logs), np.nan, trait.values)
        component = _OnFeature(
            responses, {"count": design}, groups, logs, reml=self.test != "lr", random=False
        )
        inference = Inference(component, "sandwich" if self.test == "score" else self.test)
        (block,) = inference.coefficients()
        if self.test == "score":  # the same score, whichever of the two is the response
            left = fit_gls(trait.values.T, known, groups).scores[0]
            null = marginal(fit_gls(logs.T, known, None), known, None).residuals[0]
            block["p_value"] = np.where(
                block["converged"], score_test(null, left, known, groups), np.nan
            )
            block["std_error"] = np.maximum(
                block["std_error"], np.sqrt(inference.full.covariance[:, 1, 1])
            )
        unit = "log abundance" if some.as_read else "value"
        return EffectsEstimate(
            rows(some, [block]),
            features=rows(some, [measures_of_fit(some, [inference])]),
            scales={"count": f"change in the outcome per unit of {unit}"},
        )


@dataclass(frozen=True, eq=False)
class _OnFeature(Linear):
    """A trait's regressions, in which each feature takes the place of the first tested column."""

    features: Matrix

    @override
    def fit(self, columns: list[Matrix], start: Matrix | None = None, *, thorough: bool) -> Fitted:
        design = columns[0]
        if design.shape == self.designs["count"].values.shape:
            design = np.tile(design, (self.features.shape[1], 1, 1))
            design[..., 1] = np.nan_to_num(self.features.T)
        return super().fit([design], thorough=thorough)


preset(
    "gls",
    Gls(),
    "Linear model with one correlation within families; can regress a host trait on each taxon.",
    "Kevans et al. (2015), Inflamm Bowel Dis 21:879.",
)
