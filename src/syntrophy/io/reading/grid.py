"""Text as rows of cells: its encoding, its separator, and which row is the header."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Self
from unicodedata import normalize

import pandas as pd

from syntrophy.core.errors import InputError, counted
from syntrophy.core.notes import note
from syntrophy.io.limits import check_cells
from syntrophy.io.options import FileOptions
from syntrophy.io.reading import words
from syntrophy.io.writing.guard import unguard_text

_HEAD = 60  # rows, and columns, among which the header is sought
_QUOTED = re.compile(r'"[^"]*"')
_LINEAGE = re.compile(
    r"[;|] ?(?=\w{0,3}__)|(?:Bacteria|Archaea|Eukaryota|Fungi)[\d()]*(?:[;|][^\t,;|\d][^\t,;|]*)+;?"
)
_ODD_SPACES = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")


def tidy(cell: str) -> str:
    """Return a cell without stray spaces, or the guard that our own writer may have added."""
    if not cell.isascii():  # macOS stores accents apart, and web pages bring odd spaces
        cell = normalize("NFC", cell).translate(_ODD_SPACES)
    cell = cell.strip()
    return unguard_text(cell) if cell.startswith("'") else cell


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
        text = decoded(data, options.encoding)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:  # fixed-width exports pad with these; binary files are full of them
            if text.count("\0") > len(text) / 20:
                raise InputError("It is not text, nor a format that can be read. Save it as TSV.")
            text = text.replace("\0", "")
        lines = text.split("\n")
        separator = options.separator or _separator(lines[(options.header_row or 1) - 1 :])
        if separator == " ":  # runs of spaces align columns
            gaps = re.compile(f"({_QUOTED.pattern})| +")
            lines = [gaps.sub(lambda found: found[1] or "\t", line.strip()) for line in lines]
            separator = "\t"
        rows = _whole_rows(lines, separator) if '"' in text else enumerate(lines, 1)
        return cls.of_rows(rows, separator)

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, str]], separator: str) -> Self:
        """Make a grid of numbered rows, leaving out the blank ones."""
        filled = re.compile(f'[^\\s"{re.escape(separator)}]').search
        grid = cls([], [], separator)
        for line, row in rows:
            if filled(row):
                grid.rows.append(row)
                grid.lines.append(line)
        return grid

    def cells(self, row: int, limit: int = -1) -> list[str]:
        """Return the tidied cells of one row, or only the first few."""
        text = self.rows[row]
        if '"' not in text:
            cells = text.split(self.separator, limit)
        else:
            try:
                cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
            except csv.Error as error:
                raise InputError(f"Line {self.lines[row]} cannot be split: {error}.") from None
        return [tidy(cell) for cell in (cells if limit < 0 else cells[:limit])]

    def width(self, row: int) -> int:
        """Return the number of cells in a row."""
        text = self.rows[row]
        if '"' in text:
            end = text.rfind('"') + 1
            text = _quoted_cell(self.separator).sub("", text[:end]) + text[end:]
        return text.count(self.separator) + 1

    def widest(self, rows: int | None = None) -> int:
        """Return the most cells in the header and any row, or any of the first rows."""
        return max([len(self.header), *map(self.width, range(len(self.rows))[:rows])])

    def without(self, dropped: Iterable[int]) -> Self:
        """Return the grid without these rows."""
        kept = [True] * len(self.rows)
        for row in dropped:
            kept[row] = False
        rows, lines = list(compress(self.rows, kept)), list(compress(self.lines, kept))
        return replace(self, rows=rows, lines=lines)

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
        text = self.rows[at]  # files that were joined repeat it
        body = self.without([*range(at), *(i for i, row in enumerate(self.rows) if row == text)])
        if body._outgrows(header):
            header.insert(next(i for i, name in enumerate(header) if name), "")
        return replace(body, header=tuple(header))

    def to_frame(self) -> pd.DataFrame:
        """Return a headed grid as text, indexed by line, without the columns that are all empty."""
        width = self.widest()
        check_cells(4 * width * len(self.rows))
        rows = [self.cells(i) for i in range(len(self.rows))]
        cells = [row + [""] * (width - len(row)) for row in rows]
        names = [*self.header, *[""] * (width - len(self.header))]
        frame = pd.DataFrame(cells, pd.Index(self.lines, name="line"), names, dtype=object)
        return frame.loc[:, (frame.columns != "") | (frame != "").any().to_numpy()]

    def _head(self, start: int = 0) -> list[list[str]]:
        """Return the start of the first rows, which is enough to tell a title from a header."""
        return [self.cells(row, _HEAD) for row in range(start, len(self.rows))[:_HEAD]]

    def _header_position(self) -> int:
        """Return the first row that is about as full as those that follow."""
        first = next((i for i, row in enumerate(self.rows) if not row.startswith("#")), 0)
        start = max(first - 3, 0)
        head = self._head(start)
        filled = [sum(map(bool, cells)) for cells in head]
        plain = sorted(n for n, row in zip(filled, head, strict=True) if row[0][:1] != "#")
        full = (plain or filled)[len(plain) * 3 // 4]
        for at, (count, cells) in enumerate(zip(filled, head, strict=True), start):
            before_gap = self.lines[at] + 1 not in self.lines[at + 1 : at + 2]
            if self.rows[at].startswith("#") or (cells[0].startswith("#") and count == 1):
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
        named = [i for i, name in enumerate(header) if name]
        if not named:
            return False
        beyond, some = named[-1] + 1, range(len(self.rows))[:9]
        if 2 * sum(
            self.width(i) > beyond and any(self.cells(i)[beyond : beyond + 1]) for i in some
        ) <= len(some):
            return False
        if len(header) == beyond:
            return True
        # A spreadsheet has padded the header, or the last column has no name.
        first = named[0]
        starts_here = not any(any(row[:first]) for row in self._head())
        return starts_here and not words.ANY_ID.fullmatch(words.key(header[first]))


def decoded(data: bytes, encoding: str | None) -> str:
    """Return the text of a file, in this encoding or else in one of the usual ones."""
    if encoding is not None:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"It cannot be read as {encoding}: {error}.") from None
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Valid UTF-8 is no accident, although a lone Greek letter scores better as cp1252.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if match is None:
        raise InputError("It is damaged, or not text in a usual encoding. Name it with --encoding.")
    return str(match)


def _separator(lines: list[str]) -> str:
    some = islice((line for line in lines if line.strip() and line[0] != "#"), 30)
    outline = "\n".join(map(_outline, some))
    if set(outline).isdisjoint(",;| "):  # nothing to choose from, and the import is slow
        return "\t"
    from clevercsv import Detector

    dialect = Detector().detect(outline, delimiters=list("\t,;| "))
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
