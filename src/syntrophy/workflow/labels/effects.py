"""Put names on the tables that a model returned."""

import pandas as pd

from syntrophy.core.data import Data
from syntrophy.core.effects import Effects, EffectsEstimate
from syntrophy.core.method import Method
from syntrophy.core.result import Run
from syntrophy.core.study import Study


def label(estimate: EffectsEstimate, method: Method, data: Data, study: Study, run: Run) -> Effects:
    """Return the Effects of an estimate made on ``data``."""
    features = data.features.assign(prevalence=data.occurrences / data.n_samples)
    if not estimate.features.empty:
        measured = estimate.features.set_index("feature")
        taken = {name: f"{name}_annotation" for name in measured if name in features}
        features = features.rename(columns=taken).join(measured)
    return Effects(
        run=run,
        effects=_named(estimate.effects, data),
        tests=_named(estimate.tests, data),
        features=features,
        details={name: _named(table, data) for name, table in estimate.details.items()},
        taxonomy=tuple(features.columns[2 : data.features.shape[1]]),
        scales=dict(estimate.scales),
    )


def _named(table: pd.DataFrame, data: Data) -> pd.DataFrame:
    table = table.copy(deep=False)  # reset_index would copy every column
    table.index = pd.RangeIndex(len(table))
    if "feature" not in table or not pd.api.types.is_integer_dtype(table["feature"]):
        return table
    places = table["feature"].to_numpy()
    return table.assign(
        **{key: pd.Index(data.features[key]).take(places) for key in ("feature", "table")}
    )
