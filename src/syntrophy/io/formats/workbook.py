"""Excel and OpenDocument workbooks. A sheet becomes a grid, and is then read as text is."""

import re
import warnings
from io import BytesIO
from typing import Any

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.notes import note
from syntrophy.io.reading.files import parsing
from syntrophy.io.reading.grid import Grid
from syntrophy.io.reading.labelled import as_text
from syntrophy.io.reading.numerals import is_number

_NAMES = {
    "metadata": re.compile(r"(?i)meta(?!b|g|p)|^samples?(?:[ _]?(?:data|sheet|info\w*))?$|mapping"),
    "taxonomy": re.compile(r"(?i)taxonom|^tax(?:[ _]?table)?$|lineage"),
    "notes": re.compile(r"(?i)note|read ?me|legend|about|contents|summary"),
}
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')


def sheets_of(data: bytes, role: str, told: str | None) -> dict[str, Grid]:
    """Return the sheet for this role and, beside a table, those named as metadata or taxonomy."""
    from python_calamine import CalamineWorkbook

    with parsing("workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of merged cells, which we do not use
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        if told is not None and told not in book.sheet_names:
            raise unknown("sheet", told, book.sheet_names)
        grids = {
            name: _grid(book.get_sheet_by_name(name).to_python(skip_empty_area=False))
            for name in book.sheet_names
            if told in (None, name) or _role(name) in ("metadata", "taxonomy")
        }
    grids = {name: grid for name, grid in grids.items() if grid.rows or name == told}
    if not grids:
        raise InputError("All its sheets are empty.")
    chosen = told or _choose(grids, role)
    if told is None and len(grids) > 1:
        note(f"Read the sheet {chosen!r}; --sheet chooses another.")
    beside = {_role(name): grid for name, grid in reversed(grids.items()) if name != chosen}
    return {r: grid for r, grid in beside.items() if r in ("metadata", "taxonomy")} | {
        role: grids[chosen]
    }


def _role(name: str) -> str:
    return next((role for role, pattern in _NAMES.items() if pattern.search(name)), "table")


def _choose(grids: dict[str, Grid], role: str) -> str:
    """Go by the sheets' names; then a table is the first that is large and mostly numbers."""
    sizes = {name: _numbers_and_words(grid) for name, grid in grids.items()}
    names = [name for name in grids if _role(name) == role]
    names = names or [name for name in grids if _role(name) == "table"] or list(grids)
    if role != "table":
        return max(names, key=lambda name: (sizes[name][0] < 3 * sizes[name][1], sizes[name][1]))
    most = max(sizes[name][0] for name in names)
    return next(name for name in names if 2 * sizes[name][0] >= most)


def _numbers_and_words(grid: Grid) -> tuple[int, int]:
    step = len(grid.rows) // 30 + 1
    cells = [cell for row in range(0, len(grid.rows), step) for cell in grid.cells(row) if cell]
    numbers = sum(map(is_number, cells))
    return step * numbers, step * (len(cells) - numbers)


def _grid(rows: list[list[Any]]) -> Grid:
    lines = ("\t".join(map(_quoted, as_text(row))) for row in rows)
    return Grid.of_rows(enumerate(lines, 1), "\t")


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
