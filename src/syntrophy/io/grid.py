"""Text as rows of cells: its encoding, its separator, and which row is the header."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import pandas as pd

from syntrophy.core.errors import InputError, counted
from syntrophy.core.notes import note
from syntrophy.io import words
from syntrophy.io.guard import unguard_text
from syntrophy.io.limits import check_cells
from syntrophy.io.options import FileOptions

_HEAD = 60  # rows among which the header is sought
_QUOTED = re.compile(r'"[^"]*"')
_LINEAGE = re.compile(
    r"[;|] ?(?=\w{0,3}__)|(?:Bacteria|Archaea|Eukaryota|Fungi)[\d()]*(?:[;|][^\t,;|\d][^\t,;|]*)+;?"
)
_INVISIBLE = " \t\r\n\u00a0\u200b\ufeff"


def tidy(cell: str) -> str:
    """Return a cell without stray spaces, or the guard that our own writer may have added."""
    return unguard_text(cell.strip(_INVISIBLE))


@dataclass(frozen=True)
class Grid:
    """Rows that are split into cells only on demand, since most hold nothing but numbers.

    Attributes
    ----------
    lines
        Where each row stands in the file, counted from 1. Blank rows are left out.
    header
        The column names, once ``headed`` has taken them out of the rows.
    """

    rows: list[str]
    lines: list[int]
    separator: str
    header: tuple[str, ...] = ()

    @classmethod
    def of_bytes(cls, data: bytes, options: FileOptions) -> Self:
        """Decode a text file and find its separator."""
        text = _decode(data, options.encoding)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            raise InputError("It is not text, nor in a format that can be read. Save it as TSV.")
        lines = text.split("\n")
        separator = options.separator or _separator(lines[(options.header_row or 1) - 1 :])
        if separator == " ":  # runs of spaces align columns
            gaps = re.compile(f"({_QUOTED.pattern})| +")
            lines = [gaps.sub(lambda found: found[1] or "\t", line.strip()) for line in lines]
            separator = "\t"
        return cls.of_rows(_whole_rows(lines, separator), separator)

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, str]], separator: str) -> Self:
        """Make a grid of numbered rows, leaving out the blank ones."""
        filled = re.compile(f'[^\\s"{re.escape(separator)}]').search
        kept = [(line, row) for line, row in rows if filled(row)]
        return cls([row for _, row in kept], [line for line, _ in kept], separator)

    def cells(self, row: int) -> list[str]:
        """Return the tidied cells of one row."""
        text = self.rows[row]
        if '"' not in text:
            return [tidy(cell) for cell in text.split(self.separator)]
        try:
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"Line {self.lines[row]} cannot be split: {error}.") from None
        return [tidy(cell) for cell in cells]

    @cached_property
    def widths(self) -> list[int]:
        """The number of cells in each row."""
        quoted = _quoted_cell(self.separator)
        widths = []
        for row in self.rows:
            end = row.rfind('"') + 1
            widths.append(
                quoted.sub("", row[:end]).count(self.separator) + row.count(self.separator, end) + 1
            )
        return widths

    def take(self, rows: Iterable[int]) -> Self:
        """Return the grid of these rows."""
        rows = list(rows)
        return replace(self, rows=[self.rows[i] for i in rows], lines=[self.lines[i] for i in rows])

    def headed(self, header_row: int | None) -> Self:
        """Return the rows below the header, which gets a name, if only "", for every column."""
        if not self.rows:
            raise InputError("It is empty.")
        if header_row is not None and header_row not in self.lines:
            raise InputError(f"Line {header_row}, given as the header row, is empty.")
        at = self._header_position() if header_row is None else self.lines.index(header_row)
        titles = [row for row in self.rows[:at] if not row.lstrip('"').startswith("#")]
        if titles and header_row is None:
            note(f"Skipped {counted(self.lines[at] - 1, 'row')} above the header.")
        header = self.cells(at)
        body = self.take(i for i in range(at + 1, len(self.rows)) if self.rows[i] != self.rows[at])
        if body._outgrows(header):
            header.insert(next(i for i, name in enumerate(header) if name), "")
        return replace(body, header=tuple(header))

    def to_frame(self) -> pd.DataFrame:
        """Return a headed grid as text, indexed by line."""
        width = max([len(self.header), *self.widths])
        check_cells(4 * width * len(self.rows))
        rows = [self.cells(i) for i in range(len(self.rows))]
        cells = [row + [""] * (width - len(row)) for row in rows]
        names = [*self.header, *[""] * (width - len(self.header))]
        return pd.DataFrame(cells, pd.Index(self.lines, name="line"), names, dtype=object)

    def _head(self) -> list[list[str]]:
        enough = max(8, min(_HEAD, 400_000 // max(map(len, self.rows[:_HEAD]), default=1)))
        return [self.cells(i) for i in range(min(enough, len(self.rows)))]

    def _header_position(self) -> int:
        """Return the first row that is about as full as those that follow."""
        first = next((i for i, row in enumerate(self.rows) if not row.startswith("#")), 0)
        start = max(first - 3, 0)
        head = self.take(range(start, min(start + _HEAD, len(self.rows))))._head()
        filled = [sum(map(bool, cells)) for cells in head]
        plain = sorted(n for n, row in zip(filled, head, strict=True) if row[0][:1] != "#")
        full = (plain or filled)[len(plain) * 3 // 4]
        for at, (count, cells) in enumerate(zip(filled, head, strict=True), start):
            before_gap = self.lines[at] + 1 not in self.lines[at + 1 : at + 2]
            if cells[0].startswith("#"):
                named = words.ANY_ID.fullmatch(words.key(cells[0])) and count > 1
                if named or (count >= full and at + 1 >= first):
                    return at
            elif count >= full or (
                count >= min(full - 1, 0.75 * full)
                and (count > 2 or not before_gap)
                and (count > 1 or not cells[0])
            ):
                return at
        return start

    def _outgrows(self, header: list[str]) -> bool:
        """Say whether the header lacks a cell for the row names, as R writes it."""
        head = self._head()
        named = [i for i, name in enumerate(header) if name]
        if not head or not named:
            return False
        beyond = named[-1] + 1
        if 2 * sum(len(row) > beyond and bool(row[beyond]) for row in head) <= len(head):
            return False
        if len(header) == beyond:
            return True
        # A spreadsheet has padded the header, or the last column has no name.
        first = named[0]
        starts_here = not any(any(row[:first]) for row in head)
        return starts_here and not words.ANY_ID.fullmatch(words.key(header[first]))


def _decode(data: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"It cannot be read as {encoding}: {error}.") from None
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise InputError("It is damaged, or not text in a usual encoding. Name it with --encoding.")
    return str(match)


def _separator(lines: list[str]) -> str:
    from clevercsv import Detector

    some = islice((line for line in lines if line.strip() and line[0] != "#"), 30)
    dialect = Detector().detect("\n".join(map(_outline, some)), delimiters=list("\t,;| "))
    return (dialect and dialect.delimiter) or "\t"


def _outline(line: str) -> str:
    """Return the start of a line without the punctuation of lineages and chemical names."""
    line = _LINEAGE.sub("a", _QUOTED.sub("a", line[:20_000]))
    marks = next((marks for marks in ("\t", ",;", "|") if set(marks) & set(line)), " ")
    line = re.sub(f"[^{marks}\\d]+", "a", line.strip() if marks == " " else line.replace(" ", ""))
    return min((mark.join(line.split(mark, 20)[:20]) for mark in marks), key=len)


def _quoted_cell(separator: str) -> re.Pattern[str]:
    return re.compile(f'(?<![^{re.escape(separator)}]) *"(?:[^"]|"")*+"')


def _whole_rows(lines: list[str], separator: str) -> Iterator[tuple[int, str]]:
    """Yield the numbered rows, joining the lines of a quoted cell that has line breaks."""
    closed, opening = _quoted_cell(separator), re.compile(f'(?<![^{re.escape(separator)}]) *"')
    numbered = enumerate(lines, 1)
    for number, row in numbered:
        while (end := row.rfind('"') + 1) and opening.search(closed.sub("_", row[:end])):
            parts = [row]
            for _, more in numbered:
                parts.append(more)
                if '"' in more.replace('""', ""):
                    break
            else:
                raise InputError(f"A quotation mark opens on line {number} and never closes.")
            row = "\n".join(parts)
        yield number, row
