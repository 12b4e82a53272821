"""Covariances of the unseen absolute abundances, from those of their log-ratios."""

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel

VARIANCE_FLOOR = 1e-4


@kernel
def sparcc_pairs(covariance: Matrix, exclusions: int, threshold: float) -> Vector:
    """Return SparCC's correlations above the diagonal, from a covariance of log abundances.

    The equations for the variances have the matrix (p - 2) I + 11'. Each excluded pair lowers it
    by a term of rank one, so the solution is updated and never computed anew.
    """
    p = len(covariance)
    own, variance, inverse_sd = np.empty(p), np.empty(p), np.empty(p)
    for j in range(p):
        own[j] = covariance[j, j]
    for j in range(p):
        row_sum = 0.0
        for k in range(p):
            row_sum += own[j] + own[k] - 2 * covariance[j, k]
        variance[j] = row_sum
    shared = variance.sum() / (2 * p - 2)
    for j in range(p):
        variance[j] = (variance[j] - shared) / (p - 2)
    pairs, surplus = np.empty(p * (p - 1) // 2), np.empty(p)
    excluded, updates = np.empty(exclusions, np.int64), np.empty((exclusions, p))
    for step in range(exclusions + 1):
        for j in range(p):
            floored = max(variance[j], VARIANCE_FLOOR)
            inverse_sd[j], surplus[j] = 1 / np.sqrt(floored), (floored - own[j]) / 2
        strongest, first, second, start = threshold, -1, -1, 0
        for j in range(p - 1):
            row, out = covariance[j, j + 1 :], pairs[start : start + p - j - 1]
            surpluses, scales, n_stronger = surplus[j + 1 :], inverse_sd[j + 1 :], 0
            own_surplus, own_scale = surplus[j], inverse_sd[j]
            for k in range(len(out)):
                r = (row[k] + own_surplus + surpluses[k]) * own_scale * scales[k]
                out[k] = r = min(max(r, -1.0), 1.0)
                n_stronger += abs(r) > strongest
            # Most rows hold no candidate, and counting vectorises where searching does not.
            for k in range(len(out) if n_stronger else 0):
                if abs(out[k]) > strongest:
                    known = False
                    for earlier in range(step):
                        known |= excluded[earlier] == j * p + j + 1 + k
                    if not known:
                        strongest, first, second = abs(out[k]), j, j + 1 + k
            start += len(out)
        if first < 0 or step == exclusions:
            break
        excluded[step], update = first * p + second, updates[step]
        for j in range(p):
            update[j] = ((j == first) + (j == second) - 1 / (p - 1)) / (p - 2)
        for earlier in range(step):
            weight = updates[earlier, first] + updates[earlier, second]
            for j in range(p):
                update[j] += weight * updates[earlier, j]
        slack = 1 - update[first] - update[second]
        if slack < 1e-9:  # too few pairs would be left to determine the variances
            break
        variation = own[first] + own[second] - 2 * covariance[first, second]
        misfit = (variance[first] + variance[second] - variation) / slack
        for j in range(p):
            variance[j] += misfit * update[j]
            update[j] /= np.sqrt(slack)
    return pairs


@kernel
def cclasso_descend(
    observed: Matrix, weight: Vector, penalty: float, sigma: Matrix, tol: float, max_steps: int
) -> bool:
    """Minimise CCLasso's objective in ``sigma``, the warm start; return whether it converged.

    ``observed`` has rows and columns that sum to zero. The steps are accelerated proximal
    gradients in the metric of the weights, and restart whenever they go uphill.
    """
    p = len(observed)
    ahead = sigma.copy()
    level, pull, inverse_total = np.empty(p), np.empty(p), 0.0
    for j in range(p):
        inverse_total += 1 / weight[j]
    # The squared norm of centring in that metric bounds the curvature.
    rate, momentum = p * p / (weight.sum() * inverse_total), 1.0
    for _ in range(max_steps):
        for j in range(p):
            level[j] = ahead[j].sum() / p
        middle = level.sum() / (2 * p)
        for j in range(p):
            level[j] -= middle
        for j in range(p):
            total, own_level = 0.0, level[j]
            for k in range(p):
                total += weight[k] * (ahead[j, k] - own_level - level[k] - observed[j, k])
            pull[j] = total / (2 * p)
        following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        carry, moved, size, uphill = (momentum - 1) / following, 0.0, 0.0, 0.0
        for j in range(p):
            own_level, own_pull, own_weight = level[j], pull[j], weight[j]
            for k in range(p):
                metric = (own_weight + weight[k]) / 2
                misfit = ahead[j, k] - own_level - level[k] - observed[j, k]
                length = rate / metric
                target = ahead[j, k] - rate * misfit + length * (own_pull + pull[k])
                cut = length * penalty * (j != k)
                new = target - min(max(target, -cut), cut)
                step, change = new - ahead[j, k], new - sigma[j, k]
                moved += metric * step * step
                size += metric * new * new
                uphill -= metric * step * change
                sigma[j, k], ahead[j, k] = new, new + carry * change
        if moved <= (tol * rate) ** 2 * size:
            return True
        momentum = 1.0 if uphill > 0 else following
    return False
