"""Proportionality of log-ratios."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._resample.bands import by_bands, gram
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure
from syntrophy.prepare.adjust import residuals
from syntrophy.prepare.pipeline import PreparedBlock
from syntrophy.prepare.transforms import Clr


class Rho(Measure):
    """Measure proportionality: twice the covariance over the sum of the variances."""

    citation = "Erb and Notredame (2016), Theory Biosci 135:21."

    @override
    def check(self, data: Data) -> None:
        closed = (b for b in data.blocks if isinstance(b, PreparedBlock) and b.compositional)
        if not all(isinstance(block.transform, Clr) for block in closed):
            raise InputError(
                "Proportionality is defined on centred log-ratios. Use the method 'rho', or set "
                "transform=clr."
            )

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(2), job.seconds_of(1, 10, 20))

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        rho = gram(residuals(data).values.T, context.workers)
        half = np.maximum(np.diag(rho) / 2, 1e-20)

        def scale(first: int, stop: int) -> None:
            rho[first:stop] /= half + half[first:stop, None]

        by_bands(scale, len(rho), context.workers)
        np.fill_diagonal(rho, 1.0)
        return rho
