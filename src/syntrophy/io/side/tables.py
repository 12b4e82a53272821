"""Tables that a method's settings name, such as a pedigree: paths, or DataFrames in Python."""

import gzip
import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import PlainValidator

from syntrophy.core.errors import InputError
from syntrophy.core.notes import notes_about
from syntrophy.io.options import ReadOptions
from syntrophy.io.reading import words
from syntrophy.io.reading.cells import cells_of_frame, cells_of_grid
from syntrophy.io.reading.columns import label
from syntrophy.io.reading.contents import is_path, open_item
from syntrophy.io.reading.files import parsing
from syntrophy.io.reading.grid import Grid
from syntrophy.io.reading.labelled import Labelled, as_text
from syntrophy.io.reading.sheets import Sheet

BLOCK_BYTES = 2**22


def _path_or_frame(given: Any) -> Any:
    if given is None or isinstance(given, pd.DataFrame):
        return given
    if not is_path(given):
        raise ValueError("it takes a path or a DataFrame")
    return os.fspath(given)


SideTable = Annotated[Any, PlainValidator(_path_or_frame)]


@contextmanager
def reading(item: Any, setting: str) -> Iterator[None]:
    """Start the errors and notes made inside the block with the file, or else the setting."""
    try:
        with notes_about(setting):
            yield
    except InputError as error:
        raise InputError(f"{item if is_path(item) else setting}: {error}") from None


def opened(item: Any, separator: str | None = None) -> Grid | pd.DataFrame:
    """Return the rows of a text file, a workbook or a DataFrame."""
    options = ReadOptions(separator=separator).for_file()
    part = next(iter(open_item(item, "table", options).parts.values()))
    if isinstance(part, Labelled):
        raise InputError("It is not a plain table. Save it as TSV.")
    return part


def lines_of(path: str, separator: str | None = None) -> dict[int, list[str]]:
    """Return the cells of lines that differ in length, by number, without comments or padding."""
    grid = opened(path, separator)
    if not isinstance(grid, Grid):
        raise InputError("It is neither text nor a workbook. Save it as TSV.")
    rows = {line: grid.cells(k) for k, line in enumerate(grid.lines)}
    rows = {line: row for line, row in rows.items() if any(row) and not row[0].startswith("#")}
    margin = min((next(k for k, c in enumerate(row) if c) for row in rows.values()), default=0)
    for row in rows.values():
        while not row[-1]:
            row.pop()
    return {line: row[margin:] for line, row in rows.items()}


def in_blocks(item: Any) -> Generator[Grid | pd.DataFrame, None, None]:
    """Yield a large text file, plain or gzipped, as tables of a few rows each. Else all at once."""
    path = Path(item).expanduser() if is_path(item) else None
    if path is None or not path.is_file() or path.stat().st_size <= BLOCK_BYTES:
        yield opened(item)
        return
    with parsing("table"), path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        lines, options = file.readlines(BLOCK_BYTES), ReadOptions().for_file()
        if len(lines) < 3 or b"\0" in (text := b"".join(lines)):  # a workbook, or UTF-16
            yield opened(item)
            return
        yield (grid := Grid.of_bytes(text, options))
        head, done = lines[: grid.headed(None).lines[0] - 1], len(lines)
        while lines := file.readlines(BLOCK_BYTES):
            grid = Grid.of_bytes(b"".join(head + lines), options)
            if grid.lines[-1] > len(head):
                yield replace(grid, lines=[line + done - len(head) for line in grid.lines])
            done += len(lines)


def header_of(part: Grid | pd.DataFrame) -> list[str]:
    """Return the names of the columns."""
    return list(part.headed(None).header) if isinstance(part, Grid) else as_text(part.columns)


def column_named(names: Iterable[str], *patterns: str) -> str | None:
    """Return the first name whose letters and digits match the earliest pattern that any does."""
    keys = [(name, words.key(name)) for name in names]
    return next((n for form in patterns for n, key in keys if re.fullmatch(form, key)), None)


def texts_of(part: Grid | pd.DataFrame) -> pd.DataFrame:
    """Return every cell as text, without comments and footnotes."""
    frame = Sheet.of(part, ReadOptions().for_file()).frame
    frame = frame.loc[:, ~frame.columns.duplicated()].apply(as_text)
    return frame[~frame.iloc[:, 0].str.startswith("#")].drop_duplicates()


def numbers_of(
    part: Grid | pd.DataFrame, id_column: str | None = None, annotations: Iterable[str] = ()
) -> Labelled:
    """Return a table of numbers with its ids, and with these columns kept as text."""
    options = ReadOptions(id_column=id_column, empty="missing").for_file()
    options.annotations = list(annotations)
    read = cells_of_grid(part, options) if isinstance(part, Grid) else cells_of_frame(part, options)
    table = label(read, options)
    for _ in range(2):  # totals, on either side
        totals = [bool(words.TOTAL.fullmatch(words.key(name))) for name in table.columns.index]
        table = table.keep_columns(~np.array(totals)).turned()
    return table
