"""The result of trying methods on planted networks."""

from dataclasses import dataclass

import pandas as pd

from syntrophy.core.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    """How well each method recovered networks planted in simulated studies.

    Attributes
    ----------
    recovery
        Means over the studies, for each ``method``, number of ``samples`` and ``sign`` ("all",
        "positive" or "negative"): ``edges``, ``precision``, ``recall``, ``f1``, ``auc`` and
        ``aupr``. On studies with no network: the mean number of ``null_edges``, and
        ``null_any``, the share with any. ``seconds`` is the median CPU time of a fit.
    """

    recovery: pd.DataFrame
