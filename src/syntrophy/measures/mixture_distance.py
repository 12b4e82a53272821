"""A distance between samples that knows how little a small count says about a taxon's rate."""

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.pairs.rate_mixture import Profile, RateMixtures
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.measures.base import is_adjusted
from syntrophy.measures.dissimilarity import Dissimilarity, Euclidean


class PoissonGamma(Dissimilarity):
    """Measure distances between the samples' posterior rates under Poisson-Gamma mixtures.

    Parameters
    ----------
    profile
        What is compared for each taxon: the "mass" of each count at the usual depth, its
        "cumulative" sums, or the distribution function of the "rate".
    cut
        A taxon's counts above this quantile of its non-zero ones are only "high".
    resamples
        Resamples over which five nested mixtures are averaged; 0 fits the largest alone.
    """

    citation = "Shestopaloff, Escobar and Xu (2018), Stat Med 37:4036."
    takes = "counts"

    profile: Profile = "mass"
    cut: float = Field(default=0.85, gt=0, le=1)
    resamples: int = Field(default=20, ge=0, le=10_000)

    def fit(self, counts: Matrix, depth: Vector) -> RateMixtures:
        """Learn each taxon's mixture from these samples, which are in rows."""
        # A distance is a function of the data alone, so the resamples are always the same.
        return RateMixtures.fit(counts, depth, np.random.default_rng(0), self.cut, self.resamples)

    def apply(self, mixtures: RateMixtures, counts: Matrix, depth: Vector) -> Matrix:
        """Return coordinates of any samples, between which the distance is Euclidean."""
        return mixtures.coordinates(counts, depth, self.profile)

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(60, 2))  # each taxon has some twenty coordinates

    @override
    def check(self, data: Data) -> None:
        if is_adjusted(data) or not (data.values >= 0).all() or (data.values % 1).any():
            raise InputError(
                f"The measure {self.tag!r} needs whole counts. Set transform=raw and adjust for "
                "nothing, or set measure=bray-curtis."
            )

    @override
    def between(self, profiles: Matrix) -> Matrix:
        depth = profiles.sum(axis=1).clip(1)
        return Euclidean().between(self.apply(self.fit(profiles, depth), profiles, depth))
