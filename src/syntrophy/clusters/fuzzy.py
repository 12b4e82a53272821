"""One score for each feature that several tables measure, by the user's rules; then clusters."""

import re
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.clustering.kmeans import kmeans
from syntrophy.clusters.base import ClusterMethod, Components, Partition, Space
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.prepare.adjust import unit_columns

LEVELS = ("low", "neutral", "high")
Rule = tuple[dict[str, int], int]
"""The level that each table must have, and the level that follows."""


class FuzzyScores(ClusterMethod):
    """Score each feature by fuzzy rules on its levels in the tables, and cluster the scores.

    Parameters
    ----------
    rules
        Such as "dna=high and rna=low -> low", with semicolons between them. By default a feature
        is high or low if it is so in every table, and neutral if it is so in any.
    width
        The distance from the mean, in standard deviations, at which a value is wholly high or low.
    """

    rules: Annotated[
        tuple[str, ...], BeforeValidator(lambda v: v.split(";") if isinstance(v, str) else v)
    ] = ()
    width: PositiveFloat = 2.0

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        names, rng = space.tables.names, context.rng("starts")
        rules = [_rule(text, names) for text in self.rules if text.strip()] or [
            *((dict.fromkeys(names, level), level) for level in (0, 2)),
            *(({name: 1}, 1) for name in names),
        ]
        ids = {b.name: pd.Index(data.features["feature"].array[b.columns]) for b in data.blocks}
        used = [name for name in names if any(name in needs for needs, _ in rules)]
        common = ids[used[0]]
        for name in used:
            common = common.intersection(ids[name], sort=False)
        if common.empty:
            raise InputError(
                f"No feature has the same name in {listing(used)}. Fuzzy rules join measurements "
                "of the same things, such as a gene's DNA and RNA. For others, use 'snf'."
            )
        if len(common) < max(len(ids[name]) for name in used):
            note(f"Scored the {counted(len(common), 'feature')} that {listing(used)} all have.")
        unit = np.sqrt(data.n_samples - 1) / self.width
        levels = {
            name: unit_columns(table[:, ids[name].get_indexer(common)]) * unit
            for name, table in zip(names, space.tables.values, strict=True)
            if name in used
        }
        scores = fuzzy_scores(levels, rules)
        if not np.ptp(scores, axis=0).any():
            raise InputError("The rules give every sample the same scores. Add a high or low one.")
        places = Components(scores - scores.mean(axis=0), space.tables)
        table = {"sample": data.samples} | {
            name if name != "sample" else "sample_": column
            for name, column in zip(common, scores.T, strict=True)
        }

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            return kmeans(places.of(rows), count, rng)

        # Valleys are sought in the values, since rules that saturate would dig their own.
        return [
            Partition(
                kmeans(places.scores, count, rng), partial(refit, count), details={"fuzzy": table}
            )
            for count in space.counts
        ]


def _rule(text: str, tables: list[str]) -> Rule:
    condition, _, outcome = text.partition("->")
    terms = [term.rpartition("=") for term in re.split(r"&|\s+and\s+", condition, flags=re.I)]
    if not outcome or not all(name.strip() for name, _, _ in terms):
        raise InputError(f"Write the rule {text!r} like this: {tables[0]}=high -> high.")
    levels = [level.strip().lower() for level in [*(term[2] for term in terms), outcome]]
    names = [name.strip() for name, _, _ in terms]
    for what, given, known in [("table", names, tables), ("level", levels, LEVELS)]:
        for name in sorted(set(given) - set(known)):
            raise unknown(what, name, known, f"the rule {text.strip()!r}")
    *needed, follows = map(LEVELS.index, levels)
    return dict(zip(names, needed, strict=True)), follows


def fuzzy_scores(values: dict[str, Matrix], rules: list[Rule]) -> Matrix:
    """Fire rules by the minimum, join them by the maximum, and return the centroid (Mamdani).

    Levels are triangles of half-width 1 at -1, 0 and 1. Where no rule fires, the score is 0.
    """
    clipped = {name: np.clip(table, -1, 1) for name, table in values.items()}
    fired = np.zeros((len(LEVELS), *next(iter(values.values())).shape))
    for needs, follows in rules:
        furthest = np.max([np.abs(clipped[n] - (level - 1)) for n, level in needs.items()], axis=0)
        np.maximum(fired[follows], 1 - furthest, out=fired[follows])
    low, neutral, high = fired * (2 - fired)  # the area of a triangle cut off at that height
    # Neighbouring triangles share one of half the width and height, which counts only once.
    overlap = np.minimum(np.minimum(fired[::2], fired[1]), 0.5)
    below, above = overlap * (1 - overlap)
    area = low + neutral + high - below - above
    return (high - low - (above - below) / 2) / np.maximum(area, 1e-300)


preset(
    "fuzzy-clustering",
    FuzzyScores(),
    "Clusters of one score per feature, from your rules on tables that measure the same features.",
    "After Pavel, Sonkin and Reddy (2016), BMC Syst Biol 10:16.",
)
