"""Measures of association between all pairs of features."""

from syntrophy.measures.base import Measure
from syntrophy.measures.correlation import Bicor, Kendall, Pearson, Spearman
from syntrophy.measures.dissimilarity import (
    Aitchison,
    BrayCurtis,
    CompositionalKl,
    Euclidean,
    Jeffrey,
    JensenShannon,
    KullbackLeibler,
)
from syntrophy.measures.function import DistanceFunction, Function
from syntrophy.measures.proportionality import Rho

__all__ = [
    "Aitchison",
    "Bicor",
    "BrayCurtis",
    "CompositionalKl",
    "DistanceFunction",
    "Euclidean",
    "Function",
    "Jeffrey",
    "JensenShannon",
    "Kendall",
    "KullbackLeibler",
    "Measure",
    "Pearson",
    "Rho",
    "Spearman",
]
