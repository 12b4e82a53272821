"""One linear or mixed model for each predictor and response."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.regression.mixed import Grouping, Kernel
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing
from syntrophy.core.method import preset
from syntrophy.core.notes import note
from syntrophy.io.side.relatives import read_kinship
from syntrophy.io.side.tables import SideTable
from syntrophy.networks.regression.evidence import (
    beyond_closure,
    robust_scores,
    t_scores,
)
from syntrophy.networks.regression.one_by_one import OneByOne
from syntrophy.networks.regression.relatives import kinship_of_samples
from syntrophy.networks.regression.sides import Sides, constant_within, standardised
from syntrophy.prepare.adjust import Subjects, residuals

_KERNEL_PARTS = 10
_MOST_IN_KERNEL = 5000
_FEWEST_MOVED = 5  # predictors' worth of variance on an axis that is adjusted for outright


class _Part(NamedTuple):
    """Responses, their random effect (None for the subjects), and each predictor's weight in it."""

    responses: Indices
    sides: Sides
    random: Grouping | Kernel | None
    weights: Vector | None = None


class PairwiseLinear(OneByOne):
    """Regress each response on one predictor at a time, with a random effect if there is one.

    The estimate is the partial correlation. ``coefficient`` and ``std_error`` are in the units of
    the transformed values. The random effect's variance is estimated once for each response.

    Parameters
    ----------
    test
        "robust" allows for rare taxa, depth and closure; "t" is the classical test.
    random
        What samples share: their "subject" if the study names one, the values of a metadata
        column, or their "similarity" over the other predictors, which stands in for kinship and
        hidden confounders. "auto" is the subject, or else the similarity.
    kinship
        A file or DataFrame with a square matrix of kinship, by the ids of subjects or samples.
        The random effect then follows it.
    interaction
        A numeric or two-valued metadata column. Edges are then the slopes that change with it.
    """

    citation = "Benjamini and Hochberg (1995), J R Stat Soc B 57:289."

    test: Literal["robust", "t"] = "robust"
    random: str = "subject"
    kinship: SideTable = None
    interaction: str | None = None

    @cached_property
    def _people(self) -> pd.DataFrame:
        return read_kinship(self.kinship)

    @override
    def side_files(self) -> dict[str, Any]:
        return {"kinship": self.kinship}

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return () if self.random in ("subject", "similarity", "auto") else (self.random,)

    @override
    def formulas(self) -> tuple[str, ...]:
        return () if self.interaction is None else (self.interaction,)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.interaction and data.formulas[self.interaction].values.shape[1] != 1:
            raise InputError(
                f"The interaction {self.interaction!r} must be one column of numbers or of two "
                "values. To compare several groups, use compare."
            )
        if self.samples == "present" and self._uses_similarity(data):
            raise InputError(
                "The samples' similarity needs all predictors in all samples. With "
                "samples=present, use the method 'pairwise-linear'."
            )
        related = self.kinship is not None
        if related and self.random not in ("subject", "auto"):
            raise InputError("There is one random effect. Set either kinship or random.")
        if (related or self._uses_similarity(data)) and data.n_samples > _MOST_IN_KERNEL:
            raise InputError(
                f"A similarity or kinship is used for at most {_MOST_IN_KERNEL:,} samples. Use "
                "'pairwise-linear', and adjust for what they share."
            )
        if self.random not in ("subject", "auto") and data.subjects is not None:
            note(f"There is one random effect, so {self.random!r} took the place of the subjects.")

    def _uses_similarity(self, data: Data) -> bool:
        return self.random == "similarity" or (self.random == "auto" and data.subjects is None)

    def _parts(self, sides: Sides) -> Iterator[_Part]:
        """Yield sets of responses with their random effect."""
        data, every = sides.data, np.arange(len(sides.responses))
        if self.kinship is not None:
            if data.subjects is not None and Subjects.of(data.subjects):
                _refuse_traits_of_subjects(sides, Grouping(data.subjects))
            yield _Part(every, sides, Kernel(kinship_of_samples(data, self._people)))
            return
        if not self._uses_similarity(data):
            labels = data.metadata.get(self.random)
            yield _Part(every, sides, None if labels is None else Grouping(pd.factorize(labels)[0]))
            return
        # A confounder must move predictors. What only the responses share may be an effect.
        note("The random effect follows the samples' similarity over the predictors.")
        left = residuals(replace(data, subjects=None), sides.x).values
        weights = (1 / standardised(left, sides.x)[1]) ** 2 / len(sides.predictors)
        whole = (left * weights) @ left.T
        # A response must be no part of its own similarity, which would explain it exactly.
        n_parts = _KERNEL_PARTS if np.isin(sides.responses, sides.predictors).any() else 1
        for part in np.array_split(every, min(n_parts, len(every))):
            own = np.isin(sides.predictors, sides.responses[part])
            rest = whole - (left[:, own] * weights[own]) @ left[:, own].T
            kernel, width = Kernel(rest), len(own) / data.n_samples
            # One variance for all axes would shrink a strong confounder's too little.
            least = max(2 * (1 + np.sqrt(width)) ** 2, _FEWEST_MOVED)
            some = _given(sides.only(part), kernel.vectors[:, kernel.eigenvalues * width > least])
            yield _Part(part, some, kernel, weights * ~own)

    @override
    def tests(self, sides: Sides) -> Matrix:
        x, p = sides.x, len(sides.predictors)
        if self.interaction:
            other = sides.data.formulas[self.interaction].values
            sides = _given(sides, other)
            x = np.hstack([x, (x - x.mean(axis=0)) * (other - other.mean())])
        corr, scores, slope, error = np.zeros((4, *sides.allowed.shape))
        for part, some, random, weights in self._parts(sides):
            for batch in some.batches(exact=True, random=random, x=x):
                n, columns = len(batch.x), part[batch.columns]
                tested, unit, left = batch.x, batch.x_unit, np.ones(1)
                if self.interaction:
                    main, product = batch.x[:, :p], batch.x[:, p:]
                    tested, unit = standardised(
                        product - main * (main * product).mean(axis=0), product
                    )
                    unit, batch = unit * batch.x_unit[p:], batch._replace(dof=batch.dof - 1)
                    left = np.sqrt(np.maximum(1 - (main.T @ batch.y / n) ** 2, 1e-12))
                r = np.clip(tested.T @ batch.y / n / left, -1, 1)
                spread = np.sqrt(np.maximum(1 - r * r, 1e-24) / (batch.dof - 1))
                scale = left * np.outer(1 / unit, np.nan_to_num(batch.y_unit, posinf=0))
                slope[:, columns], statistic = r * scale, r / spread
                if weights is not None and not self.interaction:
                    # Taking the tested predictor out of the similarity changes only its error.
                    inside = batch.ratio * weights * n * np.nan_to_num(unit, posinf=0) ** 2
                    kept = np.sqrt(np.maximum(1 - inside, 1e-12))[:, None]
                    spread, statistic = spread * kept, statistic / kept
                    r = statistic / np.sqrt(statistic**2 + batch.dof - 1)
                corr[:, columns], error[:, columns] = r, spread * scale
                if self.test == "robust":
                    scores[:, columns] = robust_scores(some, batch, r, tested)
                else:
                    scores[:, columns] = self._t_scores(statistic, batch.dof - 1)
        if self.test == "robust" and not self.interaction:
            beyond_closure(sides, scores)
        return np.array([corr, scores, slope, error])

    def _t_scores(self, statistic: Matrix, dof: int) -> Matrix:
        """Convert exactly where the pair could be an edge, and by Wallace's formula elsewhere."""
        scores = np.copysign(np.sqrt(dof * np.log1p(statistic**2 / dof)), statistic)
        scores *= (8 * dof + 1) / (8 * dof + 3)
        large = np.abs(statistic) >= -special.ndtri(self.fdr / 2)
        scores[large] = t_scores(statistic[large], dof)
        return scores


def _refuse_traits_of_subjects(sides: Sides, subjects: Grouping) -> None:
    if (lasting := constant_within(sides.y, subjects)).any():
        raise InputError(
            f"These responses never vary within a subject: "
            f"{listing(sides.names(sides.responses[lasting]))}. To test them under a kinship, give "
            "one sample for each subject."
        )


def _given(sides: Sides, more: Matrix) -> Sides:
    """Return the sides with further covariates."""
    covariates = np.hstack([sides.data.covariates, more])
    return replace(sides, data=replace(sides.data, covariates=covariates))


preset(
    "pairwise-linear",
    PairwiseLinear(),
    "A linear model for each predictor and response, at a false discovery rate of 5%.",
)
preset(
    "pairwise-mixed",
    PairwiseLinear(random="auto"),
    "A mixed model for each pair, allowing for subjects or else for hidden confounders.",
    "After Kang et al. (2010), Nat Genet 42:348; Furlotte et al. (2011), Bioinformatics 27:i288.",
)
