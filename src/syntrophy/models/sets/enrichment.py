"""Test sets of features for an effect of the metadata, jointly over the tables."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.io.side.members import Named, Sets, file_of, sets_of
from syntrophy.models.sets import classic
from syntrophy.models.sets.draws import (
    Combination,
    Draws,
    Relabelled,
    chunks,
    effect_rows,
    merged,
    merged_if_independent,
    p_of_each,
    p_of_first,
)
from syntrophy.prepare.ranks import midranks

SHARE = "mean share of the members' variance that the term explains"


class SetMethod(Relabelled):
    """A test of known sets of features.

    Parameters
    ----------
    sets
        A GMT file, a rank of the taxonomy, or the features of each set by its name. By default the
        lowest rank that puts half of its features into sets.
    min_size
        The fewest features that a set must hold, after filtering.
    """

    sets: Named = None
    min_size: PositiveInt = 3

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"sets": file_of(self.sets)}

    def known_sets(self, data: Data) -> Sets:
        """Return the sets that are large enough."""
        return sets_of(self.sets, data.features, "sets", self.min_size)

    def set_rows(self, sets: Sets, draws: Draws, estimate: Vector, p: Vector) -> pd.DataFrame:
        """Return a row for each set. ``direction`` runs from -1, if all members fall, to 1."""
        more = {"size": sets.sizes, "direction": sets.members @ draws.signs() / sets.sizes}
        rows = effect_rows(sets.names, "set", draws.term, estimate, p, **more)
        return self.with_q_values(rows.assign(permuted=draws.permuted))


class Enrichment(SetMethod):
    """Sum each set's evidence in each table, and merge the tables under shared permutations.

    Parameters
    ----------
    statistic
        "squares" asks whether the set has any effect: it sums the squared t statistics. The others
        ask whether it has more than the rest of its table: "rank-sum" by the features' ranks,
        "logistic" by their -log p, and "hypergeometric" by those with p up to ``alpha``.
    alpha
        The p-value up to which a feature is a hit, for "hypergeometric".
    combine
        How the tables' p-values are merged: "fisher", "liptak" (all tables agree) or "tippett"
        (one table is enough).
    test
        "classic" is the textbook's p-value, which takes the features for independent, and is far
        too small for a set whose members are correlated.
    """

    part: ClassVar[str] = "set"

    statistic: Literal["squares", "rank-sum", "logistic", "hypergeometric"] = "squares"
    alpha: float = Field(default=0.05, gt=0, lt=1)
    combine: Combination = "fisher"
    test: Literal["permutation", "classic"] = "permutation"

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.test == "classic" and self.statistic == "squares":
            raise InputError("The sum of squares has no classic test. Set statistic=rank-sum.")

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        sets, effects, tests, features = self.known_sets(data), [], [], []
        members = [sets.members[:, block.columns] for block in data.blocks]
        sizes = np.column_stack([np.diff(own.indptr) for own in members])
        for draws in self.draws(data, context, len(sets.names)):
            shares = draws.shares()
            share, p_values = shares[:, 0].astype(float), p_of_first(shares)
            if self.test == "classic":
                by_table = np.column_stack(
                    [
                        self._classic(own, share[block.columns], p_values[block.columns])
                        for own, block in zip(members, data.blocks, strict=True)
                    ]
                )
                joint = self._merged_classic(by_table)
            else:
                scores = [self._scores(shares[block.columns]) for block in data.blocks]
                joint, by_table = set_p_values(members, scores, self.combine)
            rows = self.set_rows(sets, draws, sets.members @ share / sets.sizes, joint)
            effects.append(rows.assign(part=self.part))
            for k, block in enumerate(data.blocks if len(data.blocks) > 1 else ()):
                own = {"feature": sets.names, "table": block.name, "term": draws.term}
                rows = pd.DataFrame(own | {"size": sizes[:, k], "p_value": by_table[:, k]})
                tests.append(self.with_q_values(rows[sizes[:, k] > 0].copy()))
            each = {"feature": np.arange(len(share)), "term": draws.term, "share": share}
            features.append(pd.DataFrame(each | {"direction": draws.signs(), "p_value": p_values}))
        return EffectsEstimate(
            pd.concat(effects),
            pd.concat(tests) if tests else pd.DataFrame(),
            details={"members": sets.listed(), "feature_tests": pd.concat(features)},
            scales={self.part: SHARE},
        )

    def _scores(self, shares: Matrix) -> Matrix:
        """Return what each feature of one table adds to its sets in each draw."""
        if self.statistic == "squares":
            return np.divide(shares, 1 - shares, out=shares)
        if self.statistic == "rank-sum":
            return against_the_rest(ranked(shares))
        p_values = p_of_each(shares)
        if self.statistic == "logistic":  # its score test
            return against_the_rest(-np.log(p_values))
        return against_the_rest((p_values <= self.alpha).astype(np.float32))

    def _classic(self, members: sparse.csr_array, share: Vector, p_values: Vector) -> Vector:
        if self.statistic == "rank-sum":
            return classic.rank_sum(members, share)
        if self.statistic == "logistic":
            return classic.logistic(members, -np.log(p_values))
        return classic.overlap(members, p_values[None] <= self.alpha).p_value[0]

    def _merged_classic(self, by_table: Matrix) -> Vector:
        if self.statistic == "logistic":
            return classic.added_walds(by_table)
        return merged_if_independent(by_table, self.combine)


def ranked(scores: Matrix) -> Matrix:
    """Replace the scores of each draw by their ranks."""
    for columns in chunks(*scores.shape[::-1]):
        scores[:, columns] = midranks(scores[:, columns])
    return scores


def against_the_rest(scores: Matrix) -> Matrix:
    """Standardise each draw over the features, so that a set's sum compares it with the others."""
    scores -= scores.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(np.einsum("fd,fd->d", scores, scores))
    return np.divide(scores, np.where(spread > 1e-6, spread, np.inf), out=scores)


def set_p_values(
    members: Sequence[sparse.csr_array], scores: Sequence[Matrix], how: Combination
) -> tuple[Vector, Matrix]:
    """Return each set's p-value over all tables, and in each (Pesarin and Salmaso 2010)."""
    used = np.column_stack([np.diff(own.indptr) > 0 for own in members])
    joint, by_table = np.empty(len(used)), np.empty(used.shape)
    for rows in chunks(len(used), scores[0].shape[1]):
        sums = [own[rows] @ score for own, score in zip(members, scores, strict=True)]
        # A set that is its whole table sums to zero against the rest, but for rounding.
        for total, own, score in zip(sums, members, scores, strict=True):
            whole = np.diff(own.indptr)[rows] == len(score)
            if whole.any() and score.min() < 0:
                total[whole] = 0
        by_table[rows] = np.column_stack([p_of_first(total) for total in sums])
        joint[rows] = by_table[rows].min(axis=1)
        if (several := used[rows].sum(axis=1) > 1).any():
            p_values = [p_of_each(total[several]) for total in sums]
            joint[rows][several] = p_of_first(merged(p_values, list(used[rows][several].T), how))
    return joint, np.where(used, by_table, np.nan)


preset(
    "joint-enrichment",
    Enrichment(),
    "Tests which pathways, families or other sets of features follow a term, over all tables.",
    "After Poisson et al. (2011), BMC Bioinformatics 12:459.",
)
