"""Corrections for multiple testing."""

import numpy as np

from syntrophy._arrays import Vector


def benjamini_hochberg(p_values: Vector, n_tests: int | None = None) -> Vector:
    """Return q-values. A NaN is a test that was not made, and stays NaN.

    ``n_tests`` may exceed the number of p-values if these are the smallest of that many. A
    q-value is then exact provided that it is below every p-value left out.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    n_tests = len(order) if n_tests is None else n_tests
    scaled = p_values[order] * n_tests / np.arange(1, len(order) + 1)
    q_values = np.full(len(p_values), np.nan)
    q_values[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1.0)
    return q_values
