"""Kernel PCA, fusion and CCA: the linear methods, in coordinates that reproduce each kernel."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.low_rank.axes import (
    coordinates,
    leading_eigenvectors,
    on_samples,
    side_by_side,
)
from syntrophy._solvers.pairs.dependence import projected_off
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.method import Context, preset
from syntrophy.core.settings import Settings
from syntrophy.factors.base import (
    MOST_DECOMPOSED,
    MOST_SAMPLES,
    Found,
    correlations_with,
    factor_columns,
)
from syntrophy.factors.linking import RIDGES, Linking, linked, ridge_recipe
from syntrophy.factors.noise import noise_edge
from syntrophy.factors.preparation import Tables, least_squares
from syntrophy.factors.principal import PCA, Validated
from syntrophy.factors.stepwise import Stepper
from syntrophy.prepare.adjust import centred_basis, unit_columns


class Kernel(Settings):
    """Measure how alike two samples are by a kernel of their standardised values.

    Parameters
    ----------
    shape
        "gaussian" is exp(-d²/width), "quadratic" is (1 + 2xy/width)², "linear" is 2xy/width.
    width
        As a multiple of the mean squared distance d² between samples.
    """

    shape: Literal["gaussian", "quadratic", "linear"] = "gaussian"
    width: PositiveFloat = 1.0

    def between(self, samples: Matrix, training: Matrix) -> Matrix:
        """Return the kernel of some samples with the centred training samples."""
        squares = np.einsum("ij,ij->i", training, training)
        width = self.width * 2 * squares.sum() / (len(training) - 1)
        products = samples @ training.T * (2 / width)
        if self.shape != "gaussian":
            return products if self.shape == "linear" else (1 + products) ** 2
        own = squares if samples is training else np.einsum("ij,ij->i", samples, samples)
        products -= (own / width)[:, None] + squares / width
        return np.exp(products, out=products)

    def among_noise(self, table: Matrix) -> tuple[float, float]:
        """Return a and b, such that the kernel of unrelated features is near a·xy + b·I.

        See El Karoui (2010).
        """
        slope, own = (len(table) - 1) / (self.width * np.vdot(table, table)), 1 / self.width
        if self.shape == "gaussian":
            return slope * np.exp(-own), 1 - np.exp(-own) * (1 + own)
        return (slope, 0.0) if self.shape == "linear" else (2 * slope, own**2)


class Kernels(NamedTuple):
    """Each table's kernel, and the same without mean, depth and covariates and of variance 1."""

    raw: list[Matrix]
    centred: list[Matrix]
    scales: Vector

    @classmethod
    def of(cls, tables: Tables, kernel: Kernel) -> "Kernels":
        """Compute the kernels of standardised tables."""
        n = tables.n_samples
        basis = np.column_stack([np.full(n, n**-0.5), centred_basis(tables.regressors)])
        raw = [kernel.between(table, table) for table in tables.values]
        centred = [projected_off(own, basis) for own in raw]
        scales = np.array([(n - 1) / np.trace(own) for own in centred])
        return cls(raw, [own * scale for own, scale in zip(centred, scales, strict=True)], scales)


class KernelMethod(Validated):
    """A method that sees samples only through their kernels.

    Its loadings are the features' correlations with the scores.
    """

    max_samples: ClassVar[int | None] = MOST_SAMPLES
    sample_matrices: ClassVar[float] = 6

    kernel: Kernel = Kernel()

    def with_duals(self, found: Found, duals: Matrix, kernels: Kernels, tables: Tables) -> Found:
        """Add what places new samples: for each table, a weight for each training sample."""
        loadings = correlations_with(tables, [found.scores] * len(tables.values))
        turned = replace(found, loadings=loadings, projection=None).oriented()
        duals = duals * np.sign((turned.scores * found.scores).sum(axis=0))
        duals = duals * kernels.scales[:, None, None]
        offset = sum(raw @ own for raw, own in zip(kernels.raw, duals, strict=True)) - turned.scores
        slopes = least_squares(tables.regressors) @ offset
        intercept = (offset - tables.regressors @ slopes).mean(axis=0)
        stored = {"dual": np.vstack(list(duals)), "offsets": np.vstack([intercept, slopes])}
        details = {name: factor_columns(matrix) for name, matrix in stored.items()}
        return replace(turned, details={**found.details, **details})

    @override
    def place(self, values: Matrix, stored: Mapping[str, Matrix]) -> Matrix:
        table = stored["table"]
        scores = -stored["offsets"][0] - stored["regressors"] @ stored["offsets"][1:]
        for b, dual in enumerate(np.split(stored["dual"], int(table.max()) + 1)):
            own = table == b
            scores += self.kernel.between(values[:, own], stored["training"][:, own]) @ dual
        return scores


