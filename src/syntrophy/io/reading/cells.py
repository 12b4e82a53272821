"""Parse the rows of a grid into columns of numbers and columns of text."""

import warnings
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy.core.errors import InputError, counted
from syntrophy.core.notes import note
from syntrophy.io.limits import check_cells
from syntrophy.io.options import FileOptions
from syntrophy.io.reading import words
from syntrophy.io.reading.files import parsing
from syntrophy.io.reading.grid import Grid, tidy
from syntrophy.io.reading.labelled import as_text
from syntrophy.io.reading.numerals import MISSING, NO_NUMBER, decimal_mark, is_number


@dataclass(frozen=True, eq=False)
class Cells:
    """The columns of a table, before it is known which hold ids, annotations and values.

    Attributes
    ----------
    texts
        By position, the columns that may be more than numbers.
    numbers
        All other columns, in order.
    subheaders
        By name, the rows of text that stand with the header, such as each sample's group.
    grid
        The rows, if they come from text.
    """

    names: list[str]
    texts: dict[int, list[str]]
    numbers: Any
    decimal: str = "."
    subheaders: dict[str, list[str]] = field(default_factory=dict)
    grid: Grid | None = None


def cells_of_frame(frame: pd.DataFrame, options: FileOptions) -> Cells:
    """Return the cells of a DataFrame, whose index becomes the first column."""
    if frame.index.nlevels > 1 or frame.columns.nlevels > 1:
        raise InputError("The DataFrame has several levels of labels. Keep one, with droplevel.")
    names = [str(frame.index.name or ""), *as_text(frame.columns)]
    texts, numbers = _divide(frame, {at - 1 for at in naming_columns(names, options)})
    texts = {0: as_text(frame.index)} | {at + 1: column for at, column in texts.items()}
    return Cells(names, texts, numbers, options.decimal or ".")


def cells_of_grid(grid: Grid, options: FileOptions) -> Cells:
    """Return the cells below the header, leaving out comments and footnotes."""
    grid = _without_remarks(grid.headed(options.header_row))
    grid, subheaders = _without_subheaders(grid)
    if not grid.rows:
        raise InputError("It has a header but no features or samples below it. Export it again.")
    try:
        cells = _parse(grid, grid.widest(20), options)
    except pd.errors.ParserError:  # a later row is longer
        with parsing("table"):
            cells = _parse(grid, grid.widest(), options)
    padded = {name: row + [""] * (len(cells.names) - len(row)) for name, row in subheaders.items()}
    return replace(cells, subheaders=padded)


