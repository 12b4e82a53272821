"""The outcome that a supervised method predicts, as one more table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.factors.preparation import adjusted

_MOST_CLASSES = 20


class Outcome(NamedTuple):
    """A number, or one indicator for each class. ``codes`` is None for a number."""

    values: Matrix
    names: list[str]
    codes: Indices | None = None

    @classmethod
    def of(cls, name: str, column: NDArray[Any], *, classes: bool) -> "Outcome":
        """Read a metadata column. Text always makes classes, and numbers do if told to."""
        codes, levels = pd.factorize(column, sort=True)
        if len(levels) < 2:
            raise InputError(f"The outcome {name!r} is the same in every sample.")
        if not classes and column.dtype.kind in "iuf":
            return cls(column.astype(np.float64)[:, None], [name])
        if len(levels) > min(_MOST_CLASSES, len(column) / 2):
            raise InputError(
                f"The outcome {name!r} has {counted(len(levels), 'value')} ({listing(levels)}): "
                "too many to be classes. If it is a number, check that all its values are, and "
                "use 'pls'."
            )
        return cls(np.eye(len(levels))[codes], list(map(str, levels)), codes.astype(np.int64))

    def standardised(self, regressors: Matrix) -> tuple[Matrix, Vector]:
        """Return what the regressors leave of each column, with variance 1, and its spread."""
        left = adjusted(self.values, regressors)
        spread = left.std(axis=0, ddof=1)
        if (spread <= 1e-8 * self.values.std(axis=0)).all():
            raise InputError("The covariates explain all of the outcome. Do not adjust for it.")
        spread = np.maximum(spread, 1e-6 * spread.max())
        return left / spread, spread

    def balanced_accuracy(self, predicted: Matrix) -> float:
        """Return the mean over classes of the share whose own indicator is predicted highest."""
        assert self.codes is not None
        right = predicted.argmax(axis=1) == self.codes
        return float(np.mean(np.bincount(self.codes, right) / np.bincount(self.codes)))
