"""From a study to the arrays that a method sees: filters, zeros, transforms and covariates."""

from syntrophy.prepare.filters import Filter
from syntrophy.prepare.transforms import Clr, Mclr, Proportions, Raw, Transform
from syntrophy.prepare.zeros import Multiplicative, Pseudocount, Zeros

__all__ = [
    "Clr",
    "Filter",
    "Mclr",
    "Multiplicative",
    "Proportions",
    "Pseudocount",
    "Raw",
    "Transform",
    "Zeros",
]
