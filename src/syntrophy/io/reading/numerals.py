"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from syntrophy._arrays import Vector
from syntrophy.core.errors import InputError
from syntrophy.core.notes import note

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "<NA>", "NULL", "null"}
)
NO_NUMBER = re.compile(
    r"(?i)none|unknown|unspecified|missing.*|not[ _]\w+|no[ _]data|n\.? ?[adf]\.?|[<b] ?l?l[o]?[dq]"
    r"|bdl|< ?[\d.,]+|[-.?\u2013\u2014]+|#[A-Z/0]+[!?]"
)
"""Words that stand where a number could not be given."""

_GROUPING = r" '\u2019\u00a0\u202f"
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?\s?%?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans(mark, ".", other + " '\u2019\u00a0\u202f%") for mark, other in (".,", ",.")
}
# The full-width forms that East Asian keyboards type, and the typographic minus.
_ASCII = {code + 0xFEE0: code for code in b"0123456789.,+-%"} | {0x2212: ord("-")}


def _in_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_ASCII)


def is_number(text: str) -> bool:
    """Say whether the text is a number with either decimal mark."""
    text = _in_ascii(text)
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def to_numbers(texts: Iterable[str], decimal: str) -> Vector:
    """Return the numbers, with NaN for any other text."""
    codes, distinct = pd.factorize(np.asarray(texts, dtype=object))
    pattern, plain = _NUMBER[decimal], _PLAIN[decimal]
    signed = map(_in_ascii, distinct)
    numbers = [float(t.translate(plain)) if pattern.fullmatch(t) else np.nan for t in signed]
    return np.array(numbers, dtype=np.float64)[codes]


def decimal_mark(cells: Iterable[str], separator: str, *, may_be_counts: bool) -> str:
    """Tell the decimal mark from some cells.

    "1,198" and "1.198" can be read both ways. They are thousands if they stand among whole
    numbers that all stay below 1,000, as in a formatted table of counts.
    """
    unsure, whole = [], []
    for cell in map(_in_ascii, cells):
        point, comma = (_NUMBER[mark].fullmatch(cell) is not None for mark in ".,")
        if point != comma:
            return "." if point else ","
        if point and ("." in cell or "," in cell):
            unsure.append(cell)
        elif cell.isdecimal() and cell != "0":
            whole.append(cell)
    if not unsure:
        return "."
    mark, other = ".," if "." in unsure[0] else ",."
    grouped = 4 * len(whole) > len(unsure) and all(len(cell) <= 3 for cell in whole)
    if grouped and (may_be_counts or (mark == ",") != (separator == ";")):
        note(f"Numbers such as {unsure[0]} were read as thousands; --decimal changes that.")
        return other
    if mark == "," and separator != ";" and may_be_counts:
        raise InputError(
            f"The comma in {unsure[0]} could mark decimals or thousands. Say which with "
            "--decimal comma, or --decimal point if it marks thousands."
        )
    return "." if separator == "," else mark
