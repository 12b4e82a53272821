"""Dissimilarities between profiles: the samples, in a network of samples."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.kernel import kernel
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure, adjusted_values, is_adjusted


class Dissimilarity(Measure):
    """Says how far apart two profiles are.

    Parameters
    ----------
    rescale
        Map the dissimilarities linearly onto 0 to 1.
    """

    kind = "dissimilarity"
    takes: ClassVar[Literal["any", "non-negative", "positive", "counts"]] = "any"
    products: ClassVar[float] = 2
    """The time that it takes, in matrix products of the profiles."""

    rescale: bool = False

    @abstractmethod
    def between(self, profiles: Matrix) -> Matrix:
        """Return the dissimilarities of the rows."""

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(4, 2), job.seconds_of(self.products, 20, 65))

    @override
    def check(self, data: Data) -> None:
        if np.isnan(data.values).any():
            raise InputError(f"The measure {self.tag!r} cannot skip missing values. Use 'pearson'.")
        if self.takes == "any":
            return
        if data.values.min() < 0 or is_adjusted(data):
            raise InputError(
                f"The measure {self.tag!r} needs abundances, which logs, scores and adjusted "
                "values are not. Set transform=proportions and adjust for nothing, or set "
                "measure=euclidean and transform=clr."
            )
        if self.takes == "positive" and not data.values.all():
            raise InputError(
                f"The measure {self.tag!r} cannot take zeros. Set transform=proportions and "
                "transform.zeros=multiplicative, or measure=jensen-shannon."
            )

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        matrix = np.maximum(self.between(np.array(adjusted_values(data).T, order="C")), 0)
        if self.rescale:
            np.fill_diagonal(matrix, matrix.max())
            matrix = (matrix - matrix.min()) / (np.ptp(matrix) or 1)
        np.fill_diagonal(matrix, 0)
        return matrix


def _difference_products(left: Matrix, right: Matrix) -> Matrix:
    """Return (l_a - l_b) . (r_a - r_b) for all pairs of rows a, b."""
    centred = left - left.mean(axis=0)
    products = centred @ (centred if right is left else right - right.mean(axis=0)).T
    products -= np.diag(products).copy()
    return -(products + products.T)


def closed(profiles: Matrix) -> Matrix:
    """Scale each row to a sum of 1. An empty row stays empty."""
    totals = profiles.sum(axis=1, keepdims=True)
    return profiles / np.where(totals > 0, totals, 1)


class Euclidean(Dissimilarity):
    """Measure Euclidean distances."""

    @override
    def between(self, profiles: Matrix) -> Matrix:
        return np.sqrt(np.maximum(_difference_products(profiles, profiles), 0))


class Aitchison(Euclidean):
    """Measure Aitchison distances: Euclidean distances between centred log-ratios."""

    citation = "Aitchison (1992), Math Geol 24:365."
    takes = "positive"

    @override
    def between(self, profiles: Matrix) -> Matrix:
        logs = np.log(profiles)
        return super().between(logs - logs.mean(axis=1, keepdims=True))


class BrayCurtis(Dissimilarity):
    """Measure Bray-Curtis dissimilarities."""

    citation = "Bray and Curtis (1957), Ecol Monogr 27:325."
    takes = "non-negative"
    products = 4

    @override
    def between(self, profiles: Matrix) -> Matrix:
        totals, gaps = profiles.sum(axis=1), np.zeros((len(profiles), len(profiles)))
        _sum_gaps(profiles, gaps)
        return gaps / np.maximum(totals + totals[:, None], 1e-300)


class Jeffrey(Dissimilarity):
    """Measure Jeffrey divergences: the sum of the two Kullback-Leibler divergences."""

    takes = "positive"

    @override
    def between(self, profiles: Matrix) -> Matrix:
        shares = closed(profiles)
        return _difference_products(shares, np.log(shares))


class KullbackLeibler(Jeffrey):
    """Measure the mean of the two Kullback-Leibler divergences."""

    @override
    def between(self, profiles: Matrix) -> Matrix:
        return super().between(profiles) / 2


class JensenShannon(Dissimilarity):
    """Measure Jensen-Shannon divergences, in nats."""

    takes = "non-negative"
    products = 80

    @override
    def between(self, profiles: Matrix) -> Matrix:
        shares = closed(profiles)
        entropy, mixed = special.entr(shares).sum(axis=1), np.zeros((len(shares), len(shares)))
        halves = np.maximum(shares / 2, 1e-300)
        for row, half in enumerate(halves):
            mixture = halves[:row] + half
            mixed[row, :row] = -np.einsum("ij,ij->i", mixture, np.log(mixture))
        return mixed + mixed.T - (entropy + entropy[:, None]) / 2


class CompositionalKl(Dissimilarity):
    """Measure compositional Kullback-Leibler divergences."""

    takes = "positive"

    @override
    def between(self, profiles: Matrix) -> Matrix:
        n_parts = profiles.shape[1]
        logs = np.log(profiles @ (1 / profiles).T / n_parts)
        return n_parts / 2 * (logs + logs.T)


@kernel
def _sum_gaps(profiles: Matrix, gaps: Matrix) -> None:
    for a in range(len(profiles)):
        for b in range(a):
            total = 0.0
            for j in range(profiles.shape[1]):
                total += abs(profiles[a, j] - profiles[b, j])
            gaps[a, b] = gaps[b, a] = total
