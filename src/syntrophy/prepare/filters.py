"""Which samples and features of a table take part."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.notes import note
from syntrophy.core.settings import Settings
from syntrophy.core.table import Table
from syntrophy.prepare.zeros import features_present

_Rules = Iterator[tuple[Mask, str]]


class Filter(Settings):
    """Set aside samples and features that hold too little information.

    Features are merged first, then samples are chosen, then features. All conditions must hold.
    Those on reads and abundance concern only tables of abundances.

    Parameters
    ----------
    rank
        Add up the features that share their taxonomy down to this column, such as "genus".
    min_depth, min_features
        A sample must have this many reads, and this many features present.
    min_relative_depth
        A sample must have this share of the median sample's reads.
    deepest
        Of those samples, keep this many with the most reads.
    min_samples, min_prevalence
        A feature must be present in this number of samples, and in this share of them. A
        measurement must also differ from its lowest and its highest value in that number.
    min_total, min_abundance
        A feature's sum over the samples must reach this number, and this share of the table's.
    top, top_by
        Of those features, keep this many with the largest sum or variance. A table that does not
        hold abundances is always ranked by variance.
    """

    rank: str | None = None
    min_depth: NonNegativeFloat = 0
    min_features: NonNegativeInt = 0
    min_relative_depth: float = Field(default=0, ge=0, lt=1)
    deepest: PositiveInt | None = None
    min_samples: PositiveInt = 1
    min_prevalence: float = Field(default=0, ge=0, le=1)
    min_total: NonNegativeFloat = 0
    min_abundance: float = Field(default=0, ge=0, lt=1)
    top: PositiveInt | None = None
    top_by: Literal["abundance", "variance"] = "abundance"

    def rows(self, table: Table) -> Indices:
        """Return the positions of the samples to keep."""
        kept = np.ones(table.shape[0], dtype=bool)
        return _apply(self._sample_rules(table, kept), kept, table.samples, "Left out", "sample")

    def columns(self, table: Table) -> Indices:
        """Return the positions of the features to keep."""
        kept, ids = np.ones(table.shape[1], dtype=bool), table.features.index
        return _apply(self._feature_rules(table, kept), kept, ids, "Set aside", "feature")

    def _sample_rules(self, table: Table, kept: Mask) -> _Rules:
        if table.compositional:
            yield table.depth == 0, "with no reads"
        if not table.holds_abundances:
            return
        if table.scale == "proportions" and (self.min_depth or self.deepest):
            raise InputError(
                "A filter on depth needs counts, but a table holds proportions. Give the counts, "
                "or set filter.min_features instead."
            )
        least = self.min_depth
        if self.min_relative_depth and table.compositional and table.scale == "counts":
            least = max(least, np.ceil(self.min_relative_depth * np.median(table.depth)))
        if least:
            yield table.depth < least, f"with fewer than {least:,.10g} reads"
        if self.min_features:
            poor = features_present(table) < self.min_features
            yield poor, f"with fewer than {counted(self.min_features, 'feature')}"
        if self.deepest:
            yield _beyond(self.deepest, table.depth, kept), f"beyond the {self.deepest:,} deepest"

    def _feature_rules(self, table: Table, kept: Mask) -> _Rules:
        n_samples = table.shape[0]
        needed = max(self.min_samples, int(np.ceil(self.min_prevalence * n_samples - 1e-9)))
        where = "no sample" if needed == 1 else f"fewer than {counted(needed, 'sample')}"
        yield table.occurrences < needed, f"found in {where}"
        yield _constant(table), "with the same value in every sample"
        if not table.holds_abundances and self.min_samples > 1:
            nearly = _varying(table) < min(self.min_samples, n_samples // 2)
            yield nearly, "with the same value in nearly every sample"
        if table.holds_abundances and (self.min_total or self.min_abundance):
            totals = table.values.sum(axis=0)
            least = max(self.min_total, self.min_abundance * totals.sum())
            yield totals < least, f"with a total below {least:,.8g}"
        if self.top:
            by_sum = table.holds_abundances and self.top_by == "abundance"
            score = table.values.sum(axis=0) if by_sum else _variances(table, kept)
            most = "abundant" if by_sum else "variable"
            yield _beyond(self.top, score, kept), f"beyond the {self.top:,} most {most}"


def _apply(rules: _Rules, kept: Mask, ids: pd.Index, verb: str, noun: str) -> Indices:
    """Strike from ``kept`` what each rule rejects, before the next rule is worked out."""
    for rejected, reason in rules:
        dropped = np.flatnonzero(rejected & kept)
        if len(dropped):
            kept[dropped] = False
            names = listing(ids.to_numpy()[dropped])
            note(f"{verb} {counted(len(dropped), noun)} {reason}: {names}.")
    return np.flatnonzero(kept)


def _beyond(count: int, score: Vector, kept: Mask) -> Mask:
    """Return all but the best of those kept. Ties go to the earlier one."""
    rejected = np.ones(len(score), dtype=bool)
    rejected[np.argsort(np.where(kept, -score, np.inf), kind="stable")[:count]] = False
    return rejected


def _constant(table: Table) -> Mask:
    constant = np.zeros(table.shape[1], dtype=bool)
    # An abundance that is zero somewhere varies, so a sparse table need not be filled in.
    suspects = np.flatnonzero((table.occurrences == table.shape[0]) | (not table.holds_abundances))
    if len(suspects):
        values = table.dense(suspects if len(suspects) < len(constant) else None)
        constant[suspects] = np.fmin.reduce(values, axis=0) == np.fmax.reduce(values, axis=0)
    return constant


def _varying(table: Table) -> np.ndarray:
    """Count each feature's values that are not its lowest, or if fewer, not its highest.

    Platforms often write a feature's lowest value wherever they did not detect it.
    """
    values = table.dense()
    above, below = values > np.fmin.reduce(values), values < np.fmax.reduce(values)
    return np.minimum(above.sum(axis=0, dtype=np.int32), below.sum(axis=0, dtype=np.int32))


def _variances(table: Table, kept: Mask) -> Vector:
    if not isinstance(table.values, np.ndarray):
        return (table.values * table.values).mean(axis=0) - table.values.mean(axis=0) ** 2
    variances = np.zeros(table.shape[1])
    variances[kept] = np.nanvar(table.values[:, kept], axis=0)
    return variances
