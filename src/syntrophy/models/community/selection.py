"""What the models that select among many terms share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.models.community.counts import standardised
from syntrophy.models.community.shuffles import Shuffles
from syntrophy.models.design import Design, design_of


class Candidates:
    """A standardised ``design``, whose ``tested`` columns are penalised and the ``known`` not."""

    def __init__(self, data: Data, formula: str) -> None:
        terms, known = data.formulas[formula], design_of(data, "").values
        if not terms.names or not np.ptp(terms.values, axis=0).all():
            raise InputError('Give terms to select from that all vary: --formula "diet + age".')
        # The penalty allows more columns than samples, and columns that repeat others.
        columns = np.hstack([known[:, :1], terms.values, known[:, 1:]])
        self.design, self._scales = standardised(Design(columns, terms.names, terms.terms))
        self.tested, self._data = np.arange(len(terms.names)) + 1, data
        self.known = np.delete(self.design.values, self.tested, axis=1)

    def calibrate(
        self,
        scores: Matrix,
        zeroing: Callable[[Matrix], Vector],
        permutations: int,
        level: float,
        context: Context,
    ) -> float:
        """Weigh the columns, and return the strength that chance passes at this level.

        A term of subjects has larger scores by chance than one of samples, and so a larger weight.
        """
        design, data, strengths = self.design, self._data, []
        for k, term in enumerate(design.terms, 1):
            shuffles = Shuffles.of(term, design.values[:, [k]], self.known, data)
            _, *draws = shuffles.bases(permutations, context.rng(design.names[k - 1]))
            slopes = np.sqrt(data.n_samples) * scores @ np.concatenate(draws)[:, 0].T
            strengths.append(zeroing(slopes))
        weights = np.median(strengths, axis=1).clip(1e-3)
        weights /= weights.mean()
        design.values[:, self.tested] /= weights
        self._scales[self.tested] *= weights
        largest = np.max(strengths / weights[:, None], axis=0)
        return float(np.quantile(largest, 1 - level, method="higher"))

    def blocks(self, coef: Matrix, selected: Mask, *, converged: bool) -> list[dict[str, Any]]:
        """Return the rows of the effects, given taxa by tested columns."""
        if not converged:
            note("The penalised fit did not converge. Raise the penalty.")
        estimates = coef / self._scales[self.tested]
        return [
            {
                "part": "count",
                "term": name,
                "estimate": estimates[:, k],
                "std_error": np.nan,
                "p_value": np.nan,
                "converged": converged,
                "status": "ok" if converged else "failed",
                "selected": selected[:, k],
                "family": name,
            }
            for k, name in enumerate(self.design.names)
        ]
