"""The defaults of the graphical models that have no published preparation to follow."""

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.criteria import Ebic
from syntrophy.networks.penalised import OnCorrelations
from syntrophy.networks.tuning import Penalty, Tuning
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.adjust import residuals, unit_columns
from syntrophy.prepare.scores import CensoredScores

# The scores of rarer features are too far from normal for a Gaussian likelihood to judge edges by.
COMMON_FEATURES = Filter(min_samples=5, min_prevalence=0.2)
# The least gamma at which unrelated features seldom get any edge, however many they are.
STRICT_EBIC = Ebic(gamma=1)


class Scored(NetworkMethod):
    """A method on the normal scores of common features, which allow for depth."""

    filter: Filter = COMMON_FEATURES
    transform: Transform = CensoredScores()
    continuous: Transform = CensoredScores()


class OnScores(Scored, OnCorrelations):
    """A penalised method on normal scores, tuned by EBIC."""

    penalty: Tuning | Penalty = STRICT_EBIC
    refit: bool = True


def unit_residuals(data: Data) -> Matrix:
    """Return the adjusted values with variance 1, and zeros for a feature that is absent."""
    return unit_columns(residuals(data).values * data.present.any(axis=0)) * np.sqrt(data.n_samples)
