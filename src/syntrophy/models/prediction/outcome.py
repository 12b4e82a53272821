"""From a metadata column to a target, its folds, and tables whose depth does not give it away."""

from dataclasses import replace

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.notes import note, notes_about
from syntrophy.factors.outcome import Outcome
from syntrophy.models.abundances import abundances, smallest_of
from syntrophy.models.design import grouping
from syntrophy.models.features.matching import matched
from syntrophy.models.prediction.performance import units_by_class
from syntrophy.models.prediction.target import Target
from syntrophy.prepare.formula import levels_of

_LEAST_PER_CLASS, _LEAST_UNITS = 4, 8


def target_of(
    data: Data, name: str, classes: bool | tuple[str, ...]
) -> tuple[Data, Target, list[str]]:
    """Return the samples of the chosen classes, their outcome, and the classes' names."""
    column, chosen = data.metadata[name], () if isinstance(classes, bool) else classes
    if classes or len(pd.unique(column)) == 2:
        column = levels_of(pd.Series(column)).to_numpy(object)
    if chosen:
        spelt = {text.casefold(): text for text in column} | {text: text for text in column}
        for level in chosen:
            if level.casefold() not in spelt:
                raise unknown("level", level, sorted(set(column)), f"the column {name!r}")
        order = pd.Index(spelt.get(level, spelt[level.casefold()]) for level in chosen).unique()
        place = order.get_indexer(pd.Index(column))
        if (place < 0).any():
            note(f"Left out {counted(int(np.sum(place < 0)), 'sample')} of other classes.")
        data, column = data.take(np.flatnonzero(place >= 0)), place[place >= 0]
    values, names, codes = Outcome.of(name, column, classes=bool(chosen))
    names = list(order) if chosen else names
    groups, zeros = grouping(data), np.zeros(data.n_samples, np.int64)
    units = np.arange(data.n_samples) if groups is None else groups.codes
    by_block = groups is not None and (
        data.subjects is None or len(set(data.subjects)) == len(units)
    )
    strata = zeros if data.strata is None or by_block else data.strata
    values = values[:, 1:] if len(names) == 2 else values
    return data, Target(values, codes, units, strata), [] if codes is None else names


def dealt(target: Target, names: list[str], folds: int, rng: np.random.Generator) -> Indices:
    """Return each sample's fold, or refuse an outcome that too few subjects can teach."""
    n_units = int(target.units.max()) + 1
    noun = "sample" if n_units == len(target.units) else "subject"
    if n_units < _LEAST_UNITS:
        raise InputError(
            f"Cross-validation needs at least {_LEAST_UNITS} {noun}s, and there are {n_units}."
        )
    most = n_units // 2
    if target.codes is not None:
        sizes = units_by_class(target)
        if (most := int(sizes.min())) < _LEAST_PER_CLASS:
            raise InputError(
                f"The class {names[sizes.argmin()]!r} has {counted(most, noun)}, and each needs "
                f"{_LEAST_PER_CLASS}. Name the classes to use, as in --set classes=A,B."
            )
    if most < folds:
        note(f"There are too few {noun}s for {folds} folds, so {most} were used.")
    fold_of = target.folds(min(folds, most), rng)
    for number in range(fold_of.max() + 1):
        if not np.ptp(target.values[fold_of != number], axis=0).all():
            raise InputError(
                f"The outcome varies in too few {noun}s: without one fold, nothing is left to "
                "learn from. Choose another outcome, or merge rare classes."
            )
    return fold_of


def at_one_depth(data: Data, target: Target, rng: np.random.Generator) -> Data:
    """Thin the tables whose depth follows the outcome: trees and kernels read it from the zeros."""
    outcome = target.values[:, 1:] if target.n_classes > 2 else target.values
    for k, table in enumerate(abundances(data, "depth")):
        with notes_about(table.block.name if len(data.blocks) > 1 else None):
            thinned = matched(table, outcome, rng, "the outcome")
        if thinned.unmatched and table.reach is not None:
            data = replace(data, covariates=np.column_stack([data.covariates, table.reach]))
        elif thinned is not table:
            values, present, depth = data.values.copy(), data.present.copy(), data.depth.copy()
            values[:, table.columns], present[:, table.columns] = thinned.values, thinned.values > 0
            rest = (depth[:, k] - table.values.sum(axis=1)) * np.exp(thinned.offset - table.offset)
            depth[:, k] = np.maximum(thinned.values.sum(axis=1) + rest, smallest_of(thinned.values))
            data = replace(data, values=values, present=present, depth=depth)
    return data
