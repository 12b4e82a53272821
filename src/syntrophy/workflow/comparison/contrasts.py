"""The sets of groups that are tested: all of them, then each two on their own samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from syntrophy._arrays import Indices
from syntrophy._resample.relabel import Relabelling
from syntrophy.core.comparison import OVERALL, contrast_name
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.notes import collecting_notes, notes_about
from syntrophy.prepare.adjust import residuals
from syntrophy.prepare.pipeline import MIN_SAMPLES
from syntrophy.workflow.comparison.measurement import Fitted, Measurement, group_data
from syntrophy.workflow.comparison.parametric import discordant, fisher_test
from syntrophy.workflow.comparison.permutation import Plan, Tested, permutation_tests
from syntrophy.workflow.groups import MIN_GROUP_SIZE

_MIN_LABELLINGS = 21  # with fewer, no p-value can be below 0.05


@dataclass(frozen=True, eq=False)
class Contrast:
    """Some groups, by position, with the rows of their samples and the ways to relabel those."""

    name: str
    members: tuple[int, ...]
    rows: Indices
    relabelling: Relabelling


def contrasts_of(data: Data, codes: Indices, groups: Sequence[str], by: str) -> list[Contrast]:
    """Return the contrasts, the overall one first, or refuse a design too small to test."""
    sizes = np.bincount(codes)
    needed = max(MIN_GROUP_SIZE, data.covariates.shape[1] + MIN_SAMPLES)
    if sizes.min() < needed:
        raise InputError(
            f"Group {groups[int(sizes.argmin())]!r} of {by!r} has {sizes.min()} samples to test, "
            f"and needs {needed}. Leave it out with --groups, or adjust for less."
        )
    everyone = tuple(range(len(groups)))
    contrasts = []
    for members in dict.fromkeys([everyone, *combinations(everyone, 2)]):
        rows = np.flatnonzero(np.isin(codes, members))
        name = OVERALL if len(members) > 2 else contrast_name(*(groups[k] for k in members))
        subjects, strata = (None if c is None else c[rows] for c in (data.subjects, data.strata))
        relabelling = Relabelling.of(np.searchsorted(members, codes[rows]), subjects, strata)
        if (count := relabelling.count()) < _MIN_LABELLINGS:
            raise InputError(
                f"The subjects and blocks allow only {counted(count, 'way')} to assign {by!r} "
                f"({name}), so no p-value could fall below 0.05. Add subjects, or check that the "
                "blocks are not the groups themselves. fit --by gives the networks without tests."
            )
        contrasts.append(Contrast(name, members, rows, relabelling))
    return contrasts


def run_contrasts(
    contrasts: Sequence[Contrast], measurement: Measurement, fits: Sequence[Fitted], plan: Plan
) -> list[Tested]:
    """Test each contrast. Permuting a pair alone keeps it valid when a third group differs."""
    outcomes = []
    for number, contrast in enumerate(contrasts):
        measure = replace(measurement, data=measurement.data.take(contrast.rows))
        relabelling = contrast.relabelling
        if len(contrast.members) == len(fits):
            observed = measure.values(fits)
        else:  # a joint method fits two groups differently when it has no third
            with collecting_notes():
                observed = measure(relabelling.observed, plan.context)
        # Swapping the names of two equal groups repeats a labelling's statistics.
        distinct = min(plan.permutations, relabelling.count() // 2)
        families = measure.families(replace(plan, permutations=distinct))
        with notes_about(contrast.name if len(contrasts) > 1 else None):
            tested = permutation_tests(
                measure, observed, families, relabelling, plan, f"contrast{number}"
            )
            if measure.edge_test == "fisher":
                labels, groups = relabelling.observed, range(relabelling.n_groups)
                dof = [residuals(group_data(measure.data, labels, k)).dof for k in groups]
                tested.families["edges"] = fisher_test(observed["edges"], np.array(dof, float))
            elif measure.edge_test == "discordant":
                tested.families["edges"] = discordant(observed["edges"])
        outcomes.append(tested)
    return outcomes
