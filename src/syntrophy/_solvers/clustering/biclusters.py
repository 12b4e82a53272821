"""Convex biclustering (Chi, Allen and Baraniuk 2017): rows and columns fuse as a penalty grows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.clustering.kmeans import squared_distances
from syntrophy._solvers.regression.splitting import Splitting, Term


class Ties(NamedTuple):
    """The pairs of rows that are drawn together, and how strongly."""

    n_rows: int
    ends: Indices
    weights: Vector

    @classmethod
    def of(cls, rows: Matrix, neighbours: int, units: Indices) -> "Ties":
        """Tie each row to its nearest of other units, by a Gaussian kernel of the distance."""
        n = len(rows)
        squares = np.where(units[:, None] == units, np.inf, squared_distances(rows))
        near = np.zeros((n, n), dtype=bool)
        np.put_along_axis(near, np.argsort(squares, axis=1)[:, :neighbours], True, axis=1)
        ends = np.array(np.nonzero(np.triu(near | near.T) & np.isfinite(squares)))
        lengths = squares[ends[0], ends[1]]
        weights = np.exp(-np.minimum(lengths / (np.median(lengths) + 1e-300), 5))
        return cls(n, ends, weights / weights.mean())

    def differences(self) -> sparse.csr_array:
        """Return the matrix that takes the difference of each pair."""
        count = len(self.weights)
        places = np.tile(np.arange(count), 2), self.ends.ravel()
        return sparse.csr_array((np.repeat([1.0, -1.0], count), places), (count, self.n_rows))

    def fused(self, equal: np.ndarray) -> Indices:
        """Return the groups of rows that these pairs join."""
        a, b = self.ends[:, equal]
        graph = sparse.csr_array((np.ones(len(a)), (a, b)), (self.n_rows,) * 2)
        return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


class Biclustering:
    """One matrix's problem. A tie's penalty grows with the root of its vectors' length."""

    def __init__(self, rows: Ties, columns: Ties) -> None:
        self._ties = rows, columns
        terms = [
            Term(rows.weights[:, None] * columns.n_rows**0.5, left=rows.differences(), axis=1),
            Term(columns.weights[None] * rows.n_rows**0.5, right=columns.differences().T, axis=0),
        ]
        self.solver = Splitting(None, (rows.n_rows, columns.n_rows), terms)

    def groups(self) -> tuple[Indices, Indices]:
        """Return the fused rows and the fused columns of the last solution."""
        rows, columns = (
            ties.fused(np.logical_not(split.copy.any(axis=split.term.axis)))
            for ties, split in zip(self._ties, self.solver.splits, strict=True)
        )
        return rows, columns
