"""Overrides for all that reading would otherwise guess. Light, so that ``--help`` stays quick."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Orientation = Literal["samples-in-rows", "features-in-rows"]
ScaleName = Literal["counts", "proportions", "continuous", "binary"]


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
