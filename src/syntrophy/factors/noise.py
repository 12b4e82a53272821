"""How large a principal component gets when the features are unrelated."""

import numpy as np

from syntrophy._arrays import Mask, Matrix
from syntrophy._solvers.low_rank.axes import Axes, leading_axes
from syntrophy.factors.preparation import Tables, adjusted

# The 95% point of the Tracy-Widom law.
_TRACY_WIDOM = 0.98


def beyond_noise(scores: Matrix, edge: float, tables: Tables) -> Mask:
    """Say which components' scores are longer than the edge.

    All of a sample's zeros have the same log-ratio, so rare taxa vary together even if they are
    unrelated. What that common level explains of a component does not count.
    """
    if tables.zero_levels is not None:
        scores = adjusted(scores, np.hstack([tables.regressors, tables.zero_levels]))
    return np.linalg.norm(scores, axis=0) > edge


def reach(supported: Mask) -> int:
    """Return the number of factors up to the last that is supported."""
    return int(np.flatnonzero(supported).max(initial=-1)) + 1


def supported_axes(values: Matrix, tables: Tables, most: int) -> tuple[int, Axes]:
    """Return how many principal components stand out from noise, and the first ``most`` axes."""
    axes = leading_axes(values, most)
    return reach(beyond_noise(axes.left * axes.sizes, noise_edge(values, tables), tables)), axes


def noise_edge(values: Matrix, tables: Tables) -> float:
    """Return the singular value that unrelated features of these variances seldom exceed.

    This is parallel analysis without its simulations. Chevet's inequality gives the edge for
    unequal variances and correlated samples; it is exact for equal ones (Johnstone 2001).
    """
    variances = np.einsum("ij,ij->j", values, values) / tables.dof
    across = np.sqrt(variances.max() * tables.dof)
    along = np.sqrt(variances.sum() * _clustering(values, tables) * _unevenness(values, tables))
    wobble = (variances.max() * (1 / across + 1 / along) / (across + along) ** 3) ** (1 / 3)
    return (across + along) * np.sqrt(1 + _TRACY_WIDOM * wobble * variances.max() ** (1 / 3))


def _unevenness(values: Matrix, tables: Tables) -> float:
    """Return the variance of the samples that depth or covariates make noisiest, over the mean."""
    if not tables.regressors.size:
        return 1.0
    squares = np.einsum("ij,ij->i", values, values)[:, None]
    expected = squares - adjusted(squares, tables.regressors)
    return max(float(np.quantile(expected, 0.95) / squares.mean()), 1.0)


def _clustering(values: Matrix, tables: Tables) -> float:
    """Return the variance along the most sampled subject, as a multiple of one sample's."""
    if (subjects := tables.repeats) is None:
        return 1.0
    total = np.vdot(values, values)
    between = subjects.sizes @ (subjects.means(values) ** 2).sum(axis=1)
    within = (total - between) / (len(values) - len(subjects.sizes))
    intraclass = max(1 - within / (total / (len(values) - 1)), 0)
    return 1 + (subjects.sizes.max() - 1) * intraclass
