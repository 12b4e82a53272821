"""What the penalised models of several groups share."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.networks.graphical.criteria import Candidates, best_of
from syntrophy.networks.joint.stack import by_group, pooled
from syntrophy.networks.joint.together import Together
from syntrophy.networks.scored import OnScores

Groups = tuple[Matrix, Matrix | None, Vector, Mask]
"""The arguments of a ``StackedPath``."""


class Joint(Together, OnScores):
    """A penalised method that fits all groups at once.

    Parameters
    ----------
    group_weights
        Whether each group's likelihood counts by its "size", or all are "equal".
    """

    matrices_per_path = 12
    max_features = 4_000

    group_weights: Literal["size", "equal"] = "size"

    def estimate_stacked(self, data: Data, context: Context) -> NetworkEstimate:
        """Return the side-by-side networks of pooled groups."""
        return OnScores.estimate(self, data, context)

    @override
    def estimate_together(
        self, parts: Sequence[Data], names: Sequence[str], context: Context
    ) -> list[NetworkEstimate]:
        return by_group(self.estimate_stacked(pooled(parts), context), len(parts))

    def groups(self, data: Data, context: Context, weights: Matrix | None) -> Groups:
        """Summarise each group of pooled samples. Covariates are adjusted for within each."""
        parts = split(data)
        sizes = np.array([part.n_samples for part in parts], float)
        sizes = sizes / sizes.mean() if self.group_weights == "size" else np.ones(len(parts))
        corr = np.array([self.correlations(part, context) for part in parts])
        return corr, weights, sizes, np.array([part.present.any(axis=0) for part in parts])


class Linked(Joint):
    """A joint method with a second penalty, which makes the groups alike.

    Parameters
    ----------
    similarity_penalty
        That penalty, as a multiple of ``penalty``. Of several values, EBIC or cross-validation
        chooses one; otherwise the first is used.
    """

    similarity_penalty: Candidates = (0.25, 0.05, 1.0)

    @override
    def estimate_stacked(self, data: Data, context: Context) -> NetworkEstimate:
        def fit(similarity: float) -> NetworkEstimate:
            fixed = self.model_copy(update={"similarity_penalty": (similarity,)})
            return Joint.estimate_stacked(fixed, data, context)

        several = data.groups is not None and data.groups.any()
        return best_of("similarity_penalty", self.similarity_penalty if several else (0.0,), fit)


def split(data: Data) -> list[Data]:
    """Return the groups of pooled samples."""
    assert data.groups is not None
    return [data.take(np.flatnonzero(data.groups == k)) for k in np.unique(data.groups)]
