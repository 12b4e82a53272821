"""Probabilities of arcs, learnt from kinds of evidence and some arcs that are known."""

from os import PathLike
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import PlainValidator

from syntrophy._arrays import Vector
from syntrophy.core.errors import InputError
from syntrophy.core.notes import note

Rows = tuple[tuple[Any, ...], ...]
_FOLDS, _LEVEL = 5, 0.05
_COLUMNS = ("source", "target", "known")
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_WORDS |= dict.fromkeys(("", "na", "n/a", "nan", "<na>", "none"), np.nan)


def _numbers(column: pd.Series, separator: str, where: str) -> Vector:
    from syntrophy.io.reading.numerals import decimal_mark, is_number, to_numbers

    cells = [str(cell).strip().lower() for cell in column]
    rest = [cell for cell in cells if cell not in _WORDS]
    value = dict(_WORDS)
    if rest:
        numbers = to_numbers(rest, decimal_mark(rest, separator, may_be_counts=False))
        value.update(zip(rest, numbers.tolist(), strict=True))
    for cell in rest:
        if not is_number(cell) or not np.isfinite(value[cell]):
            raise InputError(f"{where}, column {column.name!r}: {cell!r} is no number, yes or no.")
    return np.array([value[cell] for cell in cells], np.float64)


def _rows(given: Any) -> Rows:
    """Return (source, target, known, evidence, ...) for each pair, with None for a gap."""
    where, separator = "evidence", ","
    if isinstance(given, str | PathLike):
        from syntrophy.io.options import ReadOptions
        from syntrophy.io.reading.contents import open_item

        where, options = str(given), ReadOptions().for_file()
        sheet = open_item(where, "table", options).sheet("table", options)
        given, separator = sheet.frame, sheet.separator
    elif isinstance(given, list | tuple):
        if not given:
            return ()
        given = pd.DataFrame(list(given)).rename(columns=dict(enumerate(_COLUMNS)))
    frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame()
    frame = frame.rename(columns=lambda name: str(name).strip().lower())
    kinds = [name for name in frame.columns if name not in _COLUMNS]
    if not kinds or not set(_COLUMNS) <= set(frame.columns) or frame.columns.has_duplicates:
        raise InputError(
            f"{where} must have the columns source, target and known, and one for each kind of "
            "evidence, all with different names."
        )
    pairs = frame[["source", "target"]].astype(str)
    for a, b in pairs[pairs.duplicated()].to_numpy():
        raise InputError(f"{where}: the arc from {a} to {b} has two rows. Give it one.")
    values = np.column_stack([_numbers(frame[n], separator, where) for n in ("known", *kinds)])
    arcs, others = (int(np.sum(values[:, 0] == label)) for label in (1, 0))
    if arcs + others < np.isfinite(values[:, 0]).sum():
        raise InputError(f"{where}: 'known' must be 1 for an arc, 0 for none, or else empty.")
    if min(arcs, others) < _FOLDS:
        raise InputError(
            f"{where}: learning needs {_FOLDS} known arcs and {_FOLDS} known non-arcs at least, "
            f"not {arcs} and {others}. Label more, or give probabilities in 'prior'."
        )
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return tuple(map(tuple, np.hstack([pairs.to_numpy(object), cells]).tolist()))


Evidence = Annotated[Rows, PlainValidator(_rows)]


def learnt_priors(rows: Rows) -> dict[tuple[str, str], float]:
    """Return each arc's label if it has one, and else the probability that its evidence gives."""
    if not rows:
        return {}
    from scipy.stats import mannwhitneyu
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    values = pd.DataFrame(np.array([row[3:] for row in rows], np.float64))
    known = np.array([row[2] for row in rows], np.float64)
    kinds = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    labelled = ~np.isnan(known)
    train, labels = kinds[labelled], known[labelled]
    # With equal weight on both labels, one half says nothing, however many of each were listed.
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    held = cross_val_predict(model, train, labels, cv=_FOLDS, method="predict_proba")[:, 1]
    test = mannwhitneyu(held[labels == 1], held[labels == 0], alternative="greater")
    area = test.statistic / (labels.sum() * (1 - labels).sum())
    note(f"The evidence tells known arcs from non-arcs with a held-out AUC of {area:.2f}.")
    chances = np.full(len(rows), 0.5)
    if test.pvalue <= _LEVEL:
        chances = model.fit(train, labels).predict_proba(kinds)[:, 1]
    else:
        note("That may be chance, so only the labelled pairs got a prior.")
    chances[labelled] = labels
    return {(row[0], row[1]): float(chance) for row, chance in zip(rows, chances, strict=True)}
