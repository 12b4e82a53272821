"""Decide which columns of a table hold its ids, its annotations and its values."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.notes import note
from syntrophy.io.options import FileOptions
from syntrophy.io.reading import words
from syntrophy.io.reading.cells import Cells, naming_columns
from syntrophy.io.reading.grid import Grid
from syntrophy.io.reading.labelled import Labelled, as_text, check_ids, described
from syntrophy.io.reading.numerals import MISSING, NO_NUMBER, is_number, to_numbers
from syntrophy.io.reading.taxonomy import rank_named

_Texts = dict[int, list[str]]


def label(cells: Cells, options: FileOptions) -> Labelled:
    """Return the values of a table with their ids, refusing any cell that is not a number."""
    names = cells.names
    for name in filter(None, [options.id_column, *options.annotations]):
        if name not in names:
            raise unknown("column", name, filter(None, names))
    labels, late = _sort_texts(cells, options)
    positions = np.setdiff1d(np.arange(len(names)), list(cells.texts))
    values = cells.numbers
    if late:
        added = np.column_stack([to_numbers(column, cells.decimal) for column in late.values()])
        positions = np.append(positions, list(late))
        if isinstance(values, np.ndarray):
            values = np.hstack([values, added])
        else:
            values = sparse.hstack([values, sparse.csr_array(added)], "csr")
        values = values[:, np.argsort(positions)]
        positions = np.sort(positions)
    if not labels or not len(positions):
        raise InputError(
            f"No columns of numbers were found under {listing(map(repr, names), 3)}. Check that it "
            "is the table of abundances, and give --separator or --header-row if so."
        )
    id_at, ids = _ids(names, labels, options.id_column)
    is_mothur = [words.key(name) for name in names[:3]] == words.MOTHUR_HEADER
    lines = cells.grid.lines if cells.grid else None
    if cells.grid and not (is_mothur and len(set(labels[0])) > 1):
        _check_widths(cells.grid, values, positions, options)
    for at, column in late.items():
        _check_numbers(cells, at, column, ids, options)
    extra = {
        names[at] or f"column {at + 1}": column
        for at, column in labels.items()
        if at != id_at and not (_counts_rows(column) and _names(words.ROW_NUMBER, names[at]))
    }
    subheaders = {name: [row[at] for at in positions] for name, row in cells.subheaders.items()}
    columns = described([names[at] for at in positions], subheaders)
    id_name = "lineage" if id_at is None else names[id_at]
    table = Labelled(values, described(ids, extra), columns, id_name=id_name)
    table = _without_padding(table)
    if is_mothur:
        return _mothur(table, labels[0], labels[1], options.rank)
    if (wide := _widened(table)) is not None:
        return wide
    _check_header(table)
    if lines and len(table.rows) == len(lines):
        ids_but_totals = table.rows.index[: None if table.rows.index[-1] else -1]
        check_ids(ids_but_totals, "row", lines)
    return table


def _names(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.fullmatch(words.key(name)) is not None


def _sort_texts(cells: Cells, options: FileOptions) -> tuple[_Texts, _Texts]:
    """Return the columns that label rows, and those that are values after all."""
    labels: _Texts = {}
    late: _Texts = {}
    naming = naming_columns(cells.names, options)
    for at, column in sorted(cells.texts.items()):
        name = cells.names[at]
        if not name and not any(column):
            continue
        if at in naming or not (labels or late):
            labels[at] = column
            continue
        some = [cell for cell in column[:: len(column) // 500 + 1] if cell not in MISSING]
        some = some or [cell for cell in column if cell not in MISSING]
        numbers = sum(is_number(cell) or bool(NO_NUMBER.fullmatch(cell)) for cell in some)
        classifies = rank_named(name) or _names(words.LINEAGE, name)
        (labels if 2 * numbers < len(some) or classifies else late)[at] = column
    first, *others = labels or [0]
    last = len(cells.names) - 1
    at_end = others[-1:] == [last] and 2 * others[0] > last
    if at_end and _ids_come_last(cells, first, told=cells.names[last] == options.id_column):
        late = {first: labels.pop(first)} | late
    return labels, late


def _ids_come_last(cells: Cells, first: int, *, told: bool) -> bool:
    start, end = cells.names[first], cells.names[-1]
    if _names(words.ANY_ID, start) or _names(words.ROW_NUMBER, start):
        return False
    named = told or not end or _names(words.ANY_ID, end)
    return named and all(map(is_number, cells.texts[first]))


def _counts_rows(column: list[str]) -> bool:
    numbers = [cell for cell in column if cell]
    return all(map(str.isdecimal, numbers)) and all(np.diff(np.array(numbers, dtype=float)) > 0)


def _ids(names: list[str], labels: _Texts, told: str | None) -> tuple[int | None, list[str]]:
    """Return the position of the id column, if there is one, and the ids."""
    if len(labels) == 1:
        return next(iter(labels.items()))
    ranks = [at for at in labels if rank_named(names[at])]
    lineages = [at for at in labels if _names(words.LINEAGE, names[at])]
    others = [at for at in labels if at not in ranks and at not in lineages]
    numbering = [
        at for at in others if _names(words.ROW_NUMBER, names[at]) and _counts_rows(labels[at])
    ]
    others = [at for at in others if at not in numbering]
    distinct = [at for at in labels if len(set(labels[at])) == len(labels[at])]
    first = min(labels.keys() - numbering, default=numbering[0] if numbering else 0)
    choices = [
        *(at for at in labels if names[at] == told),
        *(at for at in others if _names(words.SAMPLE_ID, names[at])),
        *(
            at
            for at in others
            if at == first and (not names[at] or _names(words.ANY_ID, names[at]))
        ),
        *(at for at in others if _names(words.ANY_ID, names[at])),
        *(at for at in distinct if at == first and (len(ranks) < 2 or at in others)),
        *(at for at in others if at in distinct),
        *numbering,
    ]
    if not choices and len(ranks) > 1:
        return None, [";".join(row) for row in zip(*(labels[at] for at in ranks), strict=True)]
    at = choices[0] if choices else first
    return at, labels[at]


def _check_widths(grid: Grid, values: Any, positions: Any, options: FileOptions) -> None:
    """Refuse a row that ends before the values do, or has more of them than the header."""
    expected = 1 + max(at for at, name in enumerate(grid.header) if name or at == 0)
    named = int(np.searchsorted(positions, expected))
    wrong = np.flatnonzero(~np.isnan(values[:, named:]).all(axis=1)).tolist()
    if 2 * len(wrong) >= len(values):  # a whole column without a name
        wrong = []
    if named and options.empty is None:
        ends = np.flatnonzero(np.isnan(values[:, named - 1])).tolist()
        wrong += [row for row in ends if grid.width(row) <= positions[named - 1]]
    if wrong:
        row = min(wrong)
        raise InputError(
            f"Line {grid.lines[row]} has {counted(grid.width(row), 'cell')}, but the header has "
            f"{expected}. Mend that line: the file may be cut off, or a name hold the separator."
        )


def _check_numbers(
    cells: Cells, at: int, column: list[str], ids: list[str], options: FileOptions
) -> None:
    for row in np.flatnonzero(np.isnan(to_numbers(column, cells.decimal))):
        text = column[row]
        no_number = NO_NUMBER.fullmatch(text)
        if text in MISSING or (no_number and options.empty) or _names(words.TOTAL, ids[row]):
            continue
        line = f" (line {cells.grid.lines[row]})" if cells.grid else ""
        mend = (
            "say what such cells mean with --empty zero or --empty missing"
            if no_number
            else "name the column with --annotations if it holds no measurements"
        )
        raise InputError(
            f"The cell of {ids[row]!r}{line} in column {cells.names[at]!r} holds {text!r}, which "
            f"is not a number. Correct it, or {mend}."
        )


def _without_padding(table: Labelled) -> Labelled:
    """Drop the rows and columns that have neither a name nor a value."""
    for _ in range(2):
        unnamed = np.asarray(table.columns.index == "")
        if unnamed.any():
            unnamed[unnamed] = np.isnan(table.column_values(unnamed)).all(axis=0)
            table = table.keep_columns(~unnamed)
        table = table.turned()
    return table


def _check_header(table: Labelled) -> None:
    """Refuse a table whose first row or column of values would be taken for its ids."""
    for ids, others, lacking in (
        (table.rows.index, table.columns.index, "header"),
        (table.columns.index, table.rows.index, "column of ids"),
    ):
        stems = {re.sub(r"\d+", "0", name) for name in [table.id_name, *ids[:5]]}
        if len(stems) == 1 and table.id_name and all(map(is_number, others)):
            raise InputError(
                f"It seems to have no {lacking}: it starts with {table.id_name!r}, followed by "
                "numbers. Add one."
            )


def _mothur(table: Labelled, cutoffs: list[str], groups: list[str], told: str | None) -> Labelled:
    """Return one clustering of a shared file, which may stack several."""
    chosen = told or cutoffs[0]
    if chosen not in cutoffs:
        raise unknown("label", chosen, dict.fromkeys(cutoffs))
    if len(set(cutoffs)) > 1 and told is None:
        note(f"Took the OTUs of label {chosen}; --rank chooses another.")
    table = replace(table, rows=described(groups), orientation="samples-in-rows", sequenced=True)
    table = table.turned().keep_columns(np.array(cutoffs) == chosen).turned()
    # Each clustering has its own number of OTUs, so its rows may end early.
    unused = np.isnan(table.values).all(axis=0)
    return table.keep_columns(~unused & (np.arange(len(unused)) > 0))


def _widened(table: Labelled) -> Labelled | None:
    """Return a long table, with a row for each sample and feature, as a matrix."""
    if table.rows.index.is_unique or not _names(words.SAMPLE_ID, table.id_name):
        return None
    texts = table.rows.columns.tolist()
    naming = [name for name in texts if _names(words.FEATURE_ID, name)]
    naming += [name for name in texts if _names(words.LINEAGE, name) or rank_named(name)][::-1]
    amounts = np.array([_names(words.AMOUNT, name) for name in table.columns.index])
    amounts |= len(amounts) == 1
    if not naming or amounts.sum() != 1:
        return None
    features = pd.Index(as_text(table.rows[naming[0]]))
    check_ids(table.rows.index + " and " + features, "pair of sample and feature")
    (row, samples), (column, ids) = pd.factorize(table.rows.index), pd.factorize(features)
    values = sparse.csr_array((table.column_values(amounts)[:, 0], (row, column)))
    ranks = table.rows.loc[~features.duplicated(), [n for n in table.rows if rank_named(n)]]
    note("Read one row for each sample and feature; a pair with no row is zero.")
    return Labelled(values, described(samples), described(ids, ranks), "samples-in-rows", naming[0])