class KernelPCA(KernelMethod):
    """Find the principal components of a weighted sum of the tables' kernels.

    Parameters
    ----------
    table_weights
        "equal", or by table name, or "consensus", which favours the tables that agree most with
        the others (Lavit et al. 1994).
    """

    table_weights: Literal["equal", "consensus"] | dict[str, PositiveFloat] = "equal"

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        kernels = Kernels.of(tables, self.kernel)
        shares = self._shares(kernels, tables.names)
        slopes, ridges = np.array([self.kernel.among_noise(table) for table in tables.values]).T
        weights = shares * kernels.scales
        first, *others = slopes * weights
        linear = [t * np.sqrt(a / first) for t, a in zip(tables.values[1:], others, strict=True)]
        edge = noise_edge(side_by_side([tables.values[0], *linear]), tables)
        edge = np.sqrt(first * edge**2 + ridges @ weights)
        spaces = [coordinates(own * s) for own, s in zip(kernels.centred, shares, strict=True)]
        plain = PCA(**{name: getattr(self, name) for name in _SHARED_SETTINGS})
        found = plain.components_of(tables.holding(spaces), edge, context)
        dual = found.scores / (found.scores**2).sum(axis=0)
        found = replace(
            found, details={"kernel_weights": {"table": tables.names, "weight": shares}}
        )
        return self.with_duals(found, shares[:, None, None] * dual, kernels, tables)

    def _shares(self, kernels: Kernels, names: list[str]) -> Vector:
        shares = np.ones(len(names))
        if isinstance(self.table_weights, dict):
            for name in self.table_weights.keys() - names:
                raise unknown("table", name, names, "the study")
            if absent := [name for name in names if name not in self.table_weights]:
                raise InputError(f"Give every table a weight: {absent[0]!r} has none.")
            shares = np.array([self.table_weights[name] for name in names])
        elif self.table_weights == "consensus":
            flat = unit_columns(np.column_stack([own.ravel() for own in kernels.centred]))
            shares = np.abs(leading_eigenvectors(flat.T @ flat, 1)[1][:, 0])
        return shares / shares.sum()


_SHARED_SETTINGS = ("components", "max_components", "folds", "permutations")


class KernelCCA(KernelMethod, Linking):
    """Find smooth functions of each table that correlate most, whether or not they are linear.

    Parameters
    ----------
    ridge
        Added to the variance along each of a kernel's axes, which sum to 1. By default it is tuned.
    """

    max_samples: ClassVar[int | None] = MOST_DECOMPOSED
    sample_matrices: ClassVar[float] = 40

    ridge: PositiveFloat | None = None

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        kernels, n = Kernels.of(tables, self.kernel), tables.n_samples
        spaces = tables.holding([coordinates(own) for own in kernels.centred])
        ridges = RIDGES / (n - 1) if self.ridge is None else np.array([self.ridge])
        levels = np.outer(ridges, np.ones(len(tables.values)))
        recipe = ridge_recipe(levels, n)
        found = linked(Stepper(spaces, recipe, self, context).run(), spaces)
        assert found.projection is not None
        duals = np.array(list(map(on_samples, spaces.values, spaces.split(found.projection))))
        return self.with_duals(found, duals, kernels, tables)


preset(
    "kernel-pca",
    KernelPCA(),
    "Principal components that may curve, through a kernel.",
    "Schölkopf, Smola and Müller (1998), Neural Comput 10:1299.",
)
preset(
    "kernel-fusion",
    KernelPCA(table_weights="consensus"),
    "Factors of several tables' kernels, each weighted by its agreement with the others.",
    "Mariette and Villa-Vialaneix (2018), Bioinformatics 34:1009.",
)
preset(
    "kernel-cca",
    KernelCCA(),
    "Canonical correlations that need not be linear.",
    "Hardoon, Szedmak and Shawe-Taylor (2004), Neural Comput 16:2639.",
)
