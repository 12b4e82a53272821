"""The zero-inflated generalised Dirichlet-multinomial, as one beta-binomial after another.

Each taxon takes a share of the reads that the taxa before it left. Its three predictors are the
logits of that share's mean, of its being zero, and of its dispersion 1 / (1 + a + b).
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.compositions.newton import Peak, climb
from syntrophy._solvers.compositions.rising import rising


class Sticks:
    """The counts of all taxa but the last, and the reads that are left after each."""

    def __init__(self, counts: Matrix) -> None:
        self.counts, self.rest = counts[:-1], counts[::-1].cumsum(axis=0)[::-1][1:]
        self.trials = self.counts + self.rest
        shares = (self.counts / self.trials.clip(1)).mean(axis=1).clip(1e-9, 1 - 1e-9)
        start = np.column_stack([special.logit(shares), 0 * shares - 1, np.log(shares)])
        self._start = climb(self.derivatives, [np.ones((counts.shape[1], 1))] * 3, start).coef
        # A start on the boundary would hide structural zeros that only some samples have.
        self._start[:, 1] = self._start[:, 1].clip(-3)

    def fit(self, designs: Sequence[Matrix]) -> Peak:
        """Maximise with these three designs, each an intercept and then centred columns."""
        pairs = zip(self._start.T, designs, strict=True)
        start = np.hstack([own[:, None] * np.eye(1, x.shape[1]) for own, x in pairs])
        peak = climb(self.derivatives, designs, start)
        ways = special.gammaln(self.trials + 1) - special.gammaln(self.counts + 1)
        ways -= special.gammaln(self.rest + 1)
        return peak._replace(log_likelihood=peak.log_likelihood + ways.sum(axis=1))

    def zeros(self, logits: Matrix) -> Vector:
        """Return each taxon's expected number of zeros."""
        size = np.exp(-logits[2].clip(-30, 30))
        none = rising(size * special.expit(-logits[0]), self.trials) - rising(size, self.trials)
        return (1 + special.expit(-logits[1]) * np.expm1(none[0])).sum(axis=1)

    def derivatives(self, logits: Matrix, taxa: Indices) -> tuple[Vector, Matrix, Matrix]:
        """Return what ``climb`` needs."""
        counts, (of_mean, of_zero, of_spread) = self.counts[taxa], logits.clip(-60, 30)
        mean, size = special.expit(of_mean), np.exp(-of_spread.clip(-30))
        other, zero = special.expit(-of_mean), special.expit(of_zero)
        a, b = rising(mean * size, counts), rising(other * size, self.rest[taxa])
        both = a + b - rising(size, self.trials[taxa])
        slopes = np.stack([a[1] * other - b[1] * mean, -np.ones_like(mean), -both[1]])
        drawn = np.where(counts > 0, 1, special.expit(np.minimum(both[0], 0) - of_zero))
        value = np.where(counts > 0, both[0], np.logaddexp(of_zero, both[0]))
        bends = -drawn * (1 - drawn) * slopes * slopes[:, None]
        bends[0, 0] -= drawn * (a[2] * other**2 + b[2] * mean**2 - mean * other * (a[1] + b[1]))
        bends[1, 1] += zero * (1 - zero)
        bends[2, 2] -= drawn * both[2]
        bends[0, 2] = bends[2, 0] = bends[0, 2] + drawn * (a[2] * other - b[2] * mean)
        scores = drawn * slopes
        scores[1] += 1 - zero
        return (value - np.logaddexp(0, of_zero)).sum(axis=1), scores, bends
