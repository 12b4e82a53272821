"""Regressions of each feature on the metadata: family x zero handling x dependence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.regression.likelihood import Likelihood, ZeroHandling
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError
from syntrophy.core.method import preset
from syntrophy.core.notes import note
from syntrophy.models.abundances import Abundances, abundances
from syntrophy.models.base import FeatureModel, no_effects, rows
from syntrophy.models.design import Design, design_of, grouping
from syntrophy.models.features.components import Component, Counts, Gee, Linear
from syntrophy.models.features.inference import Inference, Test

Family = Literal["gaussian", "binomial", "poisson", "nb"]
_FEW_SUBJECTS = 10


class Regression(FeatureModel):
    """Regress each feature on the formula's terms.

    Parameters
    ----------
    family
        "gaussian" for log abundances and continuous values, "binomial" for presence, "poisson"
        and "nb" (negative binomial) for counts.
    zeros
        "inflated" adds structural zeros to the counts. "hurdle" models absence, and apart from
        it the abundance where present.
    zero_formula
        The terms of the zero part, if not those of ``formula``; "1" for none.
    depth_term
        Whether the log size is a covariate of every part in which it is not an offset. Without
        it, a deeper sample's extra detections pass for effects.
    dependence
        For samples of one subject: a "random-intercept", or a common correlation by "gee" or by
        "gls". "none" treats them as independent.
    random_zeros
        Whether an inflated model's subjects have an intercept in the zero part too.
    nodes
        Of the adaptive quadrature over a random intercept, an odd number; 1 is Laplace's method.
    test
        "score" holds its level on real counts. "lr" (likelihood ratio) and "wald" trust the
        model; "sandwich" is Wald's test with robust errors, and needs many subjects.
    """

    family: Family = "nb"
    zeros: Literal["none", "inflated", "hurdle"] = "none"
    zero_formula: str | None = None
    depth_term: bool = True
    dependence: Literal["random-intercept", "gee", "gls", "none"] = "random-intercept"
    random_zeros: bool = True
    nodes: int = Field(default=1, ge=1, le=51)
    test: Test = "score"

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        counts = self.family in ("poisson", "nb")
        if self.zeros == "inflated" and not counts:
            raise ValueError("only the families poisson and nb can be inflated")
        if self.zeros == "hurdle" and self.family == "binomial":
            raise ValueError("the binomial family models presence alone, and has no hurdle")
        if self.zero_formula and self.zeros == "none":
            raise ValueError("this model has no zero part, so it takes no zero_formula")
        if self.dependence == "gls" and (self.family, self.zeros) != ("gaussian", "none"):
            raise ValueError("GLS needs family=gaussian and zeros=none")
        if self.dependence == "gee" and (self.family == "nb" or (counts and self.zeros != "none")):
            raise ValueError("GEE takes counts with family=poisson and zeros=none")
        if self.dependence == "gee" and self.test == "lr":
            raise ValueError("GEE has no likelihood; use test=score or test=sandwich")
        if self.nodes % 2 == 0:
            raise ValueError("nodes must be odd")
        return self

    @override
    def formulas(self) -> tuple[str, ...]:
        return (*super().formulas(), *filter(None, [self.zero_formula]))

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        for table in abundances(data, "none"):
            block, values = table.block, table.values
            counts = table.as_read and block.scale == "counts" and not (values % 1).any()
            scale = block.scale if table.as_read or not block.holds_abundances else "transformed"
            held = {"counts": "fractional counts", "proportions": scale}.get(
                scale, f"{scale} values"
            )
            fitting = (
                "two-part" if table.as_read else "logistic" if block.scale == "binary" else "linear"
            )
            amounts = table.as_read or (not (values < 0).any() and (values == 0).any())
            if self.family in ("poisson", "nb") and not counts:
                needs = "whole counts"
            elif (self.zeros == "hurdle" or self.family == "binomial") and not amounts:
                needs = "amounts with zeros"
            else:
                continue
            raise InputError(
                f"This model needs {needs}, but the table {block.name!r} holds {held}. Use "
                f"--method {fitting}."
            )
        groups = self.groups(data)
        if groups is not None and len(groups.sizes) < _FEW_SUBJECTS and self.test == "score":
            note(
                f"The test rests on {len(groups.sizes)} subjects, too few for small p-values. "
                "test=lr counts every sample, if subjects differ in nothing but their level."
            )

    @override
    def thins(self) -> bool:
        mean_only = (self.family, self.zeros) == ("nb", "none")
        return super().thins() and not (mean_only and self.match_depth is None)

    def groups(self, data: Data) -> Grouping | None:
        """Return the samples that the model treats as dependent."""
        return None if self.dependence == "none" else grouping(data)

    def components(self, some: Abundances, data: Data) -> list[Component]:
        """Return the regressions that make up the model; they share no parameter."""
        design, reach = design_of(data, self.formulas()[0]), some.reach if self.depth_term else None
        zero = design_of(data, self.zero_formula) if self.zero_formula else design
        zero, values = zero.adjusted_for(reach), some.values
        present = np.where(np.isnan(values), np.nan, values > 0)
        if self.family == "binomial":
            return [self._component(present, {"count": zero}, "binomial", "plain", 0.0, data)]
        handling: ZeroHandling = "truncated" if self.zeros == "hurdle" else "plain"
        designs = {"count": design}
        if self.zeros == "inflated":
            handling, designs = "inflated", {"count": design, "zero": zero}
        if self.family == "gaussian":
            designs, values = {"count": design.adjusted_for(reach)}, some.logs()
            if self.zeros == "hurdle":
                values = np.log(np.where(some.values > 0, some.relative(), np.nan))
        count = self._component(values, designs, self.family, handling, some.offset, data)
        if self.zeros != "hurdle":
            return [count]
        return [count, self._component(1 - present, {"zero": zero}, "binomial", "plain", 0.0, data)]

    def _component(
        self,
        values: Matrix,
        designs: dict[str, Design],
        family: Family,
        zeros: ZeroHandling,
        offset: Matrix | float,
        data: Data,
    ) -> Component:
        groups = self.groups(data)
        if self.dependence == "gee" and family != "nb":
            return Gee(values, designs, groups, family, offset if family == "poisson" else 0.0)
        if family == "gaussian":
            return Linear(
                values, designs, groups, reml=self.test != "lr", random=self.dependence != "gls"
            )
        first, *_, last = [design.values for design in designs.values()] * 2
        codes = None if groups is None else groups.codes
        model = Likelihood(
            family,
            first,
            zeros,
            last,
            offset=offset,
            groups=codes,
            nodes=self.nodes,
            random_zeros=self.random_zeros,
        )
        return Counts(values, designs, groups, model)

    @override
    def fit_some(self, some: Abundances, data: Data) -> EffectsEstimate:
        fits = [Inference(one, self.test) for one in self.components(some, data)]
        found, failed = self.tables(some, fits), np.flatnonzero(~fits[0].full.converged)
        if not (len(failed) and "zero_subject_sd" in fits[0].full.facts and self.test == "score"):
            return found
        # Laplace's approximation fails less often with one intercept, and this test needs none.
        simpler = self.model_copy(update={"random_zeros": False}).fit_some(some.take(failed), data)
        mended = {
            name: pd.concat(
                [own[~own["feature"].isin(some.columns[failed])], getattr(simpler, name)]
            )
            for name in ("effects", "tests", "features")
            if len(own := getattr(found, name))
        }
        return replace(found, **mended)

    def scales(self, some: Abundances) -> dict[str, str]:
        """Return what an estimate means in each part."""
        scales = {"count": "log fold change"}
        if self.family == "binomial":
            scales["count"] = "log odds of presence"
        elif self.zeros == "hurdle":
            scales = {"count": "log fold change where present", "zero": "log odds of absence"}
        elif self.zeros == "inflated":
            scales["zero"] = "log odds of a structural zero"
        elif not some.as_read:
            scales["count"] = "difference"
        return scales

    def tables(self, some: Abundances, fits: list[Inference]) -> EffectsEstimate:
        """Return the estimates, tests and measures of fit of the model's components."""
        effects = rows(some, (block for fit in fits for block in fit.coefficients()))
        return EffectsEstimate(
            effects if len(effects) else no_effects(),
            rows(some, _joint_tests(fits)),
            rows(some, [measures_of_fit(some, fits)]),
            scales=self.scales(some),
        )


