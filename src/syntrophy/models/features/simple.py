"""The t-test, analysis of variance, and their counterparts on ranks."""

import warnings
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError
from syntrophy.core.method import preset
from syntrophy.core.notes import note
from syntrophy.models.abundances import Abundances
from syntrophy.models.base import FeatureModel, rows
from syntrophy.models.design import Design, design_of, grouping
from syntrophy.models.features.components import Linear
from syntrophy.models.features.inference import Inference
from syntrophy.prepare.ranks import midranks


class GroupTest(FeatureModel):
    """Test each feature for a difference between the levels of one factor.

    Parameters
    ----------
    ranks
        Compare ranks rather than log abundances or continuous values.
    several
        Give one test of all levels, and the share of the variance that they explain. Otherwise
        there must be two levels, and the estimate is their difference.
    test
        "classic" is the textbook p-value. "score" allows for zeros, depth, subjects and
        covariates. "auto" is classic for a table that has none of these to allow for.
    """

    ranks: bool = False
    several: bool = False
    test: Literal["auto", "score", "classic"] = "auto"

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        design = design_of(data, self.formulas()[0])
        if len(set(design.terms)) != 1 or design.levels(design.terms[0]) is None:
            raise InputError(
                f"This test compares the groups of one column, and {self.formula!r} is not one. "
                "Use --method linear, or write C(column) for groups that are numbered."
            )
        if len(design.names) > 1 and not self.several:
            raise InputError(
                f"This test compares two groups, but {self.formula!r} has {len(design.names) + 1}. "
                f"Use --method {'kruskal' if self.ranks else 'anova'}."
            )
        if self.test == "classic" and not self._is_plain(data):
            raise InputError(
                "The classic test takes no covariates, blocks or repeated measures. Leave out "
                "test=classic."
            )

    def _is_plain(self, data: Data) -> bool:
        return grouping(data) is None and data.strata is None and not data.covariates.size

    @override
    def fit_some(self, some: Abundances, data: Data) -> EffectsEstimate:
        design, values = design_of(data, self.formulas()[0]), some.logs()
        levels = design.levels(design.terms[0])
        assert levels is not None
        design.values[:, 1 : levels.shape[1]] = levels[:, 1:]  # groups may be numbered 1 and 5
        plain = self._is_plain(data) and some.reach is None and not some.as_read
        classic = self.test == "classic" or (self.test == "auto" and plain)
        if not classic:
            design = design.adjusted_for(some.reach)
            if self.test == "auto":
                note("P-values are by the score test. Set test=classic for the textbook's.")
        compared = values
        if self.ranks:  # scaled so that a difference is the rank-biserial correlation
            compared = 2 * midranks(values) / np.count_nonzero(~np.isnan(values), axis=0)
        component = Linear(compared, {"count": design}, grouping(data))
        inference = Inference(component, "wald" if classic else "score")
        block = next(inference.coefficients())
        scale = "log fold change" if some.as_read else "difference"
        scale = "rank-biserial correlation" if self.ranks else scale
        if self.several:
            block |= _of_all_levels(inference, component, design)
            scale = "share of variance explained"
        if classic:
            p_value = self._classic([values[level > 0] for level in levels.T])
            block["p_value"] = np.where(block["converged"], p_value, np.nan)
        return EffectsEstimate(rows(some, [block]), scales={"count": scale})

    def _classic(self, groups: list[Matrix]) -> Vector:
        from scipy import stats

        test: Any = stats.kruskal if self.ranks else stats.f_oneway
        options: dict[str, Any] = {"axis": 0, "nan_policy": "omit"}
        if not self.several:
            test = stats.mannwhitneyu if self.ranks else stats.ttest_ind
            options |= {} if self.ranks else {"equal_var": False}
        with warnings.catch_warnings(action="ignore"):  # a feature too sparse to test gets NaN
            return test(*groups, **options).pvalue


def _of_all_levels(inference: Inference, component: Linear, design: Design) -> dict[str, Any]:
    term = design.terms[0]
    alone, smaller = (
        replace(component, groups=None),
        np.delete(design.values, design.places(term), 1),
    )
    fits = [alone.fit([columns], thorough=False) for columns in (design.values, smaller)]
    left, whole = (
        ((fit.scores[0].T * fit.facts["residual_sd"] ** 2) ** 2).sum(axis=0) for fit in fits
    )
    converged = inference.full.converged
    return {
        "term": term,
        "estimate": np.where(converged, 1 - left / (whole + 1e-300), np.nan),
        "std_error": np.nan,
        "p_value": inference.term(term, ["count"]).p_value,
        "converged": converged,
        "status": np.where(converged, "ok", "failed"),
    }


preset(
    "t-test",
    GroupTest(),
    "Compare each feature's mean between two groups.",
    "Welch (1947), Biometrika 34:28.",
)
preset(
    "wilcoxon",
    GroupTest(ranks=True),
    "Compare each feature's ranks between two groups.",
    "Mann and Whitney (1947), Ann Math Stat 18:50.",
)
preset(
    "anova",
    GroupTest(several=True),
    "Compare each feature's mean between several groups.",
    "Fisher (1925), Statistical Methods for Research Workers.",
)
preset(
    "kruskal",
    GroupTest(ranks=True, several=True),
    "Compare each feature's ranks between several groups.",
    "Kruskal and Wallis (1952), J Am Stat Assoc 47:583.",
)
