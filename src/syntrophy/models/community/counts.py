"""Regressions of a sample's counts given their total: the tables and tests that they share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.regression.exchangeable import group_sums
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.models.abundances import Abundances, abundances
from syntrophy.models.base import no_effects, rows
from syntrophy.models.community.base import CommunityModel
from syntrophy.models.community.shuffles import Shuffles, given_columns, left_by, permutation_p
from syntrophy.models.design import Design, design_of, grouping
from syntrophy.models.features.randomisation import Residuals, score_test

POOLED = -1  # stands for the reads of the features that the filter set aside
# On a standardised column: an error that tells nothing, and an estimate that has run off.
NO_INFORMATION, _RUN_OFF = 5.0, 8.0
_MOST_CELLS = 50_000_000


class Part(NamedTuple):
    """Estimates and their variances under the model, as taxa by columns.

    ``influence`` adds an axis: how far each sample moves each estimate. If the estimates are
    relative to the typical taxon, ``common`` is what was taken from each column's.
    """

    estimates: Matrix
    variances: Matrix
    influence: Matrix
    common: Vector | None = None

    def errors(self, groups: Grouping | None) -> Matrix:
        """Return the larger of the model's and the sandwich's standard errors."""
        moves = group_sums(self.influence.reshape(self.estimates.size, -1), groups)
        units, k = moves.shape[1], self.estimates.shape[1]
        sandwich = (moves**2).sum(axis=1).reshape(self.estimates.shape) * units / max(units - k, 1)
        return np.sqrt(np.maximum(sandwich, self.variances))


class Solution(ABC):
    """A fitted model. Its arrays cover the first taxa of the counts, perhaps not the last."""

    parts: dict[str, Part]
    converged: Mask
    features: dict[str, Any]
    summary: dict[str, Any]

    @abstractmethod
    def scores_of_all(self, design: Matrix) -> Matrix:
        """Return the scores of the whole model refitted on a smaller design, samples in columns."""

    @abstractmethod
    def scores_of_each(self, part: str, column: int) -> Matrix:
        """Return each taxon's scores when it alone lacks this coefficient."""


def check_counts(data: Data, instead: str) -> None:
    """Refuse tables that are not whole counts of at least two taxa."""
    for table in abundances(data, "none"):
        if not table.as_read or table.block.scale != "counts" or (table.values % 1).any():
            raise InputError(
                f"This model needs whole counts as they were read, and the table "
                f"{table.block.name!r} holds other values. Use --method {instead}."
            )
        if table.block.n_features < 2:
            raise InputError(
                f"A community needs two features or more, and {table.block.name!r} has one that "
                "passes the filter. Loosen the filter, or use --method nb."
            )


def with_the_rest(table: Abundances, data: Data) -> Abundances:
    """Return the table by falling abundance, then the other features' reads if there are any."""
    depth = data.depth[:, data.blocks.index(table.block)]
    table = table.take(np.argsort(-(table.values.T / depth.clip(1)).sum(axis=1), kind="stable"))
    rest = np.round(depth - table.values.sum(axis=1)).clip(0)
    if not rest.any():
        return table
    values = np.column_stack([table.values, rest])
    return replace(table, columns=np.append(table.columns, POOLED), values=values)


def standardised(design: Design) -> tuple[Design, Vector]:
    """Return the design with centred columns of unit variance, and the scale of each."""
    scales = np.append(1, design.values[:, 1:].std(axis=0))
    values = (design.values - design.values.mean(axis=0)) / scales
    values[:, 0] = 1
    return replace(design, values=values), scales


def typical(effects: Vector, weights: Vector) -> Vector:
    """Return the weights of the taxa with the middle half of the effects: no bloom is there."""
    ranks, end = effects.argsort().argsort(), round(len(effects) / 4 - 0.01)
    weights = weights * (end <= ranks) * (ranks < len(effects) - end)
    return weights / weights.sum()


def unit_scores(scores: Matrix, given: Matrix) -> Matrix:
    """Return the scores that carry information, with samples in rows and each of length 1."""
    left = left_by(scores.T, given)
    sizes = np.linalg.norm(left, axis=0)
    return left[:, sizes > 1e-2] / sizes[sizes > 1e-2]


