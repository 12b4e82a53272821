"""Decomposable scores: how well its parents explain one node."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector

# Added to the diagonal of correlations, so that copies of a feature keep every score finite.
RIDGE = 1e-7


class Score(ABC):
    """A log-likelihood, less ``weight`` for each parameter."""

    def __init__(self, weight: float) -> None:
        self.weight = weight
        self._known: dict[tuple[int, frozenset[int]], float] = {}

    @abstractmethod
    def local(self, child: int, parents: list[int]) -> float:
        """Return the score of one node."""

    @abstractmethod
    def gains(self, child: int, parents: list[int]) -> Vector:
        """Return what the score gains if each node joins the parents, or leaves them.

        The child's own entry means nothing.
        """

    def _as_gains(self, joined: Vector, child: int, parents: list[int]) -> Vector:
        own = frozenset(parents)
        for parent in parents:
            joined[parent] = self._remembered(child, own - {parent})
        return joined - self._remembered(child, own)

    def _remembered(self, child: int, parents: frozenset[int]) -> float:
        if (child, parents) not in self._known:
            self._known[child, parents] = self.local(child, sorted(parents))
        return self._known[child, parents]


class Gaussian(Score):
    """Linear regressions of standardised variables, from their correlations in ``n`` samples."""

    def __init__(self, corr: Matrix, n: int, weight: float) -> None:
        super().__init__(weight)
        self.corr, self.n = corr, n

    @override
    def local(self, child: int, parents: list[int]) -> float:
        left = 1 + RIDGE
        if parents:
            own = self.corr[child, parents]
            left -= float(own @ self._inverse(parents) @ own)
        return float(self._of(math.log(left * (self.n - 1)), len(parents)))

    @override
    def gains(self, child: int, parents: list[int]) -> Vector:
        k, rows, inverse = len(parents), self.corr[parents], self._inverse(parents)
        slopes = inverse @ rows
        left = 1 + RIDGE - np.einsum("ij,ij->j", slopes, rows)
        shared = self.corr[child] - slopes[:, child] @ rows
        ratio = np.maximum(1 - shared * shared / (left * left[child]), RIDGE)
        ratio[parents] = 1 + slopes[:, child] ** 2 / (inverse.diagonal() * left[child])
        gains = np.log(ratio) * (-self.n / 2) + (self._of(0, k + 1) - self._of(0, k))
        if k:
            gains[parents] += self._of(0, k - 1) - self._of(0, k + 1)
        return gains

    def _inverse(self, parents: list[int]) -> Matrix:
        block = self.corr[np.array(parents, np.int64)[:, None], parents]
        np.fill_diagonal(block, 1 + RIDGE)
        return np.asarray(np.linalg.inv(block) if len(parents) > 1 else 1 / block, np.float64)

    def _of(self, log_squares: float, k: int) -> float:
        dof = max(self.n - k - 1, 1)
        fit = self.n * (math.log(2 * math.pi / dof) + log_squares) + dof
        return -fit / 2 - self.weight * (k + 2)


class Multinomial(Score):
    """Tables of counts. With a ``prior`` sample size, the score is BDeu and has no ``weight``.

    ``codes`` has one row for each node, with its levels numbered from 0 without gaps.
    """

    def __init__(self, codes: Indices, weight: float, prior: float | None = None) -> None:
        super().__init__(weight)
        self.codes, self.prior, counts = codes, prior, np.arange(codes.shape[1] + 1)
        self._n_log_n = special.xlogy(counts, counts)
        self.levels = codes.max(axis=1) + 1
        # By level, sample and node. Sums of these small whole numbers are exact.
        self.marks = (np.arange(self.levels.max())[:, None, None] == codes.T).astype(np.float32)

    def cells(self, nodes: list[int]) -> Indices:
        """Return each sample's number among the combinations of these nodes' levels that occur."""
        cell = np.zeros(self.codes.shape[1], np.int64)
        for node in nodes:
            cell = cell * self.levels[node] + self.codes[node]
            cell = (np.cumsum(np.bincount(cell) > 0) - 1)[cell]
        return cell

    def n_cells(self, nodes: list[int]) -> float:
        """Return the number of possible combinations."""
        return float(math.prod(self.levels[nodes].tolist()))

    @override
    def local(self, child: int, parents: list[int]) -> float:
        counts = self._members(child, parents).sum(axis=2).astype(np.int64)
        return float(self._of(counts[None, :, :, None], np.array([self.n_cells(parents)]))[0])

    @override
    def gains(self, child: int, parents: list[int]) -> Vector:
        members = self._members(child, parents)
        counts = members.reshape(-1, members.shape[2]) @ self.marks
        counts = counts.reshape(len(counts), *members.shape[:2], -1).astype(np.int64)
        return self._as_gains(self._of(counts, self.n_cells(parents) * self.levels), child, parents)

    def _members(self, child: int, parents: list[int]) -> Matrix:
        cell = self.cells(parents)
        members = np.zeros((cell.max() + 1, self.levels[child], len(cell)), np.float32)
        members[cell, self.codes[child], np.arange(len(cell))] = 1
        return members

    def _of(self, counts: Indices, n_cells: Vector) -> Vector:
        """Score counts by a further parent's level, cell, the child's level, and further parent."""
        totals, n_levels = counts.sum(axis=2), counts.shape[2]
        if self.prior is None:
            fit = self._n_log_n[counts].sum(axis=2) - self._n_log_n[totals]
            return fit.sum(axis=(0, 1)) - self.weight * (n_levels - 1) * n_cells
        share = self.prior / n_cells
        fit = special.gammaln(counts + share / n_levels) - special.gammaln(share / n_levels)
        rest = special.gammaln(totals + share) - special.gammaln(share)
        return (fit.sum(axis=2) - rest).sum(axis=(0, 1))


class ConditionalGaussian(Score):
    """A continuous node has a regression of its own in each cell of its discrete parents.

    A discrete node has only discrete parents. ``values`` has one standardised row for each node;
    in ``codes``, the row of a continuous node is zero.
    """

    def __init__(self, values: Matrix, codes: Indices, discrete: Mask, weight: float) -> None:
        super().__init__(weight)
        self.values, self.discrete = values, discrete
        self._columns = np.ascontiguousarray(values.T)
        self.tables = Multinomial(codes, weight)
        self._marks = self.tables.marks[:, :, discrete].transpose(1, 2, 0).astype(np.float64, "C")

    @override
    def local(self, child: int, parents: list[int]) -> float:
        if self.discrete[child]:
            return self.tables.local(child, parents)
        design, cells, n_cells = self._regressions(child, parents)
        grams = np.array([design[:, cell] @ design[:, cell].T for cell in cells])
        return float(_fit_of(grams).sum() - self.weight * n_cells * len(design))

    @override
    def gains(self, child: int, parents: list[int]) -> Vector:
        if self.discrete[child]:
            return np.where(self.discrete, self.tables.gains(child, parents), -np.inf)
        design, cells, n_cells = self._regressions(child, parents)
        size, marks = len(design), self._marks.reshape(len(self._marks), -1)
        shared = np.empty((len(cells), size, len(self.values)))
        squares = np.empty_like(shared[:, 0])
        grams = np.empty((len(cells), marks.shape[1], size * size))
        for k, cell in enumerate(cells):
            own, others = design[:, cell], self._columns[cell]
            shared[k], squares[k] = own @ others, np.einsum("ij,ij->j", others, others)
            grams[k] = marks[cell].T @ (own[:, None] * own).reshape(size * size, -1).T
        own = np.array([design[:-1, cell] @ design[:-1, cell].T for cell in cells])
        slopes = np.linalg.inv(own + RIDGE * np.eye(size - 1)) @ shared[:, :-1]
        squares += RIDGE - (slopes * shared[:, :-1]).sum(axis=1)
        along = shared[:, -1] - (slopes[:, :, [child]] * shared[:, :-1]).sum(axis=1)
        n = np.array([[len(cell)] for cell in cells])
        joined = _normal_fit(squares[:, [child]] - along**2 / squares, n, size).sum(axis=0)
        split = _fit_of(grams.reshape(len(cells), *self._marks.shape[1:], size, size)).sum(
            axis=(0, 2)
        )
        joined -= self.weight * n_cells * (size + 1)
        levels = self.tables.levels[self.discrete]
        joined[self.discrete] = split - self.weight * n_cells * levels * size
        return self._as_gains(joined, child, parents)

    def _regressions(self, child: int, parents: list[int]) -> tuple[Matrix, list[Indices], float]:
        """Return rows of ones, parents and the child; each cell's samples; the possible cells."""
        factors = [k for k in parents if self.discrete[k]]
        rows = self.values[[k for k in parents if k not in factors] + [child]]
        cell = self.tables.cells(factors)
        cells = [np.flatnonzero(cell == k) for k in range(cell.max() + 1)]
        return np.vstack([np.ones(len(cell)), rows]), cells, self.tables.n_cells(factors)


def _fit_of(grams: Matrix) -> Matrix:
    """Regress the last variable of each matrix of products on the others, the first being ones."""
    size = grams.shape[-1]
    left = np.linalg.cholesky(grams + RIDGE * np.eye(size))[..., -1, -1] ** 2
    return _normal_fit(left, grams[..., 0, 0], size - 1)


def _normal_fit(squares: Matrix, n: Matrix, n_slopes: int) -> Matrix:
    """Return log-likelihoods; minus infinity where a variance would rest on a sample or two."""
    dof = n - n_slopes
    variance = np.maximum(squares, RIDGE) / np.maximum(dof, 1)
    fit = -(n * np.log(2 * np.pi * variance) + dof) / 2
    return np.where(n == 0, 0.0, np.where(dof > 2, fit, -np.inf))
