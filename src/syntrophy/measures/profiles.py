"""Dissimilarities between the profiles of taxa over the samples."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure, above_diagonal
from syntrophy.measures.demands import require_amounts, require_no_design, varying
from syntrophy.measures.dissimilarity import BrayCurtis, Jeffrey, closed
from syntrophy.measures.nulls.shuffling import shuffling_cost, standardised_p_values


def jeffreys_pairs(values: Matrix) -> Vector:
    """Return the symmetrised Kullback-Leibler divergences between the columns' profiles."""
    profiles = closed(values.T) + 0.01 / len(values)  # a zero is 1% of the mean
    return Jeffrey().between(profiles)[above_diagonal(len(profiles))]


class TaxonBrayCurtis(Measure):
    """Measure how differently two taxa are spread over the samples, by Bray-Curtis.

    Parameters
    ----------
    scaled
        Scale each taxon to a sum of 1 first. Otherwise their difference in abundance dominates.
    permutations
        Shuffles behind the p-values, pooled over all pairs. The test is for closeness only.
    """

    tag: ClassVar[str] = "taxon-bray-curtis"
    citation = BrayCurtis.citation
    kind = "dissimilarity"
    max_nodes = 20_000

    scaled: bool = True
    permutations: int = Field(default=100, ge=12)

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(2, 3), job.seconds_of(3, 5, 25))

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        return shuffling_cost(self.cost(job), self.permutations, job)

    @override
    def check(self, data: Data) -> None:
        require_amounts(data, "Bray-Curtis between taxa")
        require_no_design(data, "Bray-Curtis between taxa")

    def pairs(self, values: Matrix) -> Vector:
        """Return the dissimilarities of the columns, in ``np.triu_indices`` order."""
        profiles = np.array(closed(values.T) if self.scaled else values.T, order="C")
        profiles[~profiles.any(axis=1)] = np.nan
        return np.nan_to_num(BrayCurtis().between(profiles)[above_diagonal(len(profiles))], nan=1)

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        upper, kept = np.zeros((data.n_features, data.n_features)), varying(data)
        pairs = above_diagonal(len(upper))
        upper[pairs] = np.where(np.outer(kept, kept)[pairs], self.pairs(data.values), 1)
        return upper + upper.T

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        observed = -matrix[above_diagonal(len(matrix))]
        return standardised_p_values(
            observed, lambda values, _: -self.pairs(values), data, self.permutations, context
        )
