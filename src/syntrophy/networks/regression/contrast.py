"""Regression on log-ratios: coefficients of a composition's logarithms that add up to zero."""

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.regression.contrasts import approximate_inverse, constrained_lasso
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.graphical.tuning import Penalty
from syntrophy.networks.regression.base import Regression
from syntrophy.networks.regression.evidence import q_values, robust_scores, t_scores, tested_network
from syntrophy.networks.regression.sides import Sides
from syntrophy.prepare import Clr, Transform
from syntrophy.prepare.sizes import WithSize

_MOST_PREDICTORS = 3_000
_RANKS = ("genus", "family", "order", "class", "phylum")


class LogContrast(Regression):
    """Regress each response on log abundances, with a lasso whose coefficients add up to zero.

    Coefficients are de-biased, which gives each an interval and a test. The estimate has both
    sides at unit variance; ``coefficient`` and its 95% limits are per unit of log abundance.

    Parameters
    ----------
    within
        A taxonomic rank, within each of whose taxa the coefficients add up to zero. "auto" is the
        lowest at which nine features in ten have a relative. By default, within each table.
    penalty
        By default, each response's follows its residual spread (the scaled lasso).
    fdr
        The false discovery rate, within each pair of tables.
    """

    needs_two_sides = True
    citation = (
        "Lin et al. (2014), Biometrika 101:785, with intervals after Shi, Zhang and Li (2016), "
        "Ann Appl Stat 10:1019."
    )

    transform: Transform = WithSize(transform=Clr())
    within: str | None = None
    penalty: Penalty | None = None
    fdr: float = Field(default=0.05, gt=0, le=1)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        predicts, ranks = self.roles(data)[0], data.features.columns[2:].str.lower()
        if not any(data.blocks[k].holds_abundances for k in data.table_of[predicts]):
            raise InputError(
                "A log-contrast needs abundances as predictors. Name their table in the setting "
                "predictors, or use 'lasso'."
            )
        if predicts.sum() > _MOST_PREDICTORS:
            raise InputError(
                f"A log-contrast takes at most {_MOST_PREDICTORS:,} predictors, not "
                f"{predicts.sum():,}. Keep fewer with filter.top, or use 'lasso'."
            )
        if self.within == "auto" and not ranks.isin(_RANKS).any():
            raise InputError("Subcompositions need a taxonomy. Give one, or use 'log-contrast'.")
        if self.within not in (None, "auto") and str(self.within).lower() not in ranks:
            raise unknown("rank", str(self.within), ranks, "the taxonomy")

    def _constraints(self, sides: Sides) -> Matrix:
        """Return one 0/1 column for each set of predictors whose coefficients add up to zero."""
        data, table = sides.data, sides.data.table_of[sides.predictors]
        closed = np.array([block.holds_abundances for block in data.blocks])[table]
        features = data.features.rename(columns=str.lower).take(sides.predictors)
        ranks = (
            [rank for rank in _RANKS if rank in features]
            if self.within == "auto"
            else [self.within]
        )
        for rank in ranks:
            labels = (
                table * 0 if rank is None else pd.factorize(features[rank.lower()].fillna(""))[0]
            )
            _, codes, sizes = np.unique(
                labels * len(data.blocks) + table, return_inverse=True, return_counts=True
            )
            if (alone := closed & (sizes[codes] == 1)).sum() <= 0.1 * closed.sum():
                break
        if rank is not None:
            note(
                f"Coefficients add up to zero within each {rank}, which leaves none to the "
                f"{counted(int(alone.sum()), 'feature')} with no relative."
            )
        return 1.0 * (codes[:, None] == np.unique(codes[closed]))

    @override
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        sums = self._constraints(sides)
        estimate, scores, slope, margin = np.zeros((4, *sides.allowed.shape))
        # Log-ratios within each set, so that the fit cannot depend on the sets' own totals.
        x = sides.x - sides.x @ sums @ (sums / sums.sum(axis=0)).T
        inverses: dict[float, Matrix] = {}
        for batch in sides.batches(x=x):
            unit = np.nan_to_num(batch.x_unit, posinf=1)
            constraints = sums / unit[:, None]
            if batch.ratio not in inverses:
                inverses[batch.ratio] = approximate_inverse(batch.x, constraints)
            fit = constrained_lasso(
                batch.x, batch.y, constraints, inverses[batch.ratio], batch.dof, self.penalty
            )
            if not fit.converged:
                note("Some log-contrast fits did not converge. Raise the penalty.")
            statistic = fit.debiased / np.where(fit.std_error > 0, fit.std_error, np.inf)
            classic = t_scores(statistic, fit.dof)
            robust = robust_scores(sides, batch, statistic / np.sqrt(statistic**2 + batch.dof - 1))
            scores[:, batch.columns] = np.where(np.abs(robust) < np.abs(classic), robust, classic)
            scale = np.outer(1 / unit, np.nan_to_num(batch.y_unit, posinf=0))
            estimate[:, batch.columns], slope[:, batch.columns] = fit.debiased, fit.debiased * scale
            margin[:, batch.columns] = fit.std_error * scale * special.stdtrit(fit.dof, 0.975)
        q = q_values(sides, scores, self.fdr)
        limits = {"coefficient_low": slope - margin, "coefficient_high": slope + margin}
        return tested_network(
            sides, estimate, scores, q, q <= self.fdr, coefficient=slope, **limits
        )


preset(
    "log-contrast",
    LogContrast(),
    "Each response's taxa, by a lasso on log-ratios, with intervals and tests.",
)
preset(
    "subcomposition",
    LogContrast(within="auto"),
    "As log-contrast, on the log-ratios among related taxa only.",
)
