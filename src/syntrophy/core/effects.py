"""The result of a model: how far each term moves each feature."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from syntrophy.core.result import Result


@dataclass(frozen=True, eq=False)
class EffectsEstimate:
    """The tables of ``Effects`` before they are labelled.

    In any of them, a ``feature`` column of integers holds positions among the data's columns.
    """

    effects: pd.DataFrame
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    scales: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effects(Result):
    """Estimates and tests of a model's terms.

    Attributes
    ----------
    effects
        One row for each ``feature``, ``part`` ("count" or "zero") and ``term``: ``estimate``,
        ``std_error``, ``p_value``, ``q_value``, and ``converged``, which is false where there is
        no finite estimate. ``status`` tells why. The zero part models absence.
    tests
        Tests of several coefficients at once: all levels of a factor, or ``part`` "both".
    features
        One row for each feature: its taxonomy and prevalence, and how well the model fits it.
    scales
        What an estimate means in each part, such as "log fold change".
    """

    effects: pd.DataFrame
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    taxonomy: tuple[str, ...] = ()
    scales: Mapping[str, str] = field(default_factory=dict)
