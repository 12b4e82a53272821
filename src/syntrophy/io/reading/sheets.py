"""Sample sheets and taxonomy files: find their ids, and give their columns types."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from syntrophy.core.errors import InputError, listing, unknown
from syntrophy.core.notes import note
from syntrophy.io.options import FileOptions
from syntrophy.io.reading import words
from syntrophy.io.reading.grid import Grid
from syntrophy.io.reading.labelled import as_text, check_ids
from syntrophy.io.reading.matching import overlaps
from syntrophy.io.reading.numerals import MISSING, NO_NUMBER, decimal_mark, is_number, to_numbers
from syntrophy.io.reading.spellings import usual_spellings, words_among
from syntrophy.io.reading.taxonomy import holds_lineages

_MAX_GROUPS = 20  # a column with more labels is free text
_REGIONS = {"EU", "AS", "AF", "SA", "OC", "AU", "EUR", "APAC", "EMEA"}


@dataclass(frozen=True, eq=False)
class Sheet:
    """Rows that describe samples or features, with their ids in a column yet to be found."""

    frame: pd.DataFrame
    options: FileOptions
    lines: list[int] | None = None
    separator: str = "\t"
    categorical: frozenset[str] = field(default_factory=frozenset)

    @classmethod
    def of(cls, contents: Grid | pd.DataFrame, options: FileOptions) -> Self:
        """Make a sheet of a text file, or of a DataFrame whose index may hold the ids."""
        if isinstance(contents, pd.DataFrame):
            frame = contents.set_axis(as_text(contents.columns), axis="columns")
            frame = frame.reset_index(drop=True)
            if not isinstance(contents.index, pd.RangeIndex):
                frame.insert(
                    0,
                    str(contents.index.name or ""),
                    as_text(contents.index),
                    allow_duplicates=True,
                )
            return cls(frame, options)
        grid = contents.headed(options.header_row)
        if any(holds_lineages([name]) for name in grid.header):  # QIIME 1 writes no header
            grid = replace(contents, header=("id", "taxonomy"))
        frame = grid.to_frame()
        if frame.empty:
            raise InputError("It has a header but no rows below it.")
        first = frame.iloc[:, 0].str.lower()
        types = frame[first == "#q2:types"].head(1)
        categorical = [n for n, kind in types.items() if "categorical" in kind.str.lower().tolist()]
        frame = frame[~first.str.startswith("#q2:")]
        return cls(
            frame, options, frame.index.tolist(), grid.separator, frozenset(map(str, categorical))
        )

    def id_lists(self) -> list[pd.Index]:
        """Return the columns that could hold the ids."""
        return [self._column(at) for at in self._candidates()]

    def indexed(self, lists: list[pd.Index], what: str) -> pd.DataFrame:
        """Return the rows by id, taken from the column that best matches the tables' ids."""
        wanted = lists[0].append(lists[1:]).unique()
        columns = self.id_lists()
        sizes = np.minimum.outer([len(ids) for ids in lists], [len(ids) for ids in columns])
        matched = (overlaps(lists, columns) * sizes).max(axis=0)
        shares = dict(zip(self._candidates(), matched.round(), strict=True))
        best = max(shares, key=shares.__getitem__)
        if self.frame.columns[1:].isin(wanted).sum() > max(shares[best], 2):
            turned = pd.DataFrame(np.vstack([self.frame.columns, self.frame]).T)
            frame = turned[1:].set_axis(as_text(turned.iloc[0]), axis="columns")
            return replace(self, frame=frame, lines=None).indexed(lists, what)
        ids = self._column(best)
        if not shares[best]:
            raise InputError(
                f"It has no {what} in common with the tables. Its ids are {listing(ids, 3)}; "
                f"theirs are {listing(wanted, 3)}. Check that the files belong together."
            )
        frame = self.frame.iloc[:, np.arange(self.frame.shape[1]) != best]
        remark = np.asarray(ids.str.startswith("#")) | (self._filled() <= 1) & (frame.shape[1] > 0)
        keep = np.asarray(ids != "") & (ids.isin(wanted) | ~remark)
        if not ids[keep].is_unique:  # a row that was pasted twice says nothing new
            keep &= (
                ~self.frame.astype(str)
                .set_axis(range(frame.shape[1] + 1), axis=1)
                .duplicated()
                .to_numpy()
            )
        check_ids(
            ids[keep], what, None if self.lines is None else np.array(self.lines)[keep].tolist()
        )
        frame = frame[keep].set_axis(ids[keep]).loc[:, frame.columns != ""]
        if not frame.columns.is_unique:
            name = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"Two columns are called {name!r}. Rename or remove one.")
        return frame

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return these rows of the sheet with numbers as numbers, and gaps as missing."""
        columns = {
            name: self._typed(str(name), as_text(column)) if _is_text(column) else column.array
            for name, column in frame.items()
        }
        return pd.DataFrame(columns, index=frame.index)

    def _column(self, at: int) -> pd.Index:
        return pd.Index(as_text(self.frame.iloc[:, at]), dtype=str)

    def _filled(self) -> Any:
        return (self.frame.notna() & (self.frame.astype(object) != "")).sum(axis=1).to_numpy()

    def _candidates(self) -> list[int]:
        """Return the positions of possible id columns. On equal matches, the first wins."""
        names = self.frame.columns.tolist()
        if (told := self.options.id_column) is not None:
            if told not in names:
                raise unknown("column", told, filter(None, names))
            return [names.index(told)]
        if not names:
            raise InputError("It has no columns.")
        head = [as_text(column) for _, column in self.frame.head(200).items()]
        keys = [words.key(name) for name in names]
        named = [at for at, key in enumerate(keys) if words.ANY_ID.fullmatch(key)]
        varied = [
            at for at, cells in enumerate(head) if at == 0 or len(set(cells)) > len(cells) / 2
        ]
        # Row numbers and ages can equal numeric ids by chance, which would pair by position.
        numeric = [at for at in varied if all(map(is_number, head[at]))]
        counting = [at for at in numeric if words.ROW_NUMBER.fullmatch(keys[at])]
        measured = [
            at
            for at in numeric
            if at > 0
            and not words.INDIVIDUAL.fullmatch(keys[at])
            and (words.SAMPLE_VARIABLE.fullmatch(keys[at]) or len(set(head[at])) < len(head[at]))
        ]
        likely = [*named, *(at for at in varied if at not in counting and at not in measured)]
        has_id = any(words.SAMPLE_ID.fullmatch(keys[at]) for at in named)
        return list(dict.fromkeys(likely if has_id else [*likely, *counting]))

    def _typed(self, name: str, cells: list[str]) -> Any:
        times = Counter(cells)
        given = [cell for cell in times if cell not in MISSING and not NO_NUMBER.fullmatch(cell)]
        texts = [cell for cell in given if not is_number(cell)]
        if given and not texts and name not in self.categorical:
            mark = self.options.decimal or decimal_mark(given, self.separator, may_be_counts=False)
            distinct = to_numbers(given, mark)
            codes = any(len(cell) > 1 and cell[0] == "0" and cell.isdecimal() for cell in given)
            merges = len(set(distinct)) < len(given) and words.NAMES_UNIT.search(name)
            if not (codes or merges or np.isnan(distinct).any() or max(abs(distinct)) > 2**53):
                numbers = to_numbers(cells, mark)
                return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
        elif texts and len(given) > 5 * len(texts) and name not in self.categorical:
            note(f"Column {name!r} is text, not numbers, because it holds {texts[0]!r}.")
        spelling = _spellings(name, times)
        return pd.Series([spelling[cell] for cell in cells], dtype=object).infer_objects().array


def _is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _spellings(name: str, times: Counter[str]) -> dict[str, str | None]:
    """Return what each cell of a text column stands for: a label, or None if it is missing."""
    labels = [label for label, _ in times.most_common() if label not in MISSING]
    spelling: dict[str, str | None] = {label: label for label in labels} | dict.fromkeys(MISSING)
    if len(labels) <= _MAX_GROUPS:
        spelling |= usual_spellings(words_among(labels), name)
    is_group = len(labels) == 1 and 4 * times["NA"] > times.total()
    if "NA" in times and (is_group or _REGIONS.intersection(labels)):
        note(f"In column {name!r}, 'NA' was read as a label. An empty cell is a missing value.")
        spelling["NA"] = "NA"
    return spelling
