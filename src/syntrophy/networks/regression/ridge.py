"""Ridge regression of each response on all predictors, with a test of each coefficient."""

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._solvers.regression.ridge import Spectrum
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.networks.graphical.tuning import Penalty
from syntrophy.networks.regression.base import Regression
from syntrophy.networks.regression.evidence import (
    beyond_closure,
    positions,
    q_values,
    robust_scores,
    tested_network,
)
from syntrophy.networks.regression.sides import Sides


class Ridge(Regression):
    """Shrink all coefficients, and keep those that differ from zero by more than chance allows.

    A ridge shares an effect among correlated predictors, so an edge may be that of a neighbour.

    Parameters
    ----------
    penalty
        By default, each response's by the marginal likelihood; for a response that is also a
        predictor, the number of predictors over that of samples.
    fdr
        The false discovery rate, within each pair of tables.
    """

    citation = (
        "Hoerl and Kennard (1970), Technometrics 12:55, with tests after Cule, Vineis and "
        "De Iorio (2011), BMC Bioinformatics 12:372."
    )

    penalty: Penalty | None = None
    fdr: float = Field(default=0.05, gt=0, le=1)

    @override
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        coef, scores = np.zeros((2, *sides.allowed.shape))
        for batch in sides.batches():
            (n, p), spectrum = batch.x.shape, Spectrum(batch.x)
            own = positions(sides.predictors, sides.responses[batch.columns])
            if (own >= 0).any():
                found, error = spectrum.ridge_without(batch.y, self.penalty or p / n, own)
            else:
                strength = self.penalty or spectrum.likeliest_strength(batch.y, batch.dof)
                found, error = spectrum.ridge(batch.y, strength)
            coef[:, batch.columns] = found
            # A coefficient is the response's product with a vector of length `error`.
            corr = found / np.where(error > 1e-9, error, np.inf) / np.sqrt(n)
            scores[:, batch.columns] = robust_scores(sides, batch, corr)
        q = q_values(sides, beyond_closure(sides, scores), self.fdr)
        return tested_network(sides, coef, scores, q, q <= self.fdr)


preset("ridge", Ridge(), "Ridge regression of each response, with its coefficients tested.")
