"""From a study to the arrays that a method sees: filters, zeros, transforms and covariates."""

from syntrophy.prepare.depth_aware import DepthAware
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.imputation import AlrEm, BayesianMultiplicative
from syntrophy.prepare.scaling import Com, Css, Rarefy, Tmm, TotalLoad, UpperQuartile
from syntrophy.prepare.scores import CensoredScores
from syntrophy.prepare.transforms import Clr, Mclr, Proportions, Raw, Transform
from syntrophy.prepare.vst import Vst
from syntrophy.prepare.zeros import Multiplicative, Pseudocount, Zeros

__all__ = [
    "AlrEm",
    "BayesianMultiplicative",
    "CensoredScores",
    "Clr",
    "Com",
    "Css",
    "DepthAware",
    "Filter",
    "Mclr",
    "Multiplicative",
    "Proportions",
    "Pseudocount",
    "Rarefy",
    "Raw",
    "Tmm",
    "TotalLoad",
    "Transform",
    "UpperQuartile",
    "Vst",
    "Zeros",
]
