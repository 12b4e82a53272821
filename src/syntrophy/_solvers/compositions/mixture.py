"""A mixture of Dirichlet-multinomials, by EM with one Newton step in each maximisation."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.compositions.dirichlet import arrangements
from syntrophy._solvers.compositions.rising import rising

_SHAPE = _RATE = 0.1  # of each parameter's Gamma prior, as in Holmes et al. (2012)
_MOST_STEPS = 500


class Mixture(NamedTuple):
    """Components in rows. ``posterior`` is the log density of the counts and log parameters."""

    alpha: Matrix
    weights: Vector
    memberships: Matrix
    posterior: float
    laplace: float
    bic: float
    converged: bool


class DirichletMixtures:
    """Counts with taxa in rows. A count that a taxon has in several samples is worked out once."""

    def __init__(self, counts: Matrix) -> None:
        self.counts, self.depth, (taxa, samples) = counts, counts.sum(axis=0), np.nonzero(counts)
        pairs, pair = np.unique(taxa + 1j * counts[taxa, samples], return_inverse=True)
        self._taxon, self._count = pairs.real.astype(np.int64), pairs.imag
        self._has = sparse.csr_array(
            (np.ones(len(pair)), (samples, pair)), (counts.shape[1], len(pairs))
        )
        cells = (np.ones(len(pairs)), (self._taxon, np.arange(len(pairs))))
        self._of_taxon = sparse.csr_array(cells, (len(counts), len(pairs)))
        self._constant = arrangements(counts).sum()

    def fit(self, memberships: Matrix, tolerance: float = 1e-4) -> Mixture:
        """Climb from these memberships, components by samples."""
        shares = (self.counts / self.depth.clip(1)).T
        size = memberships.sum(axis=1, keepdims=True) + 1e-9
        alpha = (memberships @ (shares * len(self.counts) + (shares > 0)) / size + 0.01) / 5
        terms, last, converged = self._terms(alpha), -np.inf, False
        for number in range(_MOST_STEPS):
            step, log_volume = self._newton(alpha, terms, memberships)
            before = np.sum(memberships * terms[2], axis=1) + _prior(alpha)
            for _ in range(12):
                terms = self._terms(new := alpha * np.exp(step))
                worse = np.sum(memberships * terms[2], axis=1) + _prior(new) < before - 1e-6
                if not worse.any():
                    break
                step[worse] /= 4
            alpha, weights = new, memberships.mean(axis=1) + 1e-300
            if number < 4:  # the first guess of the parameters is too rough to move samples by
                continue
            joint = terms[2] + np.log(weights)[:, None]
            total = special.logsumexp(joint, axis=0)
            memberships, height = np.exp(joint - total), total.sum() + _prior(alpha).sum()
            if converged := bool(height - last < tolerance):
                break
            last = height
        posterior, free = float(height + self._constant), alpha.size + len(alpha) - 1
        n = len(self.depth)
        log_volume += (len(alpha) - 1) * np.log(n) - np.log(weights.clip(1 / n)).sum()
        laplace = (log_volume - free * np.log(2 * np.pi)) / 2 - posterior
        bic = free * np.log(n) - 2 * (total.sum() + self._constant)
        return Mixture(alpha, weights, memberships, posterior, laplace, bic, converged)

    def log_densities(self, mixture: Mixture) -> Vector:
        """Return each sample's log density under a mixture, less its multinomial coefficient."""
        joint = self._terms(mixture.alpha)[2] + np.log(mixture.weights)[:, None]
        return np.asarray(special.logsumexp(joint, axis=0))

    def _terms(self, alpha: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        own = rising(alpha[:, self._taxon], self._count)
        whole = rising(alpha.sum(axis=1, keepdims=True), self.depth)
        return own, whole, (self._has @ own[0].T).T - whole[0]

    def _newton(
        self, alpha: Matrix, terms: tuple[Matrix, Matrix, Matrix], memberships: Matrix
    ) -> tuple[Matrix, float]:
        """Return the step and the log determinant of -Hessian: a diagonal less a rank of one."""
        weights, shares = self._has.T @ memberships.T, alpha / alpha.sum(axis=1, keepdims=True)
        first, second = ((self._of_taxon @ (own.T * weights)).T for own in terms[0][1:])
        cost, tie = (terms[1][1:] * memberships).sum(axis=2, keepdims=True)
        slope, tie = first + _SHAPE - cost * shares - _RATE * alpha, cost - tie
        diagonal = first - second + _SHAPE - np.minimum(slope, 0)
        spread = shares / diagonal
        slack = (1 - tie * (spread * shares).sum(axis=1, keepdims=True)).clip(1e-6)
        step = slope / diagonal + spread * tie / slack * (spread * slope).sum(axis=1, keepdims=True)
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / 3, 1)
        return step, np.log(diagonal).sum() + np.log(slack).sum()


def _prior(alpha: Matrix) -> Vector:
    return (_SHAPE * np.log(_RATE * alpha) - _RATE * alpha - special.gammaln(_SHAPE)).sum(axis=1)
