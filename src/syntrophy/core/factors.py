"""Factors as users see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

import syntrophy
from syntrophy.core.network import Network
from syntrophy.core.result import Result
from syntrophy.core.study import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Factors(Result):
    """A few directions that sum up the samples of one table or several.

    Attributes
    ----------
    scores
        ``sample``, then ``factor_1``, ``factor_2`` and so on.
    loadings
        ``feature``, ``table``, the taxonomy, then each feature's weight in each factor.
    factors
        For each ``factor``, its share of the ``variance`` and whether it is ``supported``. Where
        it links tables, also their ``correlation``, ``held_out_correlation`` and ``p_value``.
    taxonomy
        The columns of ``loadings`` that hold the taxonomy, from the highest rank down.
    across_tables
        Whether the factors were chosen to link tables, rather than to sum them up.
    levels
        The values of each text column that was adjusted for, which new samples must share.
    """

    scores: pd.DataFrame
    loadings: pd.DataFrame
    factors: pd.DataFrame
    taxonomy: tuple[str, ...] = ()
    across_tables: bool = False
    levels: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The columns of ``scores`` and ``loadings`` that hold the factors."""
        return self.factors["factor"].tolist()

    def project(self, study: Study, **options: Any) -> pd.DataFrame:
        """Return the scores of new samples. See ``syntrophy.project``."""
        return syntrophy.project(self, study, **options)

    def network(self, **options: Any) -> Network:
        """Return the network of features that the factors imply: ``syntrophy.factor_network``."""
        return syntrophy.factor_network(self, **options)
