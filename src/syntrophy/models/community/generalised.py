"""The zero-inflated generalised Dirichlet-multinomial."""

from typing import ClassVar

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.compositions.sticks import Sticks
from syntrophy.core.method import preset
from syntrophy.models.community.counts import NO_INFORMATION, CountModel, Part, Solution

_PARTS = ("count", "zero", "dispersion")


class _Solution(Solution):
    def __init__(self, counts: Matrix, design: Matrix, n_parts: int) -> None:
        self.sticks, self.design, self.n_parts = Sticks(counts), design, n_parts
        designs = self._designs(design)
        peak = self.sticks.fit(designs)
        pairs = zip(peak.scores, designs, strict=True)
        influence = peak.covariance @ np.concatenate([s[:, None] * x.T for s, x in pairs], axis=1)
        variances, cuts = np.einsum("jaa->ja", peak.covariance), design.shape[1] * np.array([1, 2])
        coefs, *others = (np.split(v, cuts, axis=1) for v in (peak.coef, variances, influence))
        self.parts = dict(zip(_PARTS[:n_parts], map(Part, coefs, *others), strict=False))
        logits = np.stack([coef @ x.T for coef, x in zip(coefs, designs, strict=True)])
        self.converged = peak.converged
        # Where a group has only zeros, either part would explain them. The zero part is told to.
        count, zero = self.parts["count"], self.parts["zero"]
        self._lacking = np.minimum(count.variances, zero.variances) > NO_INFORMATION**2
        zero.estimates[self._lacking] -= count.estimates[self._lacking]
        count.estimates[self._lacking] = 0
        self.features = {
            "order": np.arange(len(counts) - 1) + 1,
            "log_likelihood": peak.log_likelihood,
            "structural_zeros": special.expit(logits[1]).mean(axis=1),
            "dispersion": special.expit(logits[2]).mean(axis=1),
            "observed_zeros": (counts[:-1] == 0).sum(axis=1),
            "expected_zeros": self.sticks.zeros(logits),
        }
        self.summary = {
            "log_likelihood": peak.log_likelihood.sum(),
            "parameters": peak.coef.size,
            "converged": bool(peak.converged.all()),
        }

    def _designs(self, design: Matrix) -> list[Matrix]:
        return [design if k < self.n_parts else design[:, :1] for k in range(3)]

    def _scores(self, designs: list[Matrix]) -> Matrix:
        peak = self.sticks.fit(designs)
        return peak.scores * peak.converged[:, None]

    @override
    def scores_of_all(self, design: Matrix) -> Matrix:
        return self._scores(self._designs(design))[: self.n_parts].reshape(-1, len(design))

    @override
    def scores_of_each(self, part: str, column: int) -> Matrix:
        designs, k = self._designs(self.design), _PARTS.index(part)
        designs[k] = np.delete(self.design, column, axis=1)
        scores, lacking = self._scores(designs)[k], self._lacking[:, column]
        if part == "zero" and lacking.any():
            without = self._scores(self._designs(designs[k]))
            scores[lacking] = (without[1] - without[0])[lacking]
        return scores


class Zigdm(CountModel):
    """Regress each taxon's share of the reads that more abundant taxa leave, and its absence.

    Parameters
    ----------
    dispersion
        Whether the terms also act on each taxon's dispersion, as a third part. Without it, a
        change in dispersion passes for one in the mean.
    """

    meanings: ClassVar = {
        "count": "log odds of the remaining reads",
        "zero": "log odds of a structural zero",
        "dispersion": "log odds of the dispersion",
    }

    dispersion: bool = True

    @override
    def solve(self, counts: Matrix, design: Matrix) -> Solution:
        return _Solution(counts, design, 3 if self.dispersion else 2)


preset(
    "zigdm",
    Zigdm(),
    "Zero-inflated generalised Dirichlet-multinomial: each taxon has its own zeros and dispersion.",
    "Tang and Chen (2019), Biostatistics 20:698.",
)