class CountModel(CommunityModel):
    """A regression of all of a table's counts, whose terms are tested by their scores."""

    meanings: ClassVar[dict[str, str]]
    max_features: ClassVar[int] = 5_000

    @abstractmethod
    def solve(self, counts: Matrix, design: Matrix) -> Solution:
        """Fit counts, with taxa in rows, on a standardised design."""

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        check_counts(data, "permanova")
        if (most := max(block.n_features for block in data.blocks)) > self.max_features:
            raise InputError(
                f"This model takes up to {self.max_features:,} features, not {most:,}. Set "
                "filter.top or filter.rank; the others' reads are then pooled."
            )

    @override
    def community(self, table: Abundances, data: Data) -> Abundances:
        return with_the_rest(table, data)

    @override
    def fit_table(self, table: Abundances, data: Data, context: Context) -> EffectsEstimate:
        (design, scales), groups = standardised(design_of(data, self.formulas()[0])), grouping(data)
        if table.values.size * len(scales) > _MOST_CELLS:
            raise InputError(
                f"Samples times features times the formula's columns must be {_MOST_CELLS:,} at "
                "most. Set filter.top or filter.rank, or use --method nb."
            )
        solution = self.solve(np.ascontiguousarray(table.values.T), design.values)
        taxa = table.take(slice(len(solution.converged)))
        if failed := int(np.sum(~solution.converged & (taxa.columns != POOLED))):
            note(
                f"The fit of {counted(failed, 'feature')} did not converge; the status is 'failed'."
            )
        blocks = []
        for name, part in solution.parts.items():
            errors = part.errors(groups)
            for k, (column, term) in enumerate(zip(design.names, design.terms, strict=True), 1):
                p_value = _p_values(solution.scores_of_each(name, k), design, k, groups)
                found = _marked(part, errors, k, np.ptp(design.values[:, k]), solution.converged)
                found["estimate"], found["std_error"] = (
                    found[key] / scales[k] for key in ("estimate", "std_error")
                )
                found["p_value"] = np.where(np.isnan(found["estimate"]), np.nan, p_value)
                if part.common is not None:
                    found["common_shift"] = part.common[k] / scales[k]
                blocks.append({"part": name, "term": column, **found, "family": term})
        tests = [
            self.whole_test(term, design, solution, data, context)
            for term in dict.fromkeys(design.terms)
        ]
        return EffectsEstimate(
            named_rows(taxa, blocks) if blocks else no_effects(),
            pd.DataFrame(tests),
            named_rows(taxa, [{"n": data.n_samples, **solution.features}]),
            {"fit": pd.DataFrame([solution.summary])},
            {name: self.meanings[name] for name in solution.parts},
        )

    def whole_test(
        self, term: str, design: Design, solution: Solution, data: Data, context: Context
    ) -> dict[str, Any]:
        """Return a term's row of ``tests``."""
        given, places = given_columns(term, design), design.places(term)
        shuffles = Shuffles.of(term, design.values[:, places], given, data)
        scores = unit_scores(solution.scores_of_all(given), given)
        if scores.shape[1] > len(scores):  # the same sums of squares, from fewer columns
            scores = np.asarray(np.linalg.qr(scores.T, mode="r")).T
        (squares,) = shuffles.explained(
            lambda x: [((x @ scores) ** 2).sum(axis=1)], self.permutations, context.rng(term)
        )
        total = max(np.sum(scores**2), 1e-300)
        return {
            "term": term,
            "df": len(places),
            "r2": squares[0] / total,
            "p_value": permutation_p(squares),
            "chance_r2": np.quantile(squares[1:], 0.95) / total,
            "permuted": shuffles.description,
        }


def named_rows(taxa: Abundances, blocks: list[dict[str, Any]]) -> pd.DataFrame:
    """Return the table of these blocks of columns, without the pooled rest."""
    table = rows(taxa, blocks)
    return table[table["feature"] != POOLED]


def _marked(part: Part, errors: Matrix, k: int, span: float, converged: Mask) -> dict[str, Any]:
    estimate = part.estimates[:, k]
    sound = converged & (part.variances[:, k] < NO_INFORMATION**2)
    separated = converged & ~sound & (np.abs(estimate) * span > _RUN_OFF)
    return {
        "estimate": np.select(
            [sound, separated], [estimate, np.copysign(np.inf, estimate)], np.nan
        ),
        "std_error": np.where(sound, errors[:, k], np.nan),
        "p_value": np.nan,
        "converged": sound,
        "status": np.select(
            [sound, separated, converged], ["ok", "separated", "undetermined"], "failed"
        ),
    }


def _p_values(scores: Matrix, design: Design, k: int, groups: Grouping | None) -> Vector:
    """Refer each taxon's score to what drawing column k again would give."""
    weights = np.broadcast_to((scores**2).mean(axis=1, keepdims=True) + 1e-12, scores.shape).copy()
    null = Residuals(scores, weights, weights, np.ones(scores.shape, bool), np.zeros(len(scores)))
    others, product = np.delete(design.values, k, axis=1), ":" in design.terms[k - 1]
    return score_test(null, design.values[:, k], others, groups, product=product)
