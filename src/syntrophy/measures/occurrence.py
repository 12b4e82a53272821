"""Association of presence and absence, among samples of like depth."""

from typing import ClassVar

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.pairs.exact import exact_p_values
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure, above_diagonal
from syntrophy.measures.correlation import cosines
from syntrophy.measures.demands import require_no_design, require_one_table
from syntrophy.measures.nulls.shuffling import depth_strata


def _stratified(data: Data) -> tuple[Matrix, Matrix, Indices]:
    """Return presence with each stratum's rows together, the counts in each, and their sizes."""
    order, bounds = depth_strata(data)
    present = data.present[order].astype(np.float64)
    return present, np.add.reduceat(present, bounds[:-1]), np.diff(bounds)


class Phi(Measure):
    """Measure co-occurrence by the phi coefficient, within strata of depth.

    The test is Cochran, Mantel and Haenszel's chi-squared with a continuity correction, or the
    exact one where counts are too small for that.
    """

    citation = "Mantel and Haenszel (1959), J Natl Cancer Inst 22:719."
    is_correlation = True
    exact_below: ClassVar[float] = 5.0
    """The variance of the number of shared samples below which the test is exact."""

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(3), job.seconds_of(1, 8, 8))

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        return Cost(job.bytes_of(2, 4), job.seconds_of(12, 10, 600))

    @override
    def check(self, data: Data) -> None:
        if [block.scale for block in data.blocks] != ["binary"]:
            require_one_table(data, f"The measure {self.tag!r}")
        require_no_design(data, f"The measure {self.tag!r}")

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        present, counts, sizes = _stratified(data)
        return cosines(present - (counts / sizes[:, None]).repeat(sizes, axis=0))

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        present, counts, sizes = _stratified(data)
        upper, size = above_diagonal(data.n_features), sizes[:, None]
        together = (present.T @ present)[upper]
        excess = np.abs(together - (counts.T @ (counts / size))[upper])
        spread = counts * (size - counts) / size
        variance = (spread.T @ (spread / np.maximum(size - 1, 1)))[upper]
        variance[variance == 0] = np.nan  # the margins leave nothing to test
        p_values = special.chdtrc(1, np.maximum(excess - 0.5, 0) ** 2 / variance)
        exact = variance < self.exact_below
        source, target = (ends[exact] for ends in np.nonzero(upper))
        p_values[exact] = exact_p_values(
            np.ascontiguousarray(counts.T, np.int64),
            sizes,
            source,
            target,
            together[exact].astype(np.int64),
            special.gammaln(np.arange(data.n_samples + 1) + 1),
        )
        return p_values


class Fisher(Phi):
    """Test co-occurrence by Fisher's exact test, within strata of depth; the estimate is phi."""

    citation = "Birch (1964), J R Stat Soc B 26:313."
    exact_below = np.inf

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        # Each stratum widens the law of the number shared, which grows with the samples too.
        each = 400 + 3 * job.samples + 0.012 * job.prevalence * job.samples**2
        return Cost(job.bytes_of(2, 4), job.seconds_of(1, 10, each))
