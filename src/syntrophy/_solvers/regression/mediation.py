"""How much of a term's effect on some features passes through others."""

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy._solvers.kernel import kernel


@kernel
def explained(
    among: Matrix,
    across: Matrix,
    causes: Matrix,
    outcomes: Matrix,
    n: int,
    most_links: int,
    linked: Matrix,
) -> Matrix:
    """Return, for each draw, the mean R² of the causes, of the outcomes, and the remainder.

    Last comes the moment estimate of the remainder's variance between outcomes, as a random term:
    its mean square less what sampling alone would give.

    ``among`` and ``across`` are the causes' correlations with each other and with the outcomes.
    ``causes`` and ``outcomes`` hold correlations with the term, as features by draws by columns.
    BIC chooses the causes that the term moves, then each outcome's links to them given the term.
    The links of draw 0 get their partial correlation in ``linked``.
    """
    n_causes, n_draws, df = causes.shape
    found, chosen = np.zeros((n_draws, 4)), np.zeros(n_causes, np.int64)
    moved, tied = 1 - np.exp(-df * np.log(n) / n), 1 - np.exp(-np.log(n) / n)
    start, variance, covariance = np.zeros(n_causes), np.zeros(n_causes), np.zeros(n_causes)
    factor, carried = np.zeros((most_links, n_causes)), np.zeros((most_links, df))
    left = np.zeros(df)
    for draw in range(n_draws):
        count = 0
        for g in range(n_causes):
            share = _along(causes, g, causes, g, draw)
            if share > moved:
                chosen[count], start[count] = g, 1 - share
                count += 1
                found[draw, 0] += share / n_causes
        for m in range(len(outcomes)):
            whole = _along(outcomes, m, outcomes, m, draw)
            unexplained, doubt, dof = 1 - whole, 1.0 * df, n - df - 1
            for k in range(df):
                left[k] = outcomes[m, draw, k]
            for c in range(count):
                variance[c] = start[c]
                covariance[c] = across[chosen[c], m] - _along(causes, chosen[c], outcomes, m, draw)
            for link in range(min(most_links, count)):
                best, gain = -1, tied * unexplained + 1e-12
                for c in range(count):
                    if variance[c] > 1e-8 and covariance[c] ** 2 > gain * variance[c]:
                        best, gain = c, covariance[c] ** 2 / variance[c]
                if best < 0:
                    break
                g, root = chosen[best], np.sqrt(variance[best])
                slope = covariance[best] / root
                if draw == 0:
                    linked[g, m] = slope / np.sqrt(unexplained)
                unexplained, dof = unexplained - gain, dof - 1
                # One step of Cholesky's method, which carries the effects along.
                for k in range(df):
                    effect = causes[g, draw, k]
                    for before in range(link):
                        effect -= factor[before, best] * carried[before, k]
                    carried[link, k] = effect / root
                    left[k] -= slope * effect / root
                    doubt += carried[link, k] ** 2
                for c in range(count):
                    shared = among[g, chosen[c]] - _along(causes, g, causes, chosen[c], draw)
                    for before in range(link):
                        shared -= factor[before, best] * factor[before, c]
                    factor[link, c] = shared / root
                    variance[c] -= factor[link, c] ** 2
                    covariance[c] -= slope * factor[link, c]
            remainder = 0.0
            for k in range(df):
                remainder += left[k] ** 2
            found[draw, 1] += max(whole - remainder, 0) / len(outcomes)
            found[draw, 2] += remainder / len(outcomes)
            found[draw, 3] += (remainder - doubt * unexplained / max(dof, 1)) / len(outcomes)
    return found


@kernel
def _along(first: Matrix, a: int, second: Matrix, b: int, draw: int) -> float:
    total = 0.0
    for k in range(first.shape[2]):
        total += first[a, draw, k] * second[b, draw, k]
    return total
