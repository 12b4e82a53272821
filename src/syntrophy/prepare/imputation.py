"""Replace zeros from a model of the whole table."""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.core.errors import InputError
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.prepare.zeros import (
    BELOW_LIMIT,
    Filled,
    Multiplicative,
    Zeros,
    require_counts,
    sample_totals,
)

_EM_ROUNDS, _EM_TOLERANCE = 50, 1e-4


class BayesianMultiplicative(Zeros):
    """Replace zeros by their posterior means, under a Dirichlet prior from the other samples.

    Parameters
    ----------
    strength
        The prior's weight in reads: 1 over the geometric mean of its shares, the square root of
        the sample's depth, or the number of features.
    """

    citation = "Martín-Fernández et al. (2015), Stat Model 15:134."
    models_features = True

    strength: Literal["geometric", "square-root", "laplace"] = "geometric"

    @override
    def replace(self, table: Table) -> Filled:
        require_counts(table, "Bayesian replacement of zeros", "transform.zeros=multiplicative")
        counts, depth = table.dense(), sample_totals(table)[:, None]
        prior = (counts.sum(axis=0) - counts) / (depth.sum() - depth)
        strength: Matrix | int = table.shape[1]
        if self.strength == "geometric":
            # A feature found in one sample alone has no prior there, and needs none.
            logs = np.log(np.where(prior > 0, prior, 1))
            strength = np.exp(-logs.mean(axis=1, keepdims=True, where=prior > 0))
        elif self.strength == "square-root":
            strength = np.sqrt(depth)
        guess, zero = prior * strength / (depth + strength), counts == 0
        smallest = (counts / depth).min(axis=0, where=~zero, initial=np.inf)
        guess = np.where(guess > smallest, BELOW_LIMIT * smallest, guess) * zero
        values = counts * (1 - guess.sum(axis=1, keepdims=True)) + guess * depth
        return Filled(values, np.zeros(len(values)))


class AlrEm(Zeros):
    """Replace zeros by their expected values below the detection limit, under normal log-ratios.

    Parameters
    ----------
    limit
        One detection limit for all samples, as a share. By default it is one read of each sample.
    """

    citation = "Palarea-Albaladejo and Martín-Fernández (2008), Comput Geosci 34:902."
    models_features = True

    limit: float | None = Field(default=None, gt=0, lt=1)

    @override
    def replace(self, table: Table) -> Filled:
        n_samples, n_features = table.shape
        complete = np.flatnonzero(table.occurrences == n_samples)
        if not len(complete) or n_samples <= n_features:
            raise InputError(
                "Replacing zeros by EM needs more samples than features, and one feature without "
                f"zeros; there are {n_samples:,}, {n_features:,} and {len(complete)}. Keep fewer "
                "features with filter.top, or set transform.zeros=multiplicative."
            )
        start = Multiplicative(limit=self.limit)
        values, base = table.dense(), complete[0]
        others = np.delete(np.arange(n_features), base)
        first = start.replace(table)
        ratios = np.log(first.dense(others) / first.dense(complete[:1]))
        limits = np.log(np.maximum(start.limits(table) / values[:, base], 1e-300))
        try:
            _impute(ratios, values[:, others] == 0, limits)
        except np.linalg.LinAlgError:
            raise InputError(
                "Zeros cannot be replaced by EM, because some features are proportional to each "
                "other. Set transform.zeros=multiplicative."
            ) from None
        parts = np.insert(np.exp(ratios), base, 1.0, axis=1)
        parts *= (sample_totals(table) / parts.sum(axis=1))[:, None]
        return Filled(parts, np.zeros(n_samples))


def _impute(ratios: Matrix, censored: Mask, limits: Vector) -> None:
    """Overwrite the censored log-ratios by their conditional means below each sample's limit."""
    n_samples, n_parts = ratios.shape
    n_censored = censored.sum(axis=1)
    batches = [np.flatnonzero(n_censored == k) for k in np.unique(n_censored[n_censored > 0])]
    mean, covariance = ratios.mean(axis=0), np.atleast_2d(np.cov(ratios.T))
    for _ in range(_EM_ROUNDS):
        precision = np.linalg.inv(covariance)
        pull = np.where(censored, 0, ratios - mean) @ precision
        unseen = np.zeros(n_parts * n_parts)
        for rows in batches:
            parts = np.nonzero(censored[rows])[1].reshape(len(rows), -1)
            cells = parts[:, :, None] * n_parts + parts[:, None, :]
            spread = np.linalg.inv(precision.take(cells))
            centre = mean[parts] - np.einsum("ijk,ik->ij", spread, pull[rows[:, None], parts])
            if not ((variance := np.einsum("ijj->ij", spread)) > 0).all():
                raise np.linalg.LinAlgError
            z = (limits[rows, None] - centre) / np.sqrt(variance)
            mills = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
            ratios[rows[:, None], parts] = centre - np.sqrt(variance) * mills
            unseen += np.bincount(cells.ravel(), spread.ravel(), len(unseen))
        before = np.append(mean, covariance)
        mean = ratios.mean(axis=0)
        covariance = np.cov(ratios.T) + unseen.reshape(n_parts, n_parts) / (n_samples - 1)
        if np.abs(np.append(mean, covariance) - before).max() < _EM_TOLERANCE:
            return
    note(f"The replacement of zeros by EM had not settled after {_EM_ROUNDS} rounds.")
