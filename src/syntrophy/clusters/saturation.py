"""The valley that a mere gradient digs in binary features, which pile up at its two ends."""

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.penalised import Penalty, Problem, fit_at
from syntrophy.core.data import Data
from syntrophy.prepare.adjust import unit_columns

# In log odds per standard deviation. Anything steeper is a switch between two states.
_STEEPEST = 6.0
_DRAWS = 4000
_MOST_FEATURES = 300


class Saturation:
    """Imitates the samples of two clusters by one flat gradient with logistic responses."""

    def __init__(self, data: Data, tables: list[Matrix], seed: int) -> None:
        self._values, self._tables, self._seed = data.values, tables, seed
        self._binary = np.array([b.scale == "binary" for b in data.blocks])[data.table_of]

    def imitated(self, rows: Indices, place: Vector) -> Vector | None:
        """Return the scores of simulated samples, or None if no binary feature follows the places.

        The slopes are fitted to the ranks of places that these features made, so they are too
        steep, and the test errs on the safe side.
        """
        gradient = _flat(len(rows))[np.argsort(np.argsort(place, kind="stable"))]
        own = np.hstack([table[rows] for table in self._tables])
        r = np.clip(gradient @ unit_columns(own - own.mean(axis=0)) / len(rows) ** 0.5, -0.99, 0.99)
        strongest = np.argsort(-np.abs(r), kind="stable")[:_MOST_FEATURES]
        telling = strongest[len(rows) * r[strongest] ** 2 > 2 * np.log(len(r) + 1) + 2]
        binary, others = telling[self._binary[telling]], r[telling[~self._binary[telling]]]
        if not len(binary):
            return None
        seen = self._values[np.ix_(rows, binary)]
        seen = np.where(np.isnan(seen), np.nanmean(seen, axis=0), seen)
        problem = Problem(gradient[:, None], seen, "binomial")
        fit = fit_at(problem, Penalty(l1_ratio=0), 0.01 / len(rows))
        level, slope = fit.linear(np.array([[0.0], [1.0]]))
        slope = slope - level
        eased = _STEEPEST / np.maximum(np.abs(slope), _STEEPEST)
        rng, drawn = np.random.default_rng(self._seed), _flat(_DRAWS)
        chance = special.expit((level + np.outer(drawn, slope)) * eased)
        # The sufficient statistic for a place on the gradient, with the other features as normal.
        precision = np.sum(others**2 / (1 - others**2))
        linear = precision * drawn + np.sqrt(precision) * rng.standard_normal(_DRAWS)
        return (rng.random(chance.shape) < chance) @ (slope * eased) + linear


def _flat(count: int) -> Vector:
    """Return evenly spread values of mean 0 and variance 1."""
    return ((np.arange(count) + 0.5) / count - 0.5) * np.sqrt(12)
