"""Rank correlations of what a mixed model leaves of each feature."""

from dataclasses import replace

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.mixed import Grouping, fit_mixed
from syntrophy.core.data import Data
from syntrophy.measures.correlation import Pearson
from syntrophy.prepare.adjust import Residuals, Subjects, residuals
from syntrophy.prepare.ranks import midranks


class ResidualSpearman(Pearson):
    """Correlate the ranks of the residuals from covariates and a random intercept per subject."""

    citation = "Lloyd-Price et al. (2019), Nature 569:655."
    has_fisher_z = False
    shrinks_subjects = True

    @override
    def residuals(self, data: Data, scores: Matrix) -> Residuals:
        pooled = replace(data, subjects=None)
        if data.subjects is None or Subjects.of(data.subjects) is None:
            left = np.where(np.isnan(scores), np.nan, residuals(pooled, scores).values)
        else:
            regressors = np.hstack([data.size_factors, data.covariates])
            left = fit_mixed(scores, regressors, Grouping(data.subjects)).residuals
        # Ranks would make a signal of rounding error, where the model explains everything.
        extent = np.fmax.reduce(scores) - np.fmin.reduce(scores)
        left = np.round(left / np.where(extent > 0, extent, np.inf), 10)
        left[:, ~(np.fmax.reduce(np.abs(left)) > 1e-4)] = 0
        # Tied values, such as zeros, come out ranked by their covariates: so adjust once more.
        return residuals(pooled, midranks(np.where(np.isnan(scores), np.nan, left)))
