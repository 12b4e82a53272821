"""The defaults of the graphical models that have no published preparation to follow."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.closure import open_residuals
from syntrophy.networks.graphical.criteria import Ebic
from syntrophy.networks.graphical.penalised import OnCorrelations
from syntrophy.networks.graphical.tuning import Penalty, Tuning
from syntrophy.prepare import DepthAware, Filter, Transform
from syntrophy.prepare.adjust import unit_columns
from syntrophy.prepare.scores import CensoredScores

# The scores of rarer features are too far from normal for a Gaussian likelihood to judge edges by.
COMMON_FEATURES = Filter(min_samples=5, min_prevalence=0.2)
# The least gamma at which unrelated features seldom get any edge, however many they are.
STRICT_EBIC = Ebic(gamma=1)


class Scored(NetworkMethod):
    """A method on the normal scores of common features, which allow for depth and closure."""

    max_features: ClassVar[int] = 8_000

    filter: Filter = COMMON_FEATURES
    transform: Transform = DepthAware()
    continuous: Transform = CensoredScores()

    @override
    def check(self, data: Data) -> None:
        if data.n_features < 2:
            raise InputError("A network needs two features or more. Loosen the filter.")
        if data.n_features > self.max_features:
            raise InputError(
                f"{self.tag!r} takes at most {self.max_features:,} features, not "
                f"{data.n_features:,}. Keep fewer with filter.top, or use the method 'direct'."
            )
        super().check(data)


class OnScores(Scored, OnCorrelations):
    """A penalised method on normal scores, tuned by EBIC."""

    penalty: Tuning | Penalty = STRICT_EBIC
    refit: bool = True

    @override
    def correlations(self, data: Data, context: Context) -> Matrix:
        if closed_blocks(data):
            values, none = open_residuals(data), np.empty((data.n_samples, 0))
            data = replace(data, values=values, size_factors=none, covariates=none, subjects=None)
        return super().correlations(data, context)


def unit_residuals(data: Data, rng: np.random.Generator | None = None) -> Matrix:
    """Return the adjusted values with variance 1, and zeros for a feature that is absent."""
    return unit_columns(open_residuals(data, rng)) * np.sqrt(data.n_samples)
