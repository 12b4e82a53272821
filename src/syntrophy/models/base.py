"""What the models of single features share: their settings, and how their tables are finished."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field
from typing_extensions import override

from syntrophy._resample.engine import in_parallel
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.method import Context, Returns
from syntrophy.core.notes import note
from syntrophy.core.significance import Correction, corrected
from syntrophy.core.study import Study
from syntrophy.models.abundances import Abundances, Offset, RobustSize, abundances
from syntrophy.models.features.matching import matched
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.formula import formula_columns, levels_of
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.prepare.transforms import Transform

_MARKS = {
    "failed": "could not be fitted",
    "undetermined": "have a coefficient that the data do not determine",
    "untested": "have an estimate but no test, since the fit without the term is unsound",
    "separated": "have an infinite estimate, as when a group has only zeros",
}


class FormulaModel(PreparedMethod):
    """A model of how the features depend on the terms of a formula.

    Parameters
    ----------
    formula
        The terms whose effects are wanted, as in "diagnosis + age".
    reference
        The level that a factor's others are compared with, or such levels by column. By default
        the first in alphabetical order.
    correction, fdr
        The correction for testing many features, and the level at which the report counts them.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)
    returns: ClassVar[Returns] = "effects"

    formula: str | None = None
    reference: str | dict[str, str] | None = None
    correction: Correction = "bh"
    fdr: float = Field(default=0.05, gt=0, le=1)
    filter: Filter = Filter(min_samples=3, min_prevalence=0.1)

    @override
    def formulas(self) -> tuple[str, ...]:
        if not self.formula:
            raise InputError(
                'A model needs the terms whose effects are wanted: --formula "diagnosis + age".'
            )
        return (self.formula,)

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return tuple(name for formula in self.formulas() for name in formula_columns(formula))

    @override
    def references(self, study: Study) -> dict[str, str]:
        columns = self.metadata_columns()
        if not isinstance(self.reference, str):
            for name in (self.reference or {}).keys() - set(columns):
                raise unknown("column", name, columns, "the formula")
            return self.reference or {}
        levels = {
            name: sorted(set(levels_of(column)))
            for name in columns
            if not pd.api.types.is_numeric_dtype(column := study.column(name))
            or column.nunique() < 3
            or f"C({name})" in (self.formula or "")
        }
        owners = [
            name for name, own in levels.items() if self.reference.lower() in map(str.lower, own)
        ]
        if not owners:
            known = [level for own in levels.values() for level in own]
            raise unknown("level", self.reference, known, "the formula's columns")
        return dict.fromkeys(owners, self.reference)

    @override
    def check(self, data: Data) -> None:
        for formula in self.formulas():
            if re.search(r"-\s*1\b|(^|\+)\s*0\s*($|\+)", re.sub(r"`.*?`|\(.*?\)", "x", formula)):
                raise InputError(f"Every model has an intercept, so {formula!r} cannot remove it.")
            for name in formula_columns(formula):
                if len(pd.unique(data.metadata[name])) < 2:
                    raise InputError(
                        f"The column {name!r} has one value in all the samples used. Leave it out "
                        "of the formula."
                    )

    def _with_q_values(self, table: pd.DataFrame) -> pd.DataFrame:
        if "family" not in table:
            return table
        p_values, q_values = table["p_value"].to_numpy(float), np.empty(len(table))
        for rows in table.groupby("family").indices.values():
            q_values[rows] = corrected(p_values[rows], self.correction)
        table.insert(list(table).index("p_value") + 1, "q_value", q_values)
        return table.drop(columns="family")


class SizedModel(FormulaModel):
    """A model of abundances relative to each sample's size.

    Parameters
    ----------
    offset
        Each sample's size: "robust", "depth" for its total reads, or "none".
    match_depth
        Whether to thin the reads where samples' sizes clearly follow the terms. By default that
        is done under the robust offset, in the models that an offset alone does not protect.
    """

    offset: Offset = "robust"
    match_depth: bool | None = None
    transform: Transform = RobustSize()

    def thins(self) -> bool:
        """Return whether to thin the reads where samples' sizes follow the terms."""
        return self.offset == "robust" if self.match_depth is None else self.match_depth

    def sized_tables(self, data: Data, context: Context) -> list[Abundances]:
        """Return each table with its samples' sizes, thinned if those follow the terms."""
        tables = list(abundances(data, self.offset))
        if self.formulas() and self.thins():
            terms, rng = data.formulas[self.formulas()[0]], context.rng("matching")
            tables = [matched(table, terms.values, rng) for table in tables]
        return tables


class FeatureModel(SizedModel):
    """A model that is fitted to each feature on its own."""

    @abstractmethod
    def fit_some(self, some: Abundances, data: Data) -> EffectsEstimate:
        """Fit a few features. A ``family`` column says which rows are corrected together."""

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        chunks = [chunk for table in self.sized_tables(data, context) for chunk in table.chunks()]
        fitted = [self.fit_some(chunks[0], data)]  # here, where its notes are heard
        fitted += in_parallel(
            lambda k: self.fit_some(chunks[k], data),
            range(1, len(chunks)),
            workers=context.workers,
            label="Fitting features",
        )
        effects = self._with_q_values(_stacked(part.effects for part in fitted))
        for status, meaning in _MARKS.items():
            marked = effects["feature"][effects["status"] == status].nunique()
            if marked:
                told = meaning.replace("have", "has") if marked == 1 else meaning
                note(f"{counted(marked, 'feature')} {told}; the status is {status!r}.")
        scales = {
            part: " or ".join(dict.fromkeys(some.scales[part] for some in fitted))
            for part in fitted[0].scales
        }
        return EffectsEstimate(
            effects,
            self._with_q_values(_stacked(part.tests for part in fitted)),
            _stacked(part.features for part in fitted),
            {name: _stacked(part.details[name] for part in fitted) for name in fitted[0].details},
            scales,
        )


def rows(some: Abundances, blocks: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return a table from blocks of columns, each with a value or one for each feature."""
    blocks, count = list(blocks), len(some.columns)
    if not blocks:
        return pd.DataFrame()
    columns = {
        name: np.concatenate([np.broadcast_to(block[name], count) for block in blocks])
        for name in blocks[0]
    }
    return pd.DataFrame({"feature": np.tile(some.columns, len(blocks)), **columns})


def no_effects() -> pd.DataFrame:
    """Return the ``effects`` of a model without terms."""
    kinds = {"feature": int, "part": str, "term": str, "estimate": float, "std_error": float}
    kinds |= {"p_value": float, "converged": bool, "status": str, "family": str}
    return pd.DataFrame(columns=list(kinds)).astype(kinds)


def _stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables)
    return table.sort_values("feature", kind="stable", ignore_index=True) if len(table) else table
