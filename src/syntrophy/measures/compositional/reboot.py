"""CCREPE and CoNet: scores of proportions, tested against what closure alone would give."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import counted, listing
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.measures.base import Measure, above_diagonal
from syntrophy.measures.compositional.composition import Compositional
from syntrophy.measures.correlation import Pearson, Spearman, cosines
from syntrophy.measures.demands import require_amounts, require_no_design, varying, without_size
from syntrophy.measures.dissimilarity import closed
from syntrophy.measures.information import MutualInformation
from syntrophy.measures.nulls.shuffling import reboot
from syntrophy.measures.nulls.tails import two_sided
from syntrophy.measures.profiles import TaxonBrayCurtis, jeffreys_pairs


class Renormalised(Compositional):
    """Compares bootstrap samples with shuffles that are closed to proportions again."""

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        require_amounts(data, f"The measure {self.tag!r}")
        require_no_design(data, f"The measure {self.tag!r}")


def _testable(data: Data) -> Mask:
    """Return the pairs of taxa that hardly any bootstrap sample would miss altogether."""
    n = data.n_samples
    kept = varying(data) & (n - data.occurrences <= n * 1e-4 ** (1 / n))
    if not kept.all():
        note(
            f"Did not test {counted(int((~kept).sum()), 'taxon', 'taxa')} too rare to resample: "
            f"{listing(data.features['feature'][~kept])}."
        )
    return np.outer(kept, kept)[above_diagonal(len(kept))]


class Ccrepe(Renormalised):
    """Correlate proportions, and test them by CCREPE's shuffles and bootstrap.

    Parameters
    ----------
    score
        The association of two taxa's proportions.
    resamples
        The number of bootstrap samples, and of shuffles.
    """

    citation = "Faust et al. (2012), PLoS Comput Biol 8:e1002606."
    max_nodes = 10_000

    score: Measure = Pearson()
    resamples: int = Field(default=1_000, ge=10)

    @override
    def cost(self, job: Job) -> Cost:
        return self.score.cost(job)

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        each = job.seconds_of(1, 9, 12)
        if type(self.score) is not Pearson:
            each += self.score.cost(job).seconds or 0
        return Cost(job.bytes_of(3 * job.workers, 3 + 3 * job.workers), 2 * self.resamples * each)

    def _score(self, values: Matrix, data: Data, context: Context) -> Matrix:
        return self.score.matrix(without_size(data, closed(values)), context)

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        return self._score(data.values, data, context)

    def z_scores(self, data: Data, context: Context) -> Vector:
        """Return how far each pair's bootstrap scores lie above its shuffled ones."""
        upper = above_diagonal(data.n_features)
        boot, null, spread = reboot(
            lambda values, inner: self._score(values, data, inner)[upper],
            data,
            self.resamples,
            context,
        )
        return np.where(_testable(data), (boot - null) / spread, np.nan)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        z = self.z_scores(data, context)
        # An edge would carry the sign of its score, which is wrong if closure alone gave it.
        return np.where(z * matrix[above_diagonal(len(matrix))] <= 0, 1, two_sided(z))


class Conet(Renormalised):
    """Test pairs by five measures at once, after CoNet; the estimate is Spearman's correlation.

    The measures are Pearson, Spearman, Bray-Curtis, Kullback-Leibler and mutual information.

    Parameters
    ----------
    candidates
        A pair must be among this many highest or lowest of some measure.
    resamples
        The number of bootstrap samples, and of shuffles.
    """

    citation = "After Faust and Raes (2016), F1000Research 5:1519."
    max_nodes = 5_000

    candidates: int = Field(default=1_000, ge=1)
    resamples: int = Field(default=100, ge=10)

    n_signed: ClassVar[int] = 4

    @override
    def cost(self, job: Job) -> Cost:
        return Spearman().cost(job)

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        seconds = 2 * self.resamples * job.seconds_of(20, 95, 90)
        return Cost(job.bytes_of(8 * job.workers, 15 + 9 * job.workers), seconds)

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        return Spearman().matrix(without_size(data, data.values), context)

    def z_scores(self, data: Data, context: Context) -> tuple[Matrix, Matrix]:
        """Return one row for each measure, of its scores and of their distances from the null."""
        upper = above_diagonal(data.n_features)

        def ensemble(values: Matrix, inner: Context) -> Matrix:
            shares = without_size(data, closed(values))
            return np.stack(
                [
                    Pearson().matrix(shares, inner)[upper],
                    Spearman().matrix(shares, inner)[upper],
                    -TaxonBrayCurtis().pairs(shares.values),
                    -jeffreys_pairs(shares.values),
                    MutualInformation().pairs(shares.values, inner),
                ]
            )

        _, null, spread = reboot(ensemble, data, self.resamples, context)
        # Repeated samples inflate mutual information, so the bootstrap gives only the spread.
        observed = ensemble(data.values, context)
        return observed, (observed - null) / spread

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        tested = _testable(data)
        p_values = np.full(len(tested), np.nan)
        if tested.any():
            observed, z = (rows[:, tested] for rows in self.z_scores(data, context))
            ordered, last = np.sort(observed), min(self.candidates, tested.sum()) - 1
            extreme = (observed <= ordered[:, [last]]) | (observed >= ordered[:, [-1 - last]])
            sign = np.sign(matrix[above_diagonal(len(matrix))][tested])
            agreed = (z[: self.n_signed] * sign > 0).all(axis=0)
            log_p = np.log(2) + special.log_ndtr(-np.abs(z))
            log_p[self.n_signed :] = special.log_ndtr(-z[self.n_signed :])
            p_values[tested] = np.where(extreme.any(axis=0) & agreed, brown(log_p), 1)
        return p_values


def brown(log_p: Matrix) -> Vector:
    """Merge each column's dependent tests by Brown (1975), Biometrics 31:987.

    The dependence between the rows is estimated from all columns, and taken as not negative.
    """
    dependence = np.maximum(cosines((log_p - log_p.mean(axis=1, keepdims=True)).T), 0)
    scale = dependence.sum() / len(log_p)
    return special.chdtrc(2 * len(log_p) / scale, -2 * log_p.sum(axis=0) / scale)
