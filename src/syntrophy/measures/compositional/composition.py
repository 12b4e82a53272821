"""What the measures that model a whole composition have in common."""

from abc import abstractmethod

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure
from syntrophy.measures.demands import among_all, require_one_table, varying
from syntrophy.prepare.adjust import residuals

MIN_TAXA = 4


class Compositional(Measure):
    """Needs all the taxa of one table to judge any pair of them."""

    @override
    def check(self, data: Data) -> None:
        require_one_table(data, f"The measure {self.tag!r}")
        if data.n_features < MIN_TAXA:
            raise InputError(
                f"The measure {self.tag!r} needs at least {MIN_TAXA} taxa, not {data.n_features}. "
                "Loosen the filter, or use the method 'rho'."
            )


class SparseBasis(Compositional):
    """Explains the covariance of log-ratios by few covariances of the absolute abundances."""

    @abstractmethod
    def basis_covariance(self, ratios: Matrix, context: Context) -> Matrix:
        """Return the sparse covariance behind centred log-ratios, adjusted and centred."""

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if data.values.min() >= 0:
            raise InputError(
                f"The measure {self.tag!r} needs log-ratios. Leave the transform at its default, "
                "or set transform=clr."
            )

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        kept = varying(data)
        logs, dof = residuals(data, data.values[:, kept])
        if kept.sum() < MIN_TAXA or dof < 3:
            return np.eye(data.n_features)
        ratios = np.ascontiguousarray(logs - logs.mean(axis=1, keepdims=True))
        covariance = self.basis_covariance(ratios, context)
        spread = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
        corr = np.clip(covariance / np.outer(spread, spread), -1, 1)
        np.fill_diagonal(corr, 1)
        return among_all(corr, kept)


def sample_covariance(values: Matrix) -> Matrix:
    """Return the covariance of the columns; zero if there is only one row."""
    centred = values - values.mean(axis=0)
    return centred.T @ centred / max(len(values) - 1, 1)
