"""Proportionality of log-ratios."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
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
    def matrix(self, data: Data, context: Context) -> Matrix:
        centred = residuals(data).values
        rho = centred.T @ centred
        half = np.maximum(np.diag(rho) / 2, 1e-20)
        rho /= half + half[:, None]
        np.fill_diagonal(rho, 1.0)
        return rho
