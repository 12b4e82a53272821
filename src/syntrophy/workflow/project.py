"""Place new samples on the factors of an earlier fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.factors import Factors
from syntrophy.core.method import Context
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.factors.base import FactorMethod
from syntrophy.factors.preparation import Scaling, repeatable
from syntrophy.prepare.formula import formula_columns, model_terms
from syntrophy.prepare.taxonomy import merged_by_rank
from syntrophy.workflow.presets import choose

_LEARNT_FROM_SAMPLES = ("C(", "bs(", "center(", "cr(", "poly(", "scale(")
_LEAST_SHARE_FOUND = 0.5


def project(factors: Factors, study: Study, *, training: Study | None = None) -> pd.DataFrame:
    """Return the scores of a study's samples on factors that were fitted before.

    The samples are prepared as the fit's were, with its features, means and slopes. A taxon that
    the new table lacks counts as zero, and another feature as missing.

    Parameters
    ----------
    training
        For a kernel method, the study that it was fitted to: a result holds none of its input.
    """
    method = choose(factors.run.settings).method
    if not isinstance(method, FactorMethod):
        raise InputError(f"Only factors can take new samples, not a {type(factors).__name__}.")
    samples, values, regressors = _standardised(factors, method, study)
    stored: dict[str, Any] = {
        name: table.select_dtypes("float").to_numpy()
        for name, table in {**factors.details, "loadings": factors.loadings[factors.names]}.items()
    }
    stored["table"] = pd.factorize(factors.loadings["table"])[0]
    stored["regressors"] = regressors
    if "dual" in stored:
        stored["training"] = _training_values(factors, method, training)
    scores = pd.DataFrame(method.place(values, stored), columns=factors.names)
    scores.insert(0, "sample", samples)
    return scores


def _training_values(factors: Factors, method: FactorMethod, training: Study | None) -> Matrix:
    if training is None:
        raise InputError(
            "A kernel method compares new samples with those that it was fitted to, and a result "
            "holds none of its input. Give that study as training=."
        )
    fitted = pd.Index(factors.scores["sample"])
    samples, values, _ = _standardised(factors, method, training.subset(fitted))
    if len(absent := fitted.difference(samples)):
        raise InputError(f"The training study lacks samples of the fit: {listing(absent)}.")
    return values[samples.get_indexer(fitted)]


def _standardised(
    factors: Factors, method: FactorMethod, study: Study
) -> tuple[pd.Index, Matrix, Matrix]:
    prepared = factors.details["preparation"]
    features = {
        str(k): pd.Index(ids) for k, ids in prepared.groupby("table", sort=False)["feature"]
    }
    if method.filter.rank is not None:
        study = merged_by_rank(study, method.filter.rank)
    tables = dict(study.tables)
    if len(tables) == len(features) == 1:
        tables = dict(zip(features, tables.values(), strict=True))
    if absent := [name for name in features if name not in tables]:
        raise InputError(
            f"The fit used the tables {listing(features)}, and the study has no {listing(absent)}. "
            "Read its tables under the same names."
        )
    samples = study.samples
    for name in features:
        table = tables[name]
        usable = table.samples[table.depth > 0] if table.compositional else table.samples
        samples = samples.intersection(usable, sort=False)
    if samples.empty:
        raise InputError(f"No sample has values in all of the tables {listing(features)}.")
    values, depths = [], [np.empty((len(samples), 0))]
    for name, ids in features.items():
        table = tables[name].take(tables[name].samples.get_indexer(samples).astype(np.int64))
        table = _as_fitted(table, name, factors)
        transform = repeatable(method.transform_for(name, table))
        transformed = transform.apply(*_with_features(table, ids, name), Context(0))
        values.append(transformed.values)
        if transformed.size_factor is not None:
            depths.append(transformed.size_factor)
    depth, ends = np.column_stack(depths), factors.details.get("log_depths", pd.DataFrame())
    if depth.shape[1] != len(ends):
        raise InputError("The new tables tell of depth as the fitted ones did not, or the reverse.")
    if len(ends):  # a curve says nothing beyond the depths that it was fitted to
        depth = depth.clip(ends["low"].to_numpy(), ends["high"].to_numpy())
    floor, centre, spread = prepared[["floor", "centre", "spread"]].to_numpy(np.float64).T
    scaling = Scaling(floor, centre, prepared.filter(like="slope_").to_numpy(np.float64).T, spread)
    regressors = np.hstack([depth, _covariates(factors, study, samples)])
    return samples, scaling.apply(np.hstack(values), regressors), regressors


def _as_fitted(table: Table, name: str, factors: Factors) -> Table:
    """Undo a guess at the scale that differs only because the new samples are few."""
    scale = factors.run.inputs[name]["scale"]
    if scale in ("continuous", "binary") and scale != table.scale:
        return replace(table, scale=scale, compositional=False)
    if scale != table.scale:
        raise InputError(
            f"The table {name!r} held {scale} in the fit, and now holds {table.scale} values. "
            f"Give {scale}, or read it with scale={scale!r}."
        )
    return table


def _with_features(table: Table, ids: pd.Index, name: str) -> tuple[Table, Indices]:
    """Return the table with the fit's features in their order, then any others."""
    absent = ids.difference(table.features.index, sort=False)
    if len(absent) > (1 - _LEAST_SHARE_FOUND) * len(ids):
        raise InputError(
            f"The table {name!r} lacks {counted(len(absent), 'feature')} of the {len(ids):,} in "
            f"the fit: {listing(absent)}. Check that features are named in the same way."
        )
    filler = np.full((table.shape[0], len(absent)), 0 if table.holds_abundances else np.nan)
    index = table.features.index.append(absent)
    order = np.r_[index.get_indexer(ids), np.flatnonzero(~index.isin(ids))]
    if isinstance(table.values, np.ndarray):
        values = np.hstack([table.values, filler])[:, order]
    else:
        values = sparse.hstack([table.values, sparse.csr_array(filler)], format="csr")[:, order]
    features = pd.DataFrame(index=index[order])
    return replace(table, values=values, features=features), np.arange(len(ids))


