"""How well a graph fits once a penalty no longer shrinks its edges."""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_RIDGE = 1e-3


def refitted(
    corr: Matrix, sizes: Vector, source: Indices, target: Indices, groups: Indices | int = 1
) -> tuple[float, Vector]:
    """Regress each variable on its neighbours; return the loss and the partial correlations.

    ``corr`` is (groups, p, p), and ``sizes`` weighs the groups. Each edge has one value, shared by
    the groups whose bits are set in ``groups``. The loss is half the sum of the log residual
    variances, since each edge enters two regressions.
    """
    response, predictor = np.r_[source, target], np.r_[target, source]
    order = np.argsort(response, kind="stable")
    stops = np.cumsum(np.bincount(response, minlength=corr.shape[1]))
    member = (np.resize(groups, len(order))[order] >> np.arange(len(corr))[:, None] & 1).astype(
        float
    )
    ordered, slopes = np.empty((2, len(order)))
    loss = _regress(corr, sizes / sizes.sum(), stops, predictor[order], member, _RIDGE, ordered)
    slopes[order] = ordered
    own, other = slopes.reshape(2, -1)
    return loss / 2, np.copysign(np.sqrt(np.minimum(np.abs(own * other), 1)), own + other)


@kernel
def _regress(
    corr: Matrix,
    shares: Vector,
    stops: Indices,
    predictor: Indices,
    member: Matrix,
    ridge: float,
    slopes: Vector,
) -> float:
    total, first = 0.0, 0
    for i in range(len(stops)):
        size = stops[i] - first
        factor, coef = np.empty((size, size)), slopes[first : stops[i]]
        for a in range(size):
            j, target = predictor[first + a], 0.0
            for b in range(a + 1):
                gram = 0.0
                for k in range(len(corr)):
                    both = shares[k] * member[k, first + a] * member[k, first + b]
                    gram += both * (corr[k, j, predictor[first + b]] + ridge * (a == b))
                for c in range(b):
                    gram -= factor[a, c] * factor[b, c]
                factor[a, b] = np.sqrt(max(gram, 1e-12)) if a == b else gram / factor[b, b]
            for k in range(len(corr)):
                target += shares[k] * member[k, first + a] * corr[k, i, j]
            for b in range(a):
                target -= factor[a, b] * coef[b]
            coef[a] = target / factor[a, a]
        for a in range(size - 1, -1, -1):
            coef[a] /= factor[a, a]
            for b in range(a):
                coef[b] -= factor[a, b] * coef[a]
        for k in range(len(corr)):
            left = 1.0
            for a in range(size):
                j, along = predictor[first + a], ridge * coef[a]
                for b in range(size):
                    along += member[k, first + b] * coef[b] * corr[k, j, predictor[first + b]]
                left += member[k, first + a] * coef[a] * (along - 2 * corr[k, i, j])
            total += shares[k] * np.log(max(left, ridge))
        first = stops[i]
    return total
