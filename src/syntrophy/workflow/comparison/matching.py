"""From a study to the two sets of data of a comparison: the one shown and the one permuted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices
from syntrophy._resample.relabel import Relabelling
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes, note, notes_about
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.networks import NetworkMethod
from syntrophy.prepare.depth import match_depths
from syntrophy.prepare.pipeline import prepare
from syntrophy.workflow.comparison import margins


@dataclass(frozen=True, eq=False)
class Matching:
    """Prepares a study of usable samples whose groups are ``codes``."""

    study: Study
    codes: Indices
    method: NetworkMethod
    context: Context
    adjust: str | None

    @cached_property
    def design(self) -> Relabelling:
        """The ways to relabel all the samples."""
        subjects, strata = (
            None if name is None else pd.factorize(self.study.column(name))[0].astype(np.int64)
            for name in (self.study.design.subject, self.study.design.block)
        )
        return Relabelling.of(self.codes, subjects, strata)

    def prepared(self, *, depth: bool, abundance: bool) -> tuple[Data, Data, Indices]:
        """Return the data of the networks shown, the data to permute, and the latter's groups."""
        study, weights, rng = self.study, self.design.weights(), self.context.rng("matching")
        if depth:
            study = self._each_table(
                study, lambda table, kept: match_depths(table, self.codes, weights, rng, kept)
            )
        shown = tested = prepare(study, self.method, self.context, adjust=self.adjust)
        if abundance:
            tested = margins.centre_covariates(self._levelled(study, shown, rng), self.design)
        rows = margins.equal_repeats(self.design, rng)
        return (
            shown,
            tested if len(rows) == len(self.codes) else tested.take(rows),
            self.codes[rows],
        )

    def _levelled(self, study: Study, shown: Data, rng: np.random.Generator) -> Data:
        level = self._each_table(
            study, lambda table, kept: margins.match_abundances(table, self.design, rng, kept)
        )
        changed = any(table is not study.tables[name] for name, table in level.tables.items())
        # A measured load multiplies every feature, so it shifts them all if the groups' differ.
        transforms = (self.method.transform_for(*named) for named in study.tables.items())
        if names := sorted(
            {name for transform in transforms for name in transform.metadata_columns}
        ):
            loads = pd.DataFrame({name: pd.to_numeric(study.column(name)) for name in names})
            table = Table.of(
                loads.to_numpy(float), loads.index, pd.DataFrame(index=names), "continuous"
            )
            if (lowered := margins.match_abundances(table, self.design, rng)) is not table:
                level = replace(level, metadata=study.metadata.assign(**lowered.to_frame()))
                changed = True
        if not changed:
            return shown
        try:
            with collecting_notes():
                tested = prepare(level, self.method, self.context, adjust=self.adjust)
        except InputError as error:
            raise InputError(
                f"Matching the groups' abundances left too few reads for the tests. {error} Or "
                "turn match_abundance off, and shifts in abundance may pass for changed edges."
            ) from None
        lost = shown.features["feature"][
            ~np.isin(np.arange(shown.n_features), places(tested, shown))
        ]
        if len(lost):
            note(
                f"At that level {counted(len(lost), 'feature')} no longer passed the filter, and "
                f"took no part in the tests: {listing(lost)}."
            )
        return tested

    def _each_table(self, study: Study, change: Callable[[Table, Indices], Table]) -> Study:
        tables = {}
        for name, table in study.tables.items():
            with collecting_notes():
                kept = self.method.filter_for(name).columns(table)
            with notes_about(name if len(study.tables) > 1 else None):
                tables[name] = change(table, kept)
        return replace(study, tables=tables)


def places(tested: Data, shown: Data) -> Indices:
    """Return each tested feature's position among those shown, or -1."""
    if tested.features is shown.features:
        return np.arange(shown.n_features)
    among, each = (
        pd.MultiIndex.from_frame(d.features[["feature", "table"]]) for d in (shown, tested)
    )
    return among.get_indexer(each).astype(np.int64)
