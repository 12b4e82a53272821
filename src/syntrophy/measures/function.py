"""A measure that the user writes in Python."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.measures.base import Measure, above_diagonal, adjusted_values


class Function(Measure):
    """Measure association by the user's own function.

    Parameters
    ----------
    function
        Takes two features' values and returns a number, or takes the array with features in
        columns and returns the symmetric matrix. Either may return ``(estimate, p_value)``, as
        SciPy's tests do. With covariates or subjects it receives residuals.
    """

    function: Callable[..., Any]

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        matrix = self._results(data)[0]
        undefined = ~np.isfinite(matrix)
        if count := int(undefined[above_diagonal(len(matrix))].sum()):
            note(f"The function gave no finite value for {counted(count, 'pair')}: no edge there.")
        matrix[undefined] = 0.0 if self.kind == "association" else np.inf
        if not np.allclose(matrix, matrix.T):
            raise InputError(
                "The function's matrix must be symmetric. Average it with its transpose."
            )
        return matrix

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector | None:
        results = self._results(data)
        if len(results) == 1:
            return None
        p_values = results[1][above_diagonal(len(matrix))]
        if ((p_values < 0) | (p_values > 1)).any():
            raise InputError("The function's second result must be a p-value, from 0 to 1.")
        return p_values

    def _results(self, data: Data) -> Matrix:
        """Return the matrix of estimates, stacked on that of p-values if there are any."""
        values, n_nodes = adjusted_values(data).copy(), data.n_features
        if not _takes_pairs(self.function):
            return _numbers(self.function(values), (n_nodes, n_nodes))
        columns, (source, target) = values.T.copy(), np.triu_indices(n_nodes, 1)
        columns.flags.writeable = False
        pairs = zip(source, target, strict=True)
        found = np.array([_numbers(self.function(columns[a], columns[b]), ()) for a, b in pairs])
        results = np.zeros((found.shape[-1], n_nodes, n_nodes))
        results[:, source, target] = results[:, target, source] = found.T
        np.fill_diagonal(results[0], self.kind == "association")
        return results


class DistanceFunction(Function):
    """Measure dissimilarity by the user's own function."""

    kind = "dissimilarity"


def _takes_pairs(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    except ValueError:  # a built-in without a signature
        pass
    return False


def _numbers(returned: Any, shape: tuple[int, ...]) -> Matrix:
    if hasattr(returned, "pvalue"):
        returned = returned.statistic, returned.pvalue
    try:
        numbers = np.array(returned if isinstance(returned, tuple) else [returned], np.float64)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.shape not in ((1, *shape), (2, *shape)):
        wanted = (
            f"a {shape[0]} x {shape[1]} matrix, for the array's columns" if shape else "a number"
        )
        got = f"shape {returned.shape}" if hasattr(returned, "shape") else type(returned).__name__
        raise InputError(f"The measure's function must return {wanted}, but returned {got}.")
    return numbers
