"""What the networks share that come from Markov chains."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from pydantic import Field

from syntrophy._arrays import Matrix
from syntrophy._resample.engine import replicates
from syntrophy._solvers.chains import split_rhat
from syntrophy.core.graph import Columns
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.networks.base import NetworkMethod

Chain = TypeVar("Chain")

_LARGEST_RHAT, _LARGEST_DISAGREEMENT = 1.1, 0.1
_GROWTH = 3


class Sampled(NetworkMethod):
    """A network from several Markov chains.

    Parameters
    ----------
    chains, sweeps
        How many chains to run, and the fewest sweeps of each to keep after its warm-up.
    max_sweeps
        Chains that have not converged are run again, three times as long, up to this many sweeps.
    """

    chains: int = Field(default=3, ge=2, le=100)
    sweeps: int = Field(default=300, ge=20, le=100_000)
    max_sweeps: int = Field(default=10_000, ge=20, le=1_000_000)

    def run(
        self,
        chain: Callable[[int, np.random.Generator], Chain],
        judge: Callable[[list[Chain]], Columns],
        context: Context,
    ) -> tuple[list[Chain], Columns]:
        """Return the outcomes of ``chain(sweeps, rng)`` and their ``convergence``."""
        sweeps, seed = self.sweeps, context.seed_for("chains")

        def one(_: int, rng: np.random.Generator) -> Chain:
            return chain(sweeps, rng)

        while True:
            chains = list(replicates(one, range(self.chains), seed=seed, workers=context.workers))
            verdict = {**judge(chains), "sweeps": np.array([sweeps])}
            if verdict["converged"][0]:
                return chains, verdict
            if sweeps >= self.max_sweeps:
                note(
                    f"The chains have not converged in {sweeps:,} sweeps (R-hat "
                    f"{verdict['r_hat'][0]:.2f}; their probabilities differ by "
                    f"{verdict['disagreement'][0]:.2f}). Raise max_sweeps, or use fewer features."
                )
                return chains, verdict
            sweeps = min(_GROWTH * sweeps, self.max_sweeps)


def convergence(traces: Matrix, probabilities: Matrix) -> Columns:
    """Judge chains, one in each row, by a summary of each draw and by the edges' probabilities.

    ``r_hat`` is Gelman and Rubin's split statistic. ``disagreement`` is the mean distance of a
    chain's probability from that of all, over the edges that any chain believes in.
    """
    r_hat, flat = float(split_rhat(traces)), probabilities.reshape(len(traces), -1)
    believed = flat[:, flat.max(axis=0) > 0.5]
    disagreement = np.abs(believed - believed.mean(axis=0)).sum() / max(believed.size, 1)
    converged = r_hat <= _LARGEST_RHAT and disagreement <= _LARGEST_DISAGREEMENT
    row = {"r_hat": r_hat, "disagreement": disagreement, "converged": converged}
    return {name: np.array([value]) for name, value in row.items()}