def _covariates(factors: Factors, study: Study, samples: pd.Index) -> Matrix:
    if not (formula := factors.run.options.get("adjust")):
        return np.empty((len(samples), 0))
    if any(call in formula.replace(" ", "") for call in _LEARNT_FROM_SAMPLES):
        raise InputError(
            f"The formula {formula!r} learns its columns from the samples of the fit, so new ones "
            "cannot follow it. Adjust for plain columns, or for terms such as I(age**2)."
        )
    sheet = pd.DataFrame(
        {name: study.column(name).loc[samples] for name in formula_columns(formula)}
    )
    for name, column in sheet.items():
        levels = factors.levels.get(str(name))
        strange = column.isna()
        if levels is not None:
            strange |= ~column.astype(str).isin(levels)
        elif not pd.api.types.is_numeric_dtype(column):
            strange |= pd.to_numeric(column, errors="coerce").isna()
        if strange.any():
            raise InputError(
                f"The fit was adjusted for {name!r}, of which {listing(samples[strange])} have no "
                f"value like those in the fit ({listing(levels or ['numbers'])})."
            )
    # Made-up rows that hold every level give the formula the columns that it had in the fit.
    count = max(map(len, factors.levels.values()), default=0)
    padded = sheet.iloc[[*range(len(sheet)), *[0] * count]].reset_index(drop=True)
    for name, levels in factors.levels.items():
        padded[name] = [*sheet[name].astype(str), *np.resize(levels, count)]
    empty = Table.of(np.zeros((len(padded), 0)), padded.index, pd.DataFrame(), "continuous")
    return model_terms(Study({"": empty}, padded), formula, padded.index).values[: len(samples)]
