"""Overrides for all that reading would otherwise guess. Light, so that ``--help`` stays quick."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal, get_args

from syntrophy.core.errors import InputError, unknown

Orientation = Literal["samples-in-rows", "features-in-rows"]
ScaleName = Literal["counts", "proportions", "continuous", "binary"]
FileOptions = SimpleNamespace
"""The fields of ``ReadOptions`` as they hold for one file: one value each, or None."""

_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_CHOICES: dict[str, Collection[Any]] = {
    "orientation": get_args(Orientation),
    "scale": get_args(ScaleName),
    "compositional": (True, False),
    "decimal": _MARKS,
    "empty": ("zero", "missing"),
    "dates": ("day-first", "month-first"),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read the files, where the guess is wrong.

    Each option is one value, or a mapping by table name. One value holds for every table. The
    sample sheet and the taxonomy are addressed in a mapping, as "metadata" and "taxonomy".

    Parameters
    ----------
    orientation
        Which way round the table lies: samples-in-rows or features-in-rows.
    scale
        What the values are: counts, proportions, continuous or binary.
    compositional
        Whether only ratios within a sample carry information, as with sequencing reads.
    rank
        The rank to take from a table that stacks several, such as MetaPhlAn's.
    id_column
        The column that holds the ids of the rows.
    annotations
        Comma-separated names of columns that describe the rows and are not measurements.
    header_row
        The line or spreadsheet row that holds the column names, counted from 1.
    sheet
        The sheet of a workbook, the layer of an AnnData file or the object in an .rda file.
    separator
        The character between cells, or tab, comma, semicolon or space.
    decimal
        The decimal mark: a point or a comma.
    encoding
        The text encoding, such as utf-8 or cp1250.
    empty
        What empty and NA cells of a table mean: zero or missing.
    dates
        How to read 01/02/2024 in the column of times: day-first or month-first.
    """

    orientation: Orientation | Mapping[str, Orientation] | None = None
    scale: ScaleName | Mapping[str, ScaleName] | None = None
    compositional: bool | Mapping[str, bool] | None = None
    rank: str | Mapping[str, str] | None = None
    id_column: str | Mapping[str, str] | None = None
    annotations: str | Mapping[str, str] | None = None
    header_row: int | Mapping[str, int] | None = None
    sheet: str | Mapping[str, str] | None = None
    separator: str | Mapping[str, str] | None = None
    decimal: str | Mapping[str, str] | None = None
    encoding: str | Mapping[str, str] | None = None
    empty: Literal["zero", "missing"] | Mapping[str, Literal["zero", "missing"]] | None = None
    dates: Literal["day-first", "month-first"] | None = None

    def __post_init__(self) -> None:
        for option, given in vars(self).items():
            for value in given.values() if isinstance(given, Mapping) else [given]:
                if value is None:
                    continue
                if option in _CHOICES and value not in _CHOICES[option]:
                    raise unknown(f"{option} setting", str(value), _CHOICES[option])
                if option == "separator" and len(_SEPARATORS.get(value, str(value))) != 1:
                    raise InputError(f"The separator must be one character, not {value!r}.")
                if option == "header_row" and not (isinstance(value, int) and value > 0):
                    raise InputError(f"The header row is counted from 1, so it is not {value!r}.")

    def check_names(self, names: Collection[str]) -> None:
        """Refuse a mapping that addresses something other than these tables and files."""
        for option, given in vars(self).items():
            for name in given if isinstance(given, Mapping) else ():
                if name not in names:
                    raise unknown("table", str(name), names, f"the study to set {option} for")

    def for_file(self, *names: str, is_table: bool = True) -> FileOptions:
        """Return the options of the table or file that goes by any of these names."""
        chosen = FileOptions()
        for option, given in vars(self).items():
            if isinstance(given, Mapping):
                setattr(chosen, option, next((given[key] for key in names if key in given), None))
            else:
                setattr(chosen, option, given if is_table else None)
        chosen.separator = _SEPARATORS.get(chosen.separator, chosen.separator)
        chosen.decimal = _MARKS.get(chosen.decimal)
        listed = chosen.annotations or ()
        listed = listed.split(",") if isinstance(listed, str) else listed
        chosen.annotations = [name.strip() for name in listed]
        return chosen
