"""Write numbers, lists and column names as a reader would."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from syntrophy.core.result import Run
from syntrophy.report.names import clipped

_HEADINGS = {"p_value": "p", "q_value": "q", "n": "n", "auc": "AUC", "aupr": "AUPR", "f1": "F1"}
_HEADINGS |= {"p_chance": "p, against unrelated sets", "gcd": "Graphlet distance"}


def heading(column: str) -> str:
    """Return "Edge density" for "edge_density". A user's own capitals are kept."""
    if column.startswith("lcc_"):
        return f"{heading(column[4:])}, largest component"
    if column != column.lower():
        return column[0].upper() + column[1:].replace("_", " ") if column[0].islower() else column
    return _HEADINGS.get(column) or column.replace("_", " ").capitalize()


def number(value: float, digits: int = 3) -> str:
    """Return a few significant digits, and all of a large number's."""
    if math.isfinite(value) and abs(value) >= 10**digits - 0.5:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def joined(items: Iterable[str], limit: int = 5) -> str:
    """Return "a, b and c", counting those past the limit."""
    names = list(items)
    if len(names) > limit:
        names = [*names[:limit], f"{len(names) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def group_title(run: Run, name: str) -> str:
    """Return a group's name, after its column if it says little alone, as "yes" or "1" do."""
    by = run.options.get("by")
    bare = len(name) <= 3 and not (name.isupper() and len(name) > 1)
    return clipped(f"{by}: {name}" if by and (bare or name.lower() in ("true", "false")) else name)


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield nested settings under the dotted names that change them."""
    for name, value in settings.items():
        if name == "type":
            if prefix and prefix.rstrip(".") != value:
                yield prefix.rstrip("."), value
        elif isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
