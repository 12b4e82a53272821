"""The times of samples, as numbers or as dates in the spellings that people use."""

import re
from collections.abc import Iterable

import pandas as pd

from syntrophy.core.errors import InputError
from syntrophy.core.notes import note

_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)\.?([ T,].*)?")
_WHOLE_DATE = re.compile(r"\d{4}[./-] ?\d{1,2}(?:[./-] ?\d{1,2}\b|[./-]\d\dT|$)|(?:19|20)\d{6}$")
_MONTH = re.compile(r"(?i)(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_LABELLED = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)")


def as_times(column: pd.Series, order: str | None) -> pd.Series:
    """Return a column as dates or numbers. Labels such as "before" and "after" stay as they are.

    ``order`` is "day-first" or "month-first", for dates such as 01/02/2024.
    """
    given = column.dropna().unique()
    if pd.api.types.is_datetime64_any_dtype(column) or not len(given):
        return column
    if pd.api.types.is_numeric_dtype(column):
        if not ((given % 1 == 0) & (given > 19_000_100) & (given < 21_000_000)).all():
            return column
        texts = {value: f"{value:.0f}" for value in given}  # 20240131
    else:
        texts = {value: str(value) for value in given}
    if not any(map(_is_date, texts.values())):
        return _numbered(column, texts)
    day_first = _day_first(texts.values(), str(column.name), order)
    dates = {value: _date(text, day_first, str(column.name)) for value, text in texts.items()}
    return pd.to_datetime(column.astype(object).map(dates))


def _is_date(text: str) -> bool:
    if _NUMERIC_DATE.fullmatch(text) or _WHOLE_DATE.match(text):
        return True
    return bool(_MONTH.search(text) and re.search(r"\d{4}|\d\D+\d", text))


def _numbered(column: pd.Series, texts: dict[object, str]) -> pd.Series:
    """Read "Day 3" and "Day 14" as 3 and 14, if all labels differ in their number alone."""
    parts = {value: found for value, text in texts.items() if (found := _LABELLED.fullmatch(text))}
    units = {re.sub(r"[\W_]|s$", "", (found[1] + found[3]).lower()) for found in parts.values()}
    if len(parts) < len(texts) or len(units) > 1:
        return column
    numbers = {value: float(found[2]) for value, found in parts.items()}
    if all(found[1][-1:].isalpha() and found[2][0] == "-" for found in parts.values()):
        numbers = {value: abs(time) for value, time in numbers.items()}  # week-1, not D-7 and D0
    if len(set(numbers.values())) < len(numbers):
        return column
    value = next(iter(numbers))
    note(f"In column {column.name!r}, read times such as {value!r} as {numbers[value]:g}.")
    return column.astype(object).map(numbers).astype(float)


def _day_first(texts: Iterable[str], name: str, order: str | None) -> bool:
    """Tell the order of day and month from any date that can be read only one way."""
    if order is not None:
        return order == "day-first"
    found = [match for text in texts if (match := _NUMERIC_DATE.fullmatch(text))]
    days = [match[0] for match in found if int(match[1]) > 12]
    months = [match[0] for match in found if int(match[3]) > 12]
    if days and months:
        raise InputError(
            f"Column {name!r} has the day first in {days[0]} and the month first in {months[0]}. "
            "Write all its dates one way, best as 2024-01-31."
        )
    unsure = [match[0] for match in found if int(match[1]) != int(match[3])]
    if unsure and not days and not months:
        raise InputError(
            f"In column {name!r}, {unsure[0]} could have the day or the month first. Say which "
            "with --dates day-first or --dates month-first (dates= in Python)."
        )
    return bool(days)


def _date(text: str, day_first: bool, name: str) -> pd.Timestamp:
    spelt = text
    if match := _NUMERIC_DATE.fullmatch(text):  # pandas would swap an impossible month silently
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        year = match[4] if len(match[4]) == 4 else f"{19 if int(match[4]) > 68 else 20}{match[4]}"
        spelt = f"{year}-{int(month):02}-{int(day):02}{match[5] or ''}"
    date = pd.to_datetime(spelt, format="mixed", errors="coerce", utc=True)
    if pd.isna(date) or not _is_date(text):
        raise InputError(
            f"Column {name!r} holds dates, but {text!r} cannot be read as one. Write it like "
            "2024-01-31, or leave the cell empty."
        )
    return date.tz_localize(None)