def _parse(grid: Grid, width: int, options: FileOptions) -> Cells:
    check_cells(width * len(grid.rows))
    names = [*grid.header, *[""] * (width - len(grid.header))]
    first = grid.cells(0)
    start = min(next(at for at, cell in enumerate([*row, "end"]) if cell) for row in (names, first))
    wordy = {at for at, cell in enumerate(first) if _is_word(cell)}
    textual = {*range(start + 1), *naming_columns(names, options), *wordy}
    unnamed = {at for at, name in enumerate(names) if not name}
    decimal = options.decimal or "."
    try:
        texts, numbers = _parse_counts(grid, width, textual | unnamed)
    except ValueError:
        rows = map(grid.cells, range(0, len(grid.rows), width * len(grid.rows) // 50_000 + 1))
        some = (cell for row in rows for at, cell in enumerate(row) if at not in textual)
        decimal = options.decimal or decimal_mark(some, grid.separator, may_be_counts=True)
        texts, numbers = _parse_anything(grid, width, textual, decimal)
    texts = {at: [tidy(cell) for cell in column] for at, column in texts.items()}
    return Cells(names, texts, numbers, decimal, grid=grid)


def naming_columns(names: list[str], options: FileOptions) -> set[int]:
    """Return the columns that hold names, even if those look like numbers."""
    told = {options.id_column, *options.annotations}
    found = {at for at, name in enumerate(names) if name in told}
    keys = {at: words.key(names[at]) for at in {*range(len(names))[:30], *range(len(names))[-30:]}}
    found |= {at for at, key in keys.items() if words.ANY_ID.fullmatch(key) or key == "taxonomy"}
    if [keys.get(at) for at in range(3)] == words.MOTHUR_HEADER:
        return found | {0, 1}
    if words.ROW_NUMBER.fullmatch(keys[0]) and words.INDIVIDUAL.fullmatch(keys.get(1, "")):
        return found | {1}
    return found


def _is_word(cell: str) -> bool:
    return not (cell.isdecimal() or cell in MISSING or is_number(cell) or NO_NUMBER.fullmatch(cell))


def _without_remarks(grid: Grid) -> Grid:
    """Drop comments, and the lone cells of prose that follow a table."""
    grid = grid.without(
        at
        for at, row in enumerate(grid.rows)
        if row.startswith(("#", '"#')) and not any(map(is_number, grid.cells(at)[1:]))
    )
    end = len(grid.rows)
    while end > 1 and sum(map(bool, grid.cells(end - 1))) == 1:
        end -= 1
    if end < len(grid.rows) and sum(map(bool, grid.header)) > 2:
        set_apart = grid.lines[end] > grid.lines[end - 1] + 1
        text = "".join(grid.cells(end))
        if set_apart or text.count(" ") > 1 or not words.key(text):
            note(f"Skipped {counted(len(grid.rows) - end, 'row')} of text below the table.")
            return grid.without(range(end, len(grid.rows)))
    return grid


def _without_subheaders(grid: Grid) -> tuple[Grid, dict[str, list[str]]]:
    """Take out the rows of words under the header. Of them all, the ids are the first to differ."""
    rows = [list(grid.header)]
    for at in range(min(len(grid.rows) - 1, 30)):
        name, *cells = grid.cells(at, 200)
        if any(map(is_number, cells)) or (name and 2 * sum(map(_is_word, cells)) <= len(cells)):
            break
        rows.append(grid.cells(at))
    else:
        return grid, {}
    if len(rows) == 1:
        return grid, {}
    distinct = (row for row in rows if len(set(filter(None, row))) == sum(map(bool, row)))
    header = next(distinct, rows[0])
    body = replace(grid.without(range(len(rows) - 1)), header=tuple(header))
    return body, {row[0]: row for row in rows if row[0] and row is not header}


def _parse_counts(grid: Grid, width: int, textual: set[int]) -> tuple[dict[int, Any], Any]:
    """Parse whole numbers, which NumPy does faster than pandas. Anything else is a ValueError."""
    runs = [(is_text, list(run)) for is_text, run in groupby(range(width), textual.__contains__)]
    layout = [(str(run[0]), object if is_text else np.int32, (len(run),)) for is_text, run in runs]
    with warnings.catch_warnings():
        warnings.simplefilter("error", DeprecationWarning)  # NumPy 2.2 would truncate 1.5 to 1
        parsed = np.loadtxt(
            grid.rows, np.dtype(layout), None, grid.separator, quotechar='"', ndmin=1
        )
    texts = {
        at: parsed[str(run[0])][:, at - run[0]].tolist()
        for is_text, run in runs
        if is_text
        for at in run
    }
    blocks = [parsed[str(run[0])] for is_text, run in runs if not is_text]
    return texts, blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def _parse_anything(
    grid: Grid, width: int, textual: set[int], decimal: str
) -> tuple[dict[int, list[str]], Any]:
    text = BytesIO()
    names = grid.separator.join(map(str, range(width)))
    text.writelines(f"{row}\n".encode() for row in [names, *grid.rows])
    text.seek(0)
    # Before 3.1, pandas reads the last digits wrongly unless it is asked to go slowly.
    inexact = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    small = width * len(grid.rows) < 10**6
    exact: dict[str, Any] = {"float_precision": "round_trip"} if inexact and small else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        frame = pd.read_csv(
            text,
            sep=grid.separator,
            decimal=decimal,
            converters=dict.fromkeys(textual, str),
            na_values=list(MISSING),
            keep_default_na=False,
            skipinitialspace=True,
            **exact,
        )
    if len(frame) != len(grid.rows):
        raise InputError("A quotation mark in it is out of place, so that rows run together.")
    return _divide(frame, textual, decimal)


def _divide(
    frame: pd.DataFrame, textual: set[int], decimal: str = "."
) -> tuple[dict[int, list[str]], Any]:
    kinds = [dtype.kind for dtype in frame.dtypes]
    numeric = "iuf" if set(kinds) & set("iuf") else "b"  # TRUE beside counts describes a sample
    plain = [at for at, kind in enumerate(kinds) if kind in numeric and at not in textual]
    texts = {}
    for at in sorted(set(range(len(kinds))).difference(plain)):
        column = frame.iloc[:, at].tolist()
        if decimal == ",":  # pandas may have parsed a part of the column
            column = [str(c).replace(".", ",") if isinstance(c, float) else c for c in column]
        texts[at] = as_text(column)
    block: Any = frame.iloc[:, plain] if texts else frame
    if plain and all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in block.dtypes):
        return texts, sparse.csr_array(block.sparse.to_coo())
    if all(isinstance(dtype, np.dtype) for dtype in block.dtypes):  # much the quicker
        return texts, block.to_numpy(np.float64, copy=True)
    return texts, block.to_numpy(np.float64, copy=True, na_value=np.nan)
