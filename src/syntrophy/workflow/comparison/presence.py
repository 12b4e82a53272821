"""Features that have a place in one group's network and none in another's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices
from syntrophy._resample.relabel import Relabelling
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes
from syntrophy.workflow.comparison.family import Family
from syntrophy.workflow.comparison.permutation import Plan, Values, permutation_tests

_MIN_OCCURRENCES = 3
_PERMUTATIONS = 999  # no network is fitted, so these cost next to nothing


def group_specific(
    data: Data, groups: Sequence[str], relabelling: Relabelling, plan: Plan
) -> pd.DataFrame:
    """Return the features found in at least three samples of one group and fewer of another.

    The q-values allow for all features, since any of them could have come out this way.
    """
    present, numbers = data.present.astype(np.float64), np.arange(len(groups))[:, None]

    def prevalence(labels: Indices, _: Context) -> Values:
        member = labels == numbers
        return {"presence": member @ present / member.sum(axis=1, keepdims=True)}

    observed = prevalence(relabelling.observed, plan.context)
    enough = (relabelling.observed == numbers) @ present >= _MIN_OCCURRENCES
    chosen = np.flatnonzero(enough.any(axis=0) & ~enough.all(axis=0))
    p_values = q_values = np.ones(data.n_features)
    if len(chosen):
        family = Family("presence", np.zeros(data.n_features, dtype=np.int64))
        quick = replace(plan, permutations=_PERMUTATIONS, early_stop=False, checkpoint=None)
        with collecting_notes():
            tested = permutation_tests(
                prevalence, observed, [family], relabelling, quick, "presence"
            )
        _, p_values, q_values = tested.families["presence"]
    shares = zip(groups, observed["presence"], strict=True)
    table = data.features[["feature", "table"]].assign(
        **{f"prevalence_{name}": row for name, row in shares}, p_value=p_values, q_value=q_values
    )
    return table.iloc[chosen].sort_values(["q_value", "p_value"], kind="stable", ignore_index=True)
