"""How much of each feature a term explains: as observed, and with the samples relabelled.

All features of all tables share each relabelling, so their correlations stay as they are. Every
matrix here has the draws in columns, the observed one first.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.significance import corrected
from syntrophy.core.study import Study
from syntrophy.models.base import SizedModel
from syntrophy.models.community.shuffles import Shuffles, given_columns, left_by
from syntrophy.models.design import design_of
from syntrophy.prepare.adjust import residuals, unit_columns
from syntrophy.prepare.measurements import LogIfSkewed
from syntrophy.prepare.ranks import midranks
from syntrophy.prepare.transforms import Transform

Combination = Literal["fisher", "liptak", "tippett"]

_MOST_CELLS = 250_000_000
_CHUNK_CELLS = 2**19
_FEWEST_DRAWS, _MOST_DRAWS = 999, 19_999


def chunks(count: int, width: int) -> Iterator[slice]:
    """Cut rows of this width into pieces that stay in the processor's cache."""
    step = max(_CHUNK_CELLS // width, 32)
    return (slice(start, start + step) for start in range(0, count, step))


@dataclass(frozen=True, eq=False)
class Draws:
    """One term. ``bases`` are draws by its orthonormal columns by samples.

    ``unit`` holds the features, of length 1 once the other columns are removed. ``dof`` is what
    is left when the term is removed as well.
    """

    term: str
    unit: Matrix
    bases: Matrix
    dof: int
    permuted: str

    def effects(self, unit: Matrix) -> Matrix:
        """Return the correlations of features with the term, as features by draws by columns."""
        along = unit.T @ self.bases.reshape(-1, len(unit)).T
        return along.reshape(len(along), *self.bases.shape[:2])

    def shares(self, unit: Matrix | None = None) -> Matrix:
        """Return the partial R² of each feature. Rounding makes equal labellings tie."""
        unit = self.unit if unit is None else unit
        shares = np.empty((unit.shape[1], len(self.bases)), np.float32)
        for rows in chunks(*shares.shape):
            along = self.effects(unit[:, rows])
            shares[rows] = np.einsum("fdk,fdk->fd", along, along)
        np.minimum(shares, 1 - 1e-6, out=shares)
        return cast(Matrix, shares)

    def signs(self) -> Vector:
        """Return the direction of each feature's effect; NaN for a term of several columns."""
        signs = np.sign(self.bases[0, 0] @ self.unit)
        return signs if self.bases.shape[1] == 1 else signs * np.nan


def as_normal(shares: Matrix, df: Matrix | int, dof: int) -> Matrix:
    """Return R² on the scale of a standard normal, whatever its df (Wilson and Hilferty 1931)."""
    return (np.cbrt(shares * (dof / df)) - 1 + 2 / (9 * df)) * np.sqrt(4.5 * df)


def p_of_first(statistics: Matrix) -> Vector:
    """Return, for each row, the share of the draws that reach the observed one."""
    first = statistics[:, :1]
    return np.count_nonzero(statistics >= first - 1e-6 * abs(first), axis=1) / statistics.shape[1]


def p_of_each(statistics: Matrix) -> Matrix:
    """Return the mid-p-value that each draw would have if it were the observed one."""
    p_values, count = np.empty(statistics.shape, np.float32), statistics.shape[1]
    for rows in chunks(*statistics.shape):
        p_values[rows] = (count + 0.5 - midranks(statistics[rows].T).T) / count
    return cast(Matrix, p_values)


def merged(p_values: list[Matrix], used: list[Vector], how: Combination) -> Matrix:
    """Merge the tables' p-values of each row into a statistic, over the tables ``used`` for it."""
    total = np.zeros_like(p_values[0])
    for own, mask in zip(p_values, used, strict=True):
        evidence = -(special.ndtri if how == "liptak" else np.log)(own) * mask[:, None]
        (np.maximum if how == "tippett" else np.add)(total, evidence, out=total)
    return total


def merged_if_independent(p_values: Matrix, how: Combination) -> Vector:
    """Return one p-value for each row of independent ones, in which NaN is no test."""
    count = np.count_nonzero(~np.isnan(p_values), axis=1)
    some, p_values = np.maximum(count, 1), p_values.clip(1e-300, 1 - 1e-16)
    if p_values.shape[1] == 1:
        joint = p_values[:, 0]
    elif how == "fisher":
        joint = special.chdtrc(2 * some, -2 * np.nansum(np.log(p_values), axis=1))
    elif how == "liptak":
        joint = special.ndtr(np.nansum(special.ndtri(p_values), axis=1) / np.sqrt(some))
    else:
        joint = -np.expm1(some * np.log1p(-np.fmin.reduce(p_values, axis=1)))
    return np.where(count > 0, joint, np.nan)


class Relabelled(SizedModel):
    """A method that judges its statistics by relabelling the samples, whole subjects at a time.

    Parameters
    ----------
    permutations
        By default enough for a single finding to pass the correction, from 999 to 19,999.
    """

    permutations: int | None = Field(default=None, ge=19, le=1_000_000)
    continuous: Transform = LogIfSkewed()

    @override
    def references(self, study: Study) -> dict[str, str]:
        return super().references(study) if self.formula else {}

    def logs(self, data: Data, context: Context) -> tuple[Matrix, Matrix]:
        """Return all features on the scale of a linear model, and the log reads behind them."""
        tables = self.sized_tables(data, context)
        reads = [table.reach for table in tables if table.reach is not None]
        return np.hstack([t.logs() for t in tables]), np.column_stack([data.depth[:, :0], *reads])

    def draws(
        self, data: Data, context: Context, n_tests: int, values: Matrix | None = None
    ) -> Iterator[Draws]:
        """Yield each term, given the others, for the features or for other ``values``."""
        logs, reads = self.logs(data, context)
        values = logs if values is None else values
        design = design_of(data, self.formulas()[0]).adjusted_for(reads)
        for term in dict.fromkeys(design.terms):
            tested, given = design.values[:, design.places(term)], given_columns(term, design)
            count = self._count(n_tests, max(values.shape[1], 2 * tested.size))
            shuffles = Shuffles.of(term, tested, given, data)
            bases = np.concatenate(list(shuffles.bases(count, context.rng(term))))
            dof = max(data.n_samples - given.shape[1] - tested.shape[1], 1)
            yield Draws(term, adjusted(data, values, given), bases, dof, shuffles.description)

    def _count(self, n_tests: int, width: int) -> int:
        most = _MOST_CELLS // width
        wanted = int(np.clip(round(2 * n_tests / self.fdr, -3) - 1, _FEWEST_DRAWS, _MOST_DRAWS))
        count = self.permutations or max(min(wanted, most), _FEWEST_DRAWS)
        if count > most:
            raise InputError(
                f"{count:,} permutations are too many for a study of this size: the limit is "
                f"{most:,}. Set fewer, or keep fewer features with filter.top."
            )
        if n_tests / (count + 1) > self.fdr:
            note(
                f"With {count:,} permutations and {counted(n_tests, 'test')}, a single finding "
                "cannot pass the correction. Raise the setting permutations."
            )
        return count

    def with_q_values(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows with ``q_value``, corrected as one family."""
        q_values = corrected(rows["p_value"].to_numpy(float), self.correction)
        rows.insert(list(rows).index("p_value") + 1, "q_value", q_values)
        return rows


def adjusted(data: Data, values: Matrix, columns: Matrix) -> Matrix:
    """Return what the columns leave of the values, with length 1. A gap becomes zero."""
    if not np.isnan(values).any():
        return unit_columns(left_by(values, columns))
    plain = replace(data, covariates=columns, size_factors=columns[:, :0], subjects=None)
    return unit_columns(residuals(plain, values).values)


def effect_rows(
    names: object,
    part: str,
    term: object,
    estimate: Vector,
    p_values: Vector | float,
    **more: object,
) -> pd.DataFrame:
    """Return rows of ``Effects.effects`` for estimates that have no standard error."""
    parts = pd.Index([part]).repeat(len(estimate))
    columns = {"feature": names, "part": parts, "term": term, "estimate": estimate}
    columns |= {"std_error": np.nan, "p_value": p_values, "converged": True}
    return pd.DataFrame(columns | more, copy=False)
