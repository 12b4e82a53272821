"""Match the cases of the ``speed_*`` modules to the rows of the sweep, by name."""

import re
from functools import cache

import syntrophy as sy
from benchmarks.harness import Case
from benchmarks.runner import all_cases

# A case's name begins with its preset's, or with one of these.
_ALIASES = {
    "compare": "verb compare",
    "forest": "forest-screen",
    "read-graphml": "verb analyze",
    "topology": "verb analyze",
    "write": "verb export",
}


@cache
def _cases_by_row() -> dict[str, dict[str, Case]]:
    """Return the first case for each peer of each row: the smallest, where we gain least."""
    rows = {name: name for name in sy.presets()} | _ALIASES
    longest_first = "|".join(sorted(rows, key=len, reverse=True))
    found: dict[str, dict[str, Case]] = {}
    for case in all_cases().values():
        if start := re.match(rf"(?:factors: |prediction/)?({longest_first})\b", case.name):
            found.setdefault(rows[start[1]], {}).setdefault(case.peer_name.split(",")[0], case)
    return found


def cases_of(row: str) -> list[Case]:
    """Return the cases that set a row beside a peer."""
    return list(_cases_by_row().get(row, {}).values())
