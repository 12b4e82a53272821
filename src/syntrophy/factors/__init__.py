"""Methods that sum up one table or several in a few factors."""

from syntrophy.factors.base import FactorMethod
from syntrophy.factors.preparation import LogRatios, RootShares
from syntrophy.factors.principal import PCA

__all__ = ["PCA", "FactorMethod", "LogRatios", "RootShares"]
