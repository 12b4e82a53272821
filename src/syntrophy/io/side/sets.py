"""Files of names: a list, pairs of a set and a member, or a set in each line (GMT) or column."""

from collections.abc import Callable
from functools import cache
from itertools import zip_longest

from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.io.reading.numerals import is_number
from syntrophy.io.side.tables import lines_of, reading

Rows = list[list[str]]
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
        if max(map(len, naming)) == 1:
            return [row[0] for row in rows if len(row) == 1]
        if len(rows) == 1 and known(rows[0][0]) and ".gmt" not in path.lower():
            return [cell for cell in rows[0] if cell]
        sets: dict[str, list[str]] = {}
        for name, *members in _by_set(rows, naming, known):
            sets.setdefault(name, []).extend(filter(None, members if name else ()))
        return {name: members for name, members in sets.items() if members}


def _by_set(rows: Rows, naming: Rows, known: Known) -> Rows:
    """Return rows that each hold a set's name and then some of its members."""
    columns = list(zip_longest(*naming, fillvalue=""))
    distinct = [len({cell for cell in column if known(cell)}) for column in columns]
    long = [row for row in rows if len(row) > 1]
    if len(columns) == 2 or sum(map(bool, distinct)) == 1:
        member = max(reversed(range(len(columns))), key=distinct.__getitem__)
        return _pairs([[row[member == 0], row[member]] for row in long if len(row) > member], known)
    header, below = long[0], rows[rows.index(long[0]) + 1 :]
    if header not in naming and len(header) >= len(columns) and 2 * distinct[0] > max(distinct):
        return [list(column) for column in zip_longest(header, *below, fillvalue="")]
    return _without_descriptions(long, known)


def _pairs(rows: Rows, known: Known) -> Rows:
    """Return the pairs of a set and a member, without their header."""
    decimals = dict.fromkeys(name for name, _ in rows if is_number(name) and not name.isdecimal())
    if 2 * len(decimals) > len(rows):
        raise InputError(
            f"Beside the features it has numbers ({listing(decimals, 2)}), not the names of sets. "
            "Keep only the rows that you mean, and only their names."
        )
    has_header = not known(rows[0][1]) and all(name != rows[0][0] for name, _ in rows[1:])
    return rows[has_header:]


def _without_descriptions(rows: Rows, known: Known) -> Rows:
    """Drop the second cell of each line, unless those are features about as often as the rest."""
    seconds = sum(bool(known(row[1])) for row in rows if row[1] != row[0]) / len(rows)
    others = [bool(known(cell)) for row in rows for cell in row[2:] if cell]
    if 2 * seconds * len(others) > sum(others):
        note("The lines have no descriptions, so the second cell of each is a member.")
        return rows
    return [[row[0], *row[2:]] for row in rows]
