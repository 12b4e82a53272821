"""Files of names: a list, pairs of a set and a member, or a GMT file with a set on each line."""

from collections.abc import Callable
from functools import cache

from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.io.reading.numerals import is_number
from syntrophy.io.side.tables import lines_of, reading

Known = Callable[[str], object]
"""Whether a name means any of the study's features."""


def read_sets(path: str, setting: str, known: Known) -> list[str] | dict[str, list[str]]:
    """Return a file's names, or its sets. The names that are ``known`` tell its layout."""
    known = cache(known)
    with reading(path, setting):
        # Names hold spaces, commas and semicolons, so only a file that needs it is cut at those.
        for separator in ("\t", None):
            rows = list(lines_of(path, separator).values())
            if any(known(cell) for row in rows for cell in row):
                break
        else:
            first = listing([cell for row in rows[:3] for cell in row if cell], 4) or "nothing"
            raise InputError(
                f"It names none of the features used; it starts with {first}. Give the features' "
                "ids or taxa: one on each line, or after each set's name as in a GMT file."
            )
        naming = [row for row in rows if any(map(known, row))]
        if (width := max(map(len, naming))) == 1:
            return [row[0] for row in rows if len(row) == 1]
        if len(rows) == 1 and known(rows[0][0]) and ".gmt" not in path.lower():
            return [cell for cell in rows[0] if cell]
        rows = [row for row in rows if len(row) > 1 and row[0]]
        sets: dict[str, list[str]] = {}
        for name, *members in (_pairs if width == 2 else _without_descriptions)(rows, known):
            sets.setdefault(name, []).extend(filter(None, members))
        return {name: members for name, members in sets.items() if members}


def _pairs(rows: list[list[str]], known: Known) -> list[list[str]]:
    """Return the set and the member of each row. The column with more known names has members."""
    first, second = (len({row[k] for row in rows if known(row[k])}) for k in range(2))
    rows = [row[1::-1] if first > second else row[:2] for row in rows]
    decimals = dict.fromkeys(name for name, _ in rows if is_number(name) and not name.isdecimal())
    if 2 * len(decimals) > len(rows):
        raise InputError(
            f"Beside the features it has numbers ({listing(decimals, 2)}), not the names of sets. "
            "Keep only the rows that you mean, and only their names."
        )
    has_header = not known(rows[0][1]) and all(name != rows[0][0] for name, _ in rows[1:])
    return rows[has_header:]


def _without_descriptions(rows: list[list[str]], known: Known) -> list[list[str]]:
    """Drop the second cell of each line, unless those are features about as often as the rest."""
    seconds = sum(bool(known(row[1])) for row in rows if row[1] != row[0]) / len(rows)
    others = [bool(known(cell)) for row in rows for cell in row[2:] if cell]
    if 2 * seconds * len(others) > sum(others):
        note("The lines have no descriptions, so the second cell of each is a member.")
        return rows
    return [[row[0], *row[2:]] for row in rows]
