"""Measures of association between all pairs of features."""

from syntrophy.measures.base import Measure
from syntrophy.measures.correlation import Pearson

__all__ = ["Measure", "Pearson"]
