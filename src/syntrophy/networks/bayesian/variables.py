"""The nodes of a Bayesian network: adjusted, free of closure, and with a null for each pair."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Literal, Self

import numpy as np
from scipy import sparse, special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing
from syntrophy.measures.adjusted import bias_loadings, closed_blocks
from syntrophy.measures.nulls.dependence import gap_profiles, serial_profiles
from syntrophy.measures.nulls.tails import NullShape, two_sided
from syntrophy.networks.bayesian.leaks import leaks
from syntrophy.networks.direct.structure import Structure, closure_loadings, neighbour_penalty
from syntrophy.prepare.adjust import Subjects, residuals, unit_columns

Model = Literal["gaussian", "discrete", "mixed"]
MOST_LEVELS = 5
"""A measured feature with no more values than this is a category, unless the model is Gaussian."""
_FALSE_SHARE = 0.05
_BAND = 256
_SAMPLES_PER_BEND = 10


@dataclass(frozen=True, eq=False)
class Variables:
    """Rows of length 1, or of zeros for what does not vary, and their correlations.

    ``null`` is None where normal theory is to be taken at its word. ``leaks`` is how much
    more correlation each pair needs, because it has neighbours that were measured with noise.
    """

    rows: Matrix
    corr: Matrix
    dof: int
    null: NullShape | None
    table_of: Indices
    leaks: sparse.csr_array | None = None

    @classmethod
    def of(cls, data: Data, robust: bool, workers: int = 1, left: Matrix | None = None) -> Self:
        """Remove closure from the residuals, or from what another regression has ``left``."""
        adjusted, dof = residuals(data)
        adjusted = adjusted if left is None else left
        adjusted[:, data.absent] = 0
        dof, spread = max(dof, 3), np.nan_to_num(data.values).std(axis=0)
        spread[np.abs(adjusted).max(axis=0) <= 1e-9] = np.inf
        if not len(closure := closure_loadings(closed_blocks(data), spread)):
            return cls._of_residuals(adjusted, dof, data, robust)
        structure = Structure(adjusted, closure, dof, workers)
        structure.settle(neighbour_penalty(data.n_features, dof))
        nodes = cls._of_residuals(structure.scores().T, dof, data, robust, structure.corr)
        return replace(nodes, leaks=leaks(structure, data, dof, workers)) if robust else nodes

    @classmethod
    def _of_residuals(
        cls, errors: Matrix, dof: int, data: Data, robust: bool, corr: Matrix | None = None
    ) -> Self:
        rows = np.ascontiguousarray(unit_columns(errors).T)
        corr = rows @ rows.T if corr is None else corr
        np.fill_diagonal(corr, 1.0)
        null = None
        if robust:
            trends = np.hstack([data.size_factors, data.covariates])
            null = NullShape.of(errors, trends, data.subjects).widened(
                serial_profiles(errors, data),
                gap_profiles(data),
                bias_loadings(data, data.values) * np.sqrt(dof),
            )
        return cls(rows, corr, dof, null, data.table_of)

    @cached_property
    def varies(self) -> Mask:
        """Which nodes can have an edge."""
        return np.asarray(self.rows.any(axis=1))

    def only(self, kept: Mask) -> Self:
        """Return the same nodes, of which only these still vary."""
        corr = np.where(kept & kept[:, None], self.corr, np.eye(len(kept)))
        return replace(self, rows=self.rows * kept[:, None], corr=corr)

    @property
    def _normal(self) -> NullShape:
        return NullShape(np.zeros((1, len(self.corr))), np.zeros(len(self.corr)))

    def _bands(self) -> list[slice]:
        return [slice(first, first + _BAND) for first in range(0, len(self.corr), _BAND)]

    def alphas(self, given: float | None = None) -> Matrix:
        """Return the level for each two tables: that given, or else their ``sparse_level``.

        So the many edges within a table do not lower the bar for those between tables.
        """
        n_tables, null = self.table_of[-1] + 1, self.null or self._normal
        if given is not None:
            return np.full((n_tables, n_tables), given)
        found = []
        for band in self._bands():
            scores = np.triu(np.abs(null.scores(self.corr[band], self.dof, band)), band.start + 1)
            a, b = np.nonzero(scores >= -special.ndtri(_FALSE_SHARE / 2))
            found.append([self.table_of[band][a], self.table_of[b], two_sided(scores[a, b])])
        first, second, p_values = np.hstack(found)
        sizes, alphas = (
            np.bincount(self.table_of[self.varies], minlength=n_tables),
            np.empty((n_tables,) * 2),
        )
        for i, j in combinations_with_replacement(range(n_tables), 2):
            n_pairs = sizes[i] * (sizes[i] - 1) // 2 if i == j else sizes[i] * sizes[j]
            own, most = p_values[(first == i) & (second == j)], max(sizes[i], sizes[j], 1)
            alphas[i, j] = alphas[j, i] = sparse_level(own, most, max(n_pairs, 1))
        return alphas

    def critical(self, level: float, n_given: Indices | int = 0) -> Vector:
        """Return the ``critical_deviance`` of a partial correlation given so many nodes."""
        return critical_deviance(level, self.dof - 1 - n_given)

    def inflation(self, alphas: Matrix) -> Matrix:
        """Return the critical deviance of each pair, over the usual one of the least level.

        Rare taxa, depth, subjects and drift in time all lengthen the tail of a correlation.
        """
        inflation = np.ones(self.corr.shape)
        if alphas.min() >= 1:
            return inflation
        critical = critical_deviance(alphas, self.dof - 1)
        for band in self._bands():
            own, longer = critical[self.table_of[band]][:, self.table_of], inflation[band]
            for null in [] if self.null is None else [self.null] * 2:
                needed = np.copysign(np.sqrt(-np.expm1(-own) * longer), self.corr[band])
                usual = self._normal.scores(needed, self.dof, band)
                longer = (usual / null.scores(needed, self.dof, band)) ** 2
            if self.leaks is not None:
                longer = (np.sqrt(longer) + self.leaks[band].toarray() / np.sqrt(own)) ** 2
            inflation[band] = longer * own / critical.max()
        return np.minimum(inflation, inflation.T)  # equal but for rounding

    def codes(self, data: Data, levels: int) -> Indices:
        """Return the categories' own levels, and the other nodes cut at their quantiles."""
        ranks = self.rows.argsort(axis=1).argsort(axis=1)
        codes = ranks * levels // data.n_samples * self.varies[:, None]
        for node in np.flatnonzero(categories(data)):
            codes[node] = np.unique(data.values[:, node], return_inverse=True)[1]
        return codes