def _joint_tests(fits: list[Inference]) -> Iterator[dict[str, Any]]:
    designs = {part: design for fit in fits for part, design in fit.component.designs.items()}
    for term in dict.fromkeys(term for design in designs.values() for term in design.terms):
        sets = {part: [part] for part, design in designs.items() if len(design.places(term)) > 1}
        if sum(term in design.terms for design in designs.values()) > 1:
            sets["both"] = list(designs)
        for name, parts in sets.items():
            first, *rest = (fit.term(term, parts) for fit in fits)
            p_value, df = first.and_independent(rest[0]) if rest else first
            yield {
                "part": name,
                "term": term,
                "df": df,
                "p_value": p_value,
                "family": f"{name} {term}",
            }


def measures_of_fit(some: Abundances, fits: list[Inference]) -> dict[str, Any]:
    """Return the columns of ``features``: the likelihood, the zeros, and the other parameters."""
    converged = np.logical_and.reduce([fit.full.converged for fit in fits])
    n = np.count_nonzero(~np.isnan(some.values), axis=0)
    log_likelihood = np.where(converged, sum(fit.full.log_likelihood for fit in fits), np.nan)
    size = sum(fit.full.n_parameters for fit in fits)
    columns: dict[str, Any] = {"n": n, "converged": converged}
    if not isinstance(fits[0].component, Gee):
        columns["log_likelihood"] = log_likelihood
        columns["aic"] = 2 * size - 2 * log_likelihood
        columns["bic"] = np.log(n) * size - 2 * log_likelihood
    for fit in fits:
        full, prefix = fit.full, "" if "count" in fit.first else "zero_"
        found = {f"{prefix}{name}": value for name, value in full.facts.items()}
        for part, place in fit.first.items():
            name = "intercept" if part == "count" else "zero_intercept"
            found[name] = np.where(full.finite[:, place], full.estimates[:, place], np.nan)
        if (expected := fit.component.zeros(full)) is not None:
            columns["observed_zeros"] = (some.values == 0).sum(axis=0)
            found["expected_zeros"] = expected
        columns |= {name: np.where(full.converged, value, np.nan) for name, value in found.items()}
    return columns


