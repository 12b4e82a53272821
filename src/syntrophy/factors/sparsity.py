"""How many features a sparse factor keeps."""

from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.low_rank.cross_block import Rule, Scheme, Weights, cross_weights
from syntrophy.core.errors import unknown
from syntrophy.core.settings import Settings
from syntrophy.factors.preparation import Tables
from syntrophy.factors.stepwise import Deflation, Recipe, Remainder

_N_LEVELS = 6
_FEWEST = 4


class Sparsity(Settings):
    """Let each factor rest on a few features, as many as held-out samples call for.

    Parameters
    ----------
    rule
        What the level means. "count": the features to keep (Lê Cao et al. 2008). "bound": the sum
        of the weights' sizes, as a share of its largest possible value (Witten et al. 2009).
        "threshold": the share of the largest weight that is taken off all (Chun and Keleş 2010).
        "fixed": what is taken off weights of length 1 (Parkhomenko et al. 2009).
    level
        One for all tables, or one by table name. By default each factor's is tuned.
    """

    rule: Rule = "count"
    level: PositiveFloat | dict[str, PositiveFloat] | None = None

    @model_validator(mode="after")
    def _level_suits_rule(self) -> Self:
        for level in self.level.values() if isinstance(self.level, dict) else [self.level]:
            if level is not None and level != 1 and (level > 1) != (self.rule == "count"):
                needed = "1 or more" if self.rule == "count" else "at most 1"
                raise ValueError(f"by the rule {self.rule!r}, a level is {needed}")
        return self

    def levels(self, tables: Tables, dense: tuple[int, ...] = ()) -> Matrix:
        """Return the levels to try, the sparsest first, with NaN for the ``dense`` tables."""
        if self.level is None:
            levels = np.column_stack([self._grid(table.shape[1]) for table in tables.values])
        elif isinstance(self.level, dict):
            for name in self.level.keys() - tables.names:
                raise unknown("table", name, tables.names, "this fit")
            levels = np.array([[self.level.get(name, np.nan) for name in tables.names]])
        else:
            levels = np.full((1, len(tables.names)), self.level)
        levels[:, list(dense)] = np.nan
        return levels

    def _grid(self, width: int) -> Vector:
        counts = np.geomspace(min(_FEWEST, max(width // 4, 1)), max(width // 2, 1), _N_LEVELS)
        if self.rule == "count":
            return counts.round()
        if self.rule == "bound":  # about as many features then stay
            return np.sqrt(np.maximum(0.6 * counts, 1) / width)
        if self.rule == "fixed":  # unrelated features have weights near 1 / sqrt(width)
            return np.linspace(3.5, 0.5, _N_LEVELS) / np.sqrt(width + 30)
        return np.linspace(0.85, 0.1, _N_LEVELS)


def covariance_recipe(
    tables: Tables,
    sparsity: Sparsity | None,
    deflation: Deflation,
    *,
    dense: tuple[int, ...] = (),
    links: Matrix | None = None,
    scheme: Scheme = "sum",
) -> Recipe:
    """Return the recipe for weights of unit length whose scores covary most."""

    def solve(remainder: Remainder, levels: Matrix) -> Weights:
        tolerance, most = remainder.precision
        return cross_weights(
            remainder.train,
            levels if sparsity else None,
            sparsity.rule if sparsity else "count",
            links=links,
            scheme=scheme,
            tolerance=tolerance,
            most=most,
        )

    if sparsity is None:
        return Recipe(solve, deflation)
    return Recipe(solve, deflation, sparsity.levels(tables, dense), sparsity.rule, rotates=False)
