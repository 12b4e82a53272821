"""From a study to the arrays that a method sees: filters, zeros, transforms and covariates."""

from syntrophy.prepare.filters import Filter
from syntrophy.prepare.transforms import Clr, Raw, Transform

__all__ = ["Clr", "Filter", "Raw", "Transform"]