_XU = "Xu et al. (2015), PLoS One 10:e0129606."
_GLM = "Nelder and Wedderburn (1972), J R Stat Soc A 135:370."
_LAMBERT = f"Lambert (1992), Technometrics 34:1. {_XU}"
_MULLAHY = f"Mullahy (1986), J Econom 33:341. {_XU}"
_GEE = "Liang and Zeger (1986), Biometrika 73:13. Turpin et al. (2016), Nat Genet 48:1413."

preset(
    "linear",
    Regression(family="gaussian"),
    "Linear model of each log abundance, or of continuous values.",
    _XU,
)
preset(
    "logistic", Regression(family="binomial"), "Logistic model of each feature's presence.", _GLM
)
preset("poisson", Regression(family="poisson"), "Poisson model of each taxon's counts.", _GLM)
preset("nb", Regression(family="nb"), "Negative binomial model of each taxon's counts.", _XU)
preset(
    "zip",
    Regression(family="poisson", zeros="inflated"),
    "Zero-inflated Poisson model of each taxon.",
    _LAMBERT,
)
preset(
    "zinb",
    Regression(zeros="inflated"),
    "Zero-inflated negative binomial model of each taxon.",
    _LAMBERT,
)
preset(
    "hurdle-poisson",
    Regression(family="poisson", zeros="hurdle"),
    "Each taxon's absence, and its Poisson counts where present.",
    _MULLAHY,
)
preset(
    "hurdle-nb",
    Regression(zeros="hurdle"),
    "Each taxon's absence, and its negative binomial counts where present.",
    _MULLAHY,
)
preset(
    "two-part",
    Regression(family="gaussian", zeros="hurdle"),
    "Each taxon's absence, and its log abundance where present; takes proportions.",
    _XU,
)
preset(
    "gee",
    Regression(family="gaussian", zeros="hurdle", dependence="gee"),
    "The two-part model by estimating equations, for families and repeated measures.",
    _GEE,
)
