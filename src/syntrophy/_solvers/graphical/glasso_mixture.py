"""A mixture of sparse Gaussians, by EM with one graphical lasso per class (Städler et al. 2017)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.graphical.glasso import Precision, gaussian_loss, graphical_lasso
from syntrophy._solvers.graphical.refit import refitted


class Mixture(NamedTuple):
    """Each sample's probability of each class, and each class's correlations and their fit."""

    membership: Matrix
    corr: Matrix
    fits: list[Precision]
    log_likelihood: float
    converged: bool

    def bic(self) -> float:
        """Return the BIC without shrinkage, which would count against small classes."""
        (n, n_classes), p = self.membership.shape, self.corr.shape[1]
        total = math.log(n) * (n_classes * (2 * p + 1) - 1) - 2 * self.log_likelihood
        for corr, fit, size in zip(self.corr, self.fits, self.membership.sum(axis=0), strict=True):
            source, target, _ = fit.partial_correlations()
            unshrunken = p + refitted(corr[None], np.ones(1), source, target)[0]
            total += math.log(n) * len(source)
            total += size * (unshrunken - gaussian_loss(fit.to_matrix(), corr))
        return total


def seeded_labels(x: Matrix, n_classes: int, rng: np.random.Generator) -> Indices:
    """Return a rough k-means partition, from random samples as centres."""
    centres = x[rng.choice(len(x), n_classes, replace=len(x) < n_classes)]
    for _ in range(5):
        labels = np.argmax(x @ centres.T - np.sum(centres**2, axis=1) / 2, axis=1)
        member = np.eye(n_classes)[labels]
        centres = member.T @ x / np.maximum(member.sum(axis=0), 1)[:, None]
    return labels


def fit_mixture(
    x: Matrix,
    membership: Matrix,
    penalty: float,
    *,
    min_size: float,
    min_variance: float,
    tol: float = 1e-4,
    max_rounds: int = 200,
) -> Mixture | None:
    """Climb from ``membership``; return None if a class falls below ``min_size`` samples.

    A class with the share w of the samples has ``penalty / sqrt(w)`` on its correlations. ``tol``
    bounds the last change of the log-likelihood per sample.
    """
    (n, p), n_classes, last = x.shape, membership.shape[1], -np.inf
    corr, fits = np.empty((n_classes, p, p)), list[Precision]()
    for _ in range(max_rounds):
        sizes, density = membership.sum(axis=0), np.empty((n, n_classes))
        if n_classes > 1 and sizes.min() < min_size:
            return None
        starts, fits = fits, []
        for k, weight in enumerate((membership / sizes).T):
            unit = x - weight @ x
            spread = np.sqrt(np.maximum(weight @ unit**2, min_variance))
            unit /= spread
            weighted = unit[weight > 1e-12] * np.sqrt(weight[weight > 1e-12, None])
            corr[k] = weighted.T @ weighted
            np.fill_diagonal(corr[k], 1.0)
            own, start = penalty * math.sqrt(n / sizes[k]), starts[k] if starts else None
            fits.append(graphical_lasso(corr[k], own, start, penalise_diagonal=False, tol=10 * tol))
            precision = fits[k].to_matrix()
            constant = np.linalg.slogdet(precision).logabsdet - p * math.log(2 * math.pi)
            density[:, k] = (constant - np.einsum("ij,ij->i", unit @ precision, unit)) / 2
            density[:, k] += math.log(sizes[k] / n) - np.log(spread).sum()
        each = special.logsumexp(density, axis=1, keepdims=True)
        membership, change, last = np.exp(density - each), abs(each.sum() - last), each.sum()
        if converged := bool(change < tol * n or n_classes == 1):
            break
    return Mixture(membership, corr, fits, float(last), converged)
