"""What the networks share that come from Markov chains."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._resample.engine import replicates
from syntrophy._solvers.chains import split_rhat
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Columns
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.networks.joint.together import Together

Chain = TypeVar("Chain")

_LARGEST_RHAT, _LARGEST_DISAGREEMENT = 1.1, 0.1


class Sampled(Together):
    """A network from several Markov chains.

    Parameters
    ----------
    chains, sweeps
        How many chains to run, and how many sweeps of each to keep after its warm-up.
    """

    most_features: ClassVar[int]

    chains: int = Field(default=3, ge=2, le=100)
    sweeps: int = Field(default=300, ge=20, le=100_000)

    @override
    def check(self, data: Data) -> None:
        if not 2 <= data.n_features <= self.most_features:
            raise InputError(
                f"{self.tag!r} takes 2 to {self.most_features} features, not {data.n_features:,}. "
                "Choose them with filter.top, or use the method 'joint-glasso'."
            )

    def run(self, chain: Callable[[np.random.Generator], Chain], context: Context) -> list[Chain]:
        """Return the outcome of each chain."""
        numbers, seed = range(self.chains), context.seed_for("chains")
        return list(
            replicates(lambda _, rng: chain(rng), numbers, seed=seed, workers=context.workers)
        )


def convergence(traces: Matrix, probabilities: Matrix) -> Columns:
    """Judge chains, one in each row, by a count of their edges and by the edges' probabilities.

    ``rhat`` is Gelman and Rubin's split statistic. ``disagreement`` is the mean distance of a
    chain's probability from that of all, over the edges that any chain believes in.
    """
    rhat = float(split_rhat(traces))
    believed = probabilities[:, probabilities.max(axis=0) > 0.5]
    disagreement = np.abs(believed - believed.mean(axis=0)).sum() / max(believed.size, 1)
    converged = rhat <= _LARGEST_RHAT and disagreement <= _LARGEST_DISAGREEMENT
    if not converged:
        note(
            f"The chains have not converged (R-hat {rhat:.2f}; their probabilities differ by "
            f"{disagreement:.2f}). Raise 'sweeps' and 'chains', or use fewer features."
        )
    row = {"rhat": rhat, "disagreement": disagreement, "converged": converged}
    return {name: np.array([value]) for name, value in row.items()}
