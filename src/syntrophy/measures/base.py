"""What every measure promises."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.graph import EdgeKind
from syntrophy.core.method import Context
from syntrophy.core.settings import Settings
from syntrophy.prepare.adjust import residuals


class Measure(Settings):
    """Gives every pair of features a number."""

    kind: ClassVar[EdgeKind] = "association"
    is_correlation: ClassVar[bool] = False
    """Whether the matrix is positive semidefinite with a unit diagonal, as graph rules need."""
    has_fisher_z: ClassVar[bool] = False
    """Whether atanh of the measure has variance 1 / (n - 3) on normal data."""
    max_nodes: ClassVar[int] = 50_000

    @abstractmethod
    def matrix(self, data: Data, context: Context) -> Matrix:
        """Return the symmetric matrix of all pairs, adjusted for the data's covariates."""

    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector | None:
        """Return the measure's own test of each pair, in ``np.triu_indices`` order, if it has one.

        NaN marks a pair that was not tested.
        """
        return None

    def cost(self, job: Job) -> Cost:
        """Estimate what ``matrix`` takes, beside the data and the matrix itself."""
        return Cost(job.bytes_of(2, 3))

    def cost_of_tests(self, job: Job) -> Cost:
        """Estimate what ``p_values`` takes beyond that."""
        return Cost(job.bytes_of(3, 1.2), job.seconds_of(0, 130, 100))

    def check(self, data: Data) -> None:
        """Raise InputError, naming a method that would work, if this one cannot take the data."""


def is_adjusted(data: Data) -> bool:
    """Whether ``residuals`` does more to these data than centre them."""
    return data.subjects is not None or bool(data.size_factors.size or data.covariates.size)


def adjusted_values(data: Data) -> Matrix:
    """Return the residuals if there is anything to adjust for, else the values. Gaps stay."""
    if not is_adjusted(data):
        return data.values
    return np.where(np.isnan(data.values), np.nan, residuals(data).values)


def upper_pairs(of_band: Callable[[slice, slice], Matrix], n_nodes: int, workers: int) -> Vector:
    """Return all pairs in ``np.triu_indices`` order, from the values of some rows and columns."""
    pairs = np.empty(n_nodes * (n_nodes - 1) // 2)

    def fill(first: int, stop: int) -> None:
        band = of_band(slice(first, stop), slice(first, n_nodes))
        upper = band[~np.tri(len(band), band.shape[1], dtype=np.bool_)]
        start = first * n_nodes - first * (first + 1) // 2
        pairs[start : start + len(upper)] = upper

    by_bands(fill, n_nodes, workers)
    return pairs


def above_diagonal(n_nodes: int) -> Mask:
    """Return the mask that takes a matrix's pairs in ``np.triu_indices`` order, but faster."""
    return ~np.tri(n_nodes, dtype=bool)
