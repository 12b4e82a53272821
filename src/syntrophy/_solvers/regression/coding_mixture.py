"""A regression in which each person's predictor follows one of several codings, by EM."""

from dataclasses import replace

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.regression.exchangeable import inverse
from syntrophy._solvers.regression.likelihood import MEAN, ZERO, Fit, Likelihood
from syntrophy._solvers.regression.mixed import Grouping

_ROUNDS, _SHARE_ROUNDS, _TOLERANCE = 100, 30, 1e-3
_LEAST_SHARE = 0.01


def fit_codings(
    models: list[tuple[Likelihood, Matrix]], people: Grouping, families: Grouping
) -> tuple[Vector, Vector, Vector]:
    """Return the slope of each part, its standard error, and the share of each coding.

    Each model comes with its response, and has the samples stacked once for every coding. The
    coded predictor is the second column of its designs. An error is the larger of that from the
    observed information (Louis 1982) and the sandwich over families.
    """
    n, starts = len(people.codes), [np.full((1, len(model.parts)), np.nan) for model, _ in models]
    count = len(models[0][1]) // n
    shares, height = np.full(count, 1 / count), -np.inf
    chances = np.full((len(people.sizes), count), 1 / count)
    for _ in range(_ROUNDS):
        weights = chances[people.codes].T.reshape(-1, 1).clip(1e-100)
        fits = [
            replace(model, weights=weights).fit(values, start)
            for (model, values), start in zip(models, starts, strict=True)
        ]
        # A part that has no fit, as absence has none for a taxon in everyone, has no say.
        logs = sum(fit.pointwise[0] * fit.converged[0] for fit in fits) / weights[:, 0]
        logs = people.sums(logs.reshape(count, n).T)
        densities = special.softmax(logs, axis=1)
        for _ in range(_SHARE_ROUNDS):  # far cheaper than a fit, and the slow part of EM
            chances = densities * shares / (densities @ shares + 1e-300)[:, None]
            shares = chances.mean(axis=0)
        last, height = height, special.logsumexp(logs, axis=1, b=shares).sum()
        if height - last < _TOLERANCE:
            break
        starts = [np.where(fit.finite.all(), fit.estimates, np.nan) for fit in fits]
    slopes, errors = _slopes([m for m, _ in models], fits, weights, shares, people, families)
    return slopes if height - last < _TOLERANCE else slopes * np.nan, errors, shares


def _slopes(
    models: list[Likelihood],
    fits: list[Fit],
    weights: Matrix,
    shares: Vector,
    people: Grouping,
    families: Grouping,
) -> tuple[Vector, Vector]:
    from scipy.linalg import block_diag

    count, first = len(shares), np.unique(people.codes, return_index=True)[1]
    columns, blocks, tested, sound = [], [], [], []
    for model, fit in zip(models, fits, strict=True):
        finite = fit.finite[0] & fit.converged[0]
        own = np.hstack([fit.scores[0, k][:, None] * x for k, x in enumerate(model.designs[:3])])
        columns.append(own[:, finite] / weights)
        blocks.append(np.linalg.pinv(fit.covariance[0][np.ix_(finite, finite)], hermitian=True))
        slopes = [np.argmax(model.parts == k) + 1 for k in (MEAN, ZERO) if k in model.parts]
        tested.append(np.isin(np.arange(len(finite)), slopes))
        sound.append(finite)
    # The shares are parameters too, as log ratios, unless they sit at zero.
    free = np.flatnonzero(shares > _LEAST_SHARE)[1:]
    of_shares = np.tile((np.eye(count) - shares)[:, free], (len(first), 1, 1))
    blocks.append(len(first) * (np.diag(shares) - np.outer(shares, shares))[np.ix_(free, free)])
    stacked = np.hstack(columns).reshape(count, len(people.codes), -1).swapaxes(0, 1)
    scores = np.concatenate([people.sums(stacked), of_shares], axis=2)
    chances = weights.reshape(count, -1).T[first]
    mean = np.einsum("ik,ika->ia", chances, scores)
    missing = np.einsum("ik,ika,ikb->ab", chances, scores, scores) - mean.T @ mean
    information = block_diag(*blocks) - missing
    if not (np.linalg.eigvalsh(information) > 0).all():  # the shares are not determined
        size = len(information) - len(free)
        information, mean = information[:size, :size], mean[:, :size]
    wanted, finite = np.concatenate(tested), np.concatenate(sound)
    variances = np.full(len(finite), np.nan)
    if finite.any() and (np.linalg.eigvalsh(information) > 0).all():
        covariance = inverse(information)
        influence = Grouping(families.codes[first]).sums(mean) @ covariance
        larger = np.maximum(covariance.diagonal(), (influence**2).sum(axis=0))
        variances[finite] = larger[: finite.sum()]
    return np.concatenate([fit.estimates[0] for fit in fits])[wanted], np.sqrt(variances[wanted])
