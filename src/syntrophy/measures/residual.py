"""Rank correlations of what a mixed model leaves of each feature."""

from dataclasses import replace

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.regression.mixed import Grouping, fit_mixed
from syntrophy.core.data import Data
from syntrophy.measures.correlation import Pearson
from syntrophy.prepare.adjust import Residuals, Subjects, residuals
from syntrophy.prepare.ranks import midranks

_MOST_TIED = 0.2


class ResidualSpearman(Pearson):
    """Correlate the ranks of the residuals from covariates and a random intercept per subject.

    The residuals of tied values, such as zeros, differ only by what the model fitted, and their
    ranks would link any two rare features. So a feature with many is ranked before the fit instead.
    """

    citation = "After Lloyd-Price et al. (2019), Nature 569:655."
    has_fisher_z = False
    shrinks_subjects = True

    @override
    def residuals(self, data: Data, scores: Matrix) -> Residuals:
        missing, pooled = np.isnan(scores), replace(data, subjects=None)
        abundances = np.array([block.holds_abundances for block in data.blocks])[data.table_of]
        lowest = np.where(abundances, ~data.present, scores == np.fmin.reduce(scores))
        tied = lowest.sum(axis=0) > np.maximum(_MOST_TIED * (~missing).sum(axis=0), 1)
        scores = scores.copy()
        scores[:, tied & ~abundances] = midranks(scores[:, tied & ~abundances])
        if data.subjects is None or Subjects.of(data.subjects) is None:
            left = np.where(missing, np.nan, residuals(pooled, scores).values)
        else:
            regressors = np.hstack([data.size_factors, data.covariates])
            left = fit_mixed(scores, regressors, Grouping(data.subjects)).residuals
        # Where the model explains everything, only rounding error is left.
        extent = np.fmax.reduce(scores) - np.fmin.reduce(scores)
        left[:, ~((np.fmax.reduce(np.abs(left)) > 1e-4 * extent) & (extent > 0))] = 0
        left[missing] = np.nan
        left[:, ~tied] = midranks(left[:, ~tied])
        return residuals(pooled, left)  # ranks follow the covariates a little again
