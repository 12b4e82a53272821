"""What the models of whole communities share."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from pydantic import Field
from typing_extensions import override

from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import notes_about
from syntrophy.models.abundances import Abundances, abundances
from syntrophy.models.base import FormulaModel
from syntrophy.models.features.matching import matched


class TableModel(FormulaModel):
    """A model of all the features of a table together.

    Parameters
    ----------
    match_depth
        Whether to thin the reads where samples' sizes clearly follow the terms.
    """

    match_depth: bool = True

    def tables(self, data: Data) -> Iterator[Abundances]:
        """Yield each table with its samples' sizes."""
        return abundances(data, "depth")

    def community(self, table: Abundances, data: Data) -> Abundances:
        """Return the columns of a table that the model describes."""
        return table

    @abstractmethod
    def fit_table(self, table: Abundances, data: Data, context: Context) -> EffectsEstimate:
        """Fit one table. A ``family`` column says which rows are corrected together."""

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        fits, terms = [], data.formulas[self.formulas()[0]]
        for table in self.tables(data):
            name = table.block.name
            with notes_about(name if len(data.blocks) > 1 else None):
                table = self.community(table, data)
                if self.match_depth:
                    table = matched(table, terms.values, context.rng("matching"))
                fit = self.fit_table(table, data, context)
            details = {key: _of_table(name, rows) for key, rows in fit.details.items()}
            fits.append(replace(fit, tests=_of_table(name, fit.tests), details=details))
        effects = _joined([fit.effects for fit in fits]).sort_values("feature", kind="stable")
        return EffectsEstimate(
            self._with_q_values(effects),
            _joined([fit.tests for fit in fits]),
            _joined([fit.features for fit in fits]),
            {key: _joined([fit.details[key] for fit in fits]) for key in fits[0].details},
            fits[0].scales,
        )


class CommunityModel(TableModel):
    """A model with a test of the whole community.

    Parameters
    ----------
    permutations
        Of each term. They follow the design's subjects and blocks.
    """

    permutations: int = Field(default=999, ge=19, le=1_000_000)


def _of_table(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    return rows if rows.empty else rows.assign(table=name)[["table", *rows]]


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)
