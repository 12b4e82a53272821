"""What the penalised models of several groups share."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.networks.criteria import Candidates, best_of
from syntrophy.networks.joint.stack import by_group, pooled
from syntrophy.networks.scored import OnScores
from syntrophy.networks.tables import restricted

_MOST_GROUPS = 30

Groups = tuple[Matrix, Matrix | None, Vector, Mask]
"""The arguments of a ``StackedPath``."""


def note_one_group() -> None:
    """Say that a joint method has nothing to join."""
    note("No groups were given, so one network was fitted. Name their column with --by.")


class Joint(OnScores):
    """A penalised method that fits all groups at once.

    Parameters
    ----------
    group_weights
        Whether each group's likelihood counts by its "size", or all are "equal".
    """

    matrices_per_path = 12

    group_weights: Literal["size", "equal"] = "size"

    def estimate_stacked(self, data: Data, context: Context) -> NetworkEstimate:
        """Return the side-by-side networks of pooled groups."""
        return super().estimate(data, context)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        note_one_group()
        return self.estimate_stacked(pooled([data]), context)

    @override
    def fitted_groups(self, parts: Mapping[str, Data], context: Context) -> list[NetworkEstimate]:
        if len(parts) == 1:
            return super().fitted_groups(parts, context)
        if len(parts) > _MOST_GROUPS:
            raise InputError(
                f"A joint model takes at most {_MOST_GROUPS} groups, not {len(parts)}. Name fewer "
                "with --groups, or fit each alone with the method 'direct'."
            )
        data = pooled(list(parts.values()))
        estimates = by_group(self.estimate_stacked(data, context), len(parts))
        return [restricted(estimate, data) for estimate in estimates]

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
    similarity
        That penalty, as a multiple of ``penalty``. Of several values, EBIC or cross-validation
        chooses one; otherwise the first is used.
    """

    similarity: Candidates = (0.25, 0.05, 1.0)

    @override
    def estimate_stacked(self, data: Data, context: Context) -> NetworkEstimate:
        def fit(similarity: float) -> NetworkEstimate:
            fixed = self.model_copy(update={"similarity": (similarity,)})
            return Joint.estimate_stacked(fixed, data, context)

        several = data.groups is not None and data.groups.any()
        return best_of("similarity", self.similarity if several else (0.0,), fit)


def split(data: Data) -> list[Data]:
    """Return the groups of pooled samples."""
    assert data.groups is not None
    return [data.take(np.flatnonzero(data.groups == k)) for k in np.unique(data.groups)]
