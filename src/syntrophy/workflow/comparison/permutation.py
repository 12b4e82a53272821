"""Run families of permutation tests on shared relabellings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.accumulate import Tally, accumulate
from syntrophy._resample.checkpoint import Checkpoint, State
from syntrophy._resample.relabel import Relabelling
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.workflow.comparison.family import Family, Significance
from syntrophy.workflow.refitting import report_failures

Values = Mapping[str, Matrix]
"""By family: a row for each group, and a column for each test."""

_FIRST_LOOK, _LOOK_EVERY = 200, 100
# A p-value is settled once it lies this many standard errors from the level.
_CLEAR = 2.6


@dataclass(frozen=True)
class Plan:
    """How many relabellings to try, and how."""

    permutations: int
    fdr: float
    centre: bool
    early_stop: bool
    context: Context
    checkpoint: Checkpoint | None = None

    @property
    def pilot(self) -> int:
        """The number of further relabellings that find each statistic's centre and spread."""
        return min(max(self.permutations // 10, 30), 100, self.permutations + 1)


class Tested(NamedTuple):
    """Each family's outcome, and the null statistics of the headline families."""

    families: dict[str, Significance]
    nulls: Mapping[str, Matrix]
    tally: Tally


def permutation_tests(
    measure: Callable[[Indices, Context], Values],
    observed: Values,
    families: Sequence[Family],
    relabelling: Relabelling,
    plan: Plan,
    stage: str,
) -> Tested:
    """Compare the observed values with those that ``measure`` gives for other labels."""
    exact = relabelling.count() <= plan.permutations + 1
    listed = np.fromiter(relabelling.others() if exact else (), (np.int16, len(relabelling.unit)))
    total = len(listed) if exact else plan.permutations
    pilot = _pilot(measure, families, relabelling, plan, stage)
    yardsticks = [family.yardstick(pilot, plan.centre) for family in families]

    def statistics(values: Values) -> list[Vector]:
        return [f.statistic(values[f.name], y) for f, y in zip(families, yardsticks, strict=True)]

    def task(number: int, rng: np.random.Generator) -> list[Vector]:
        labels = listed[number].astype(np.int64) if exact else relabelling.draw(rng)
        return statistics(measure(labels, Context.within(rng)))

    seen = statistics(observed)
    kept = [f.name for f in families if f.headline]
    state: State = {name: np.full((total, observed[name].shape[1]), np.nan) for name in kept}

    def add(number: int, outcome: list[Vector]) -> None:
        for family, statistic, reference in zip(families, outcome, seen, strict=True):
            family.count(state, statistic, reference)
            if family.name in kept:
                state[family.name][number] = statistic

    def so_far() -> dict[str, Significance]:
        return {f.name: f.significance(state, s) for f, s in zip(families, seen, strict=True)}

    def enough(done: int) -> bool:
        looking = plan.early_stop and not exact and done >= _FIRST_LOOK and not done % _LOOK_EVERY
        return looking and all(
            _settled(outcome, done, plan.fdr, name in kept) for name, outcome in so_far().items()
        )

    tally = accumulate(
        task,
        add,
        state,
        total,
        seed=plan.context.seed_for(stage),
        workers=plan.context.workers,
        label="Permutations",
        checkpoint=plan.checkpoint and plan.checkpoint.at(stage),
        enough=enough,
    )
    report_failures(tally, "permutations", "the tests")
    if exact:
        note(f"The design allows {total + 1:,} labellings. All were tried, so p-values are exact.")
    elif tally.attempted < total:
        note(
            f"Stopped after {tally.attempted:,} of {total:,} permutations, as more were very "
            "unlikely to change a conclusion. Turn early_stop off for more precise p-values."
        )
    return Tested(so_far(), {name: state[name][: tally.attempted] for name in kept}, tally)


def _pilot(
    measure: Callable[[Indices, Context], Values],
    families: Sequence[Family],
    relabelling: Relabelling,
    plan: Plan,
    stage: str,
) -> State:
    state: State = {}

    def add(_: int, values: Values) -> None:
        for family in families:
            family.learn(state, values[family.name])

    tally = accumulate(
        lambda _, rng: measure(relabelling.draw(rng), Context.within(rng)),
        add,
        state,
        plan.pilot,
        seed=plan.context.seed_for(f"{stage}-pilot"),
        workers=plan.context.workers,
        label="Pilot permutations",
        checkpoint=plan.checkpoint and plan.checkpoint.at(f"{stage}-pilot"),
    )
    report_failures(tally, "pilot permutations", "the tests")
    return state


def _settled(outcome: Significance, done: int, level: float, headline: bool) -> bool:
    """Whether nothing can still be discovered, and each headline p-value is clear of the level."""
    margin = _CLEAR * np.sqrt(level * (1 - level) / done)
    if headline and (np.abs(outcome.p_value - level) < margin).any():
        return False
    return not (outcome.q_value < level + margin).any()
