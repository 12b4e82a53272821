"""Methods that return a network. Most are a measure, a graph rule and a way to tune it."""

from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.marginal import Marginal, Threshold
from syntrophy.networks.neighborhood import Neighborhood
from syntrophy.networks.tuning import StARS

__all__ = ["Marginal", "Neighborhood", "NetworkMethod", "StARS", "Threshold"]
