"""Put names on the arrays that a factor method returned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.factors import Factors
from syntrophy.core.result import Run
from syntrophy.core.study import Study
from syntrophy.factors.base import (
    FactorEstimate,
    FactorMethod,
    StandardisedMethod,
    factor_columns,
    factor_names,
)
from syntrophy.prepare.adjust import unit_columns
from syntrophy.prepare.formula import formula_columns

# A metadata column is related to the factors if each of its values has about this many samples.
_SAMPLES_PER_LEVEL = 4


def label(
    estimate: FactorEstimate, method: FactorMethod, data: Data, study: Study, run: Run
) -> Factors:
    """Return the Factors of an estimate made on ``data``."""
    found, scaling, correlations, variance = estimate
    names = factor_names(found.scores.shape[1])
    samples = {"sample": pd.Index(data.samples).array}
    features = {str(name): column.array for name, column in data.features.items()}
    # pandas scans an array of text for gaps each time that it becomes a column, but not an Index.
    ids = {name: pd.Index(data.features[name]) for name in ("feature", "table")}
    tables = [block.name for block in data.blocks]
    by_feature = {"correlations": correlations, **found.by_feature}
    if found.projection is not None:
        by_feature["projection"] = found.projection
    slopes = {f"slope_{number + 1}": row for number, row in enumerate(scaling.slopes)}
    details: dict[str, Mapping[str, Any]] = {
        "variance": {"table": tables, **factor_columns(variance)},
        **{name: ids | factor_columns(matrix) for name, matrix in by_feature.items()},
        **{name: samples | factor_columns(matrix) for name, matrix in found.by_sample.items()},
        **found.details,
        "preparation": ids
        | {"floor": scaling.floor, "centre": scaling.centre, "spread": scaling.spread}
        | slopes,
    }
    if "subjects" in details:  # a method knows a subject only by the row of its first sample
        subjects = study.column(str(study.design.subject)).array.take(
            details["subjects"]["subject"]
        )
        details["subjects"] = {**details["subjects"], "subject": subjects}
    if data.size_factors.size:
        ends = {"low": data.size_factors.min(axis=0), "high": data.size_factors.max(axis=0)}
        details["log_depths"] = ends
    if found.by_table:
        details["table_scores"] = {
            "sample": np.tile(data.samples, len(found.by_table)),
            "table": np.repeat(list(found.by_table), data.n_samples),
            **factor_columns(np.vstack(list(found.by_table.values()))),
        }
    if shown := supplementary_columns(method, study):
        details["supplementary"] = samples | shown
    sheet = study.metadata.reindex(study.samples)
    if related := metadata_shares(found.scores, sheet, method.metadata_columns()):
        shares = np.array(list(related.values()))
        details["metadata_variance"] = {"column": list(related), **factor_columns(shares)}
    return Factors(
        run=run,
        details={name: pd.DataFrame(dict(table), copy=False) for name, table in details.items()},
        scores=pd.DataFrame(samples | factor_columns(found.scores)),
        loadings=pd.DataFrame(features | ids | factor_columns(found.loadings)),
        factors=pd.DataFrame({"factor": names, "variance": variance.mean(axis=0), **found.columns}),
        taxonomy=tuple(data.features.columns[2:]),
        across_tables=method.links_tables,
        levels=text_levels(study, run.options.get("adjust")),
    )


def supplementary_columns(method: StandardisedMethod, study: Study) -> dict[str, Any]:
    """Return the metadata columns that are saved beside the samples."""
    shown = dict.fromkeys([*method.supplementary, *method.metadata_columns()])
    return {name if name != "sample" else "sample_": study.column(name).array for name in shown}


def text_levels(study: Study, formula: str | None) -> dict[str, list[str]]:
    """Return the values of each text column in a formula."""
    columns = {name: study.column(name) for name in (formula_columns(formula) if formula else [])}
    return {
        name: sorted(set(column.astype(str)))
        for name, column in columns.items()
        if not pd.api.types.is_numeric_dtype(column)
    }


def metadata_shares(
    scores: Matrix, sheet: pd.DataFrame, fitted: tuple[str, ...]
) -> dict[str, Matrix]:
    """Return the share of each factor's variance that each column explains: an adjusted R²."""
    shares, whole = {}, unit_columns(scores - scores.mean(axis=0))
    for name, column in sheet.items():
        codes, levels = column.array.factorize()
        known = codes >= 0
        n, codes = int(known.sum()), codes[known]
        if name in fitted or len(levels) < 2 or n < 2 * _SAMPLES_PER_LEVEL:
            continue
        unit = whole if known.all() else unit_columns(scores[known] - scores[known].mean(axis=0))
        if pd.api.types.is_numeric_dtype(column.dtype):
            values = np.asarray(levels, np.float64)[codes]
            if not np.isfinite(values).all():
                continue
            values -= values.mean()
            explained, used = (values @ unit) ** 2 / (values @ values), 1
        elif len(levels) <= min(n / _SAMPLES_PER_LEVEL, 200):
            sums = np.eye(len(levels))[codes].T @ unit
            explained, used = (1 / np.bincount(codes)) @ sums**2, len(levels) - 1
        else:
            continue
        shares[str(name)] = np.maximum(1 - (1 - explained) * (n - 1) / (n - 1 - used), 0)
    return shares