def critical_deviance(level: Matrix | float, dof: Indices | int) -> Vector:
    """Return the value of -log(1 - r²) at which the t-test of r reaches this level."""
    left = np.maximum(dof, 1)
    return np.log1p(special.stdtrit(left, level / 2) ** 2 / left)


def sparse_level(p_values: Vector, n_nodes: int, n_pairs: int) -> float:
    """Return the level at which chance links about one pair for every 20 that are evident.

    Those are the pairs significant at a false discovery rate of 5%, but no more than there are
    nodes, since most may be linked through others. With none, this is Bonferroni's level.
    """
    levels = _FALSE_SHARE * np.arange(1, min(n_nodes, n_pairs) + 1) / n_pairs
    passed = np.searchsorted(np.sort(p_values), levels, side="right") > np.arange(len(levels))
    return float(levels[passed].max(initial=levels[0]))


def with_bends(data: Data) -> Data:
    """Add the squares and cubes of graded covariates, if there are samples enough.

    Ranks and zeros bend a covariate's effect, and what a line leaves of it would link features.
    """
    graded = [column for column in data.covariates.T if len(np.unique(column)) > MOST_LEVELS]
    if not graded or data.n_samples < _SAMPLES_PER_BEND * 2 * len(graded):
        return data
    scores = np.column_stack([(column - column.mean()) / column.std() for column in graded])
    return replace(data, covariates=np.hstack([data.covariates, scores**2, scores**3]))


def categories(data: Data) -> Mask:
    """Return which features take only a few values, and are no parts of a composition."""
    n_values = 1 + (np.diff(np.sort(data.values, axis=0), axis=0) > 0).sum(axis=0)
    closed = np.array([block.compositional for block in data.blocks])[data.table_of]
    return (n_values <= MOST_LEVELS) & ~closed


def check_categories(data: Data, setting: str) -> None:
    """Refuse categories where covariates, subjects or gaps would be ignored for them."""
    own = categories(data)
    repeated = data.subjects is not None and Subjects.of(data.subjects) is not None
    if own.any() and (repeated or data.covariates.size):
        raise InputError(
            f"Categories such as {listing(data.features['feature'][own], 3)} cannot be adjusted "
            f"for covariates or subjects. Set {setting}=gaussian, which adjusts them as numbers."
        )
    if (gappy := np.isnan(data.values).sum(axis=0) > 0).any():
        raise InputError(
            f"{listing(data.features['feature'][gappy], 3)}: a missing value has no level. "
            f"Leave out those features or samples, or set {setting}=gaussian."
        )
