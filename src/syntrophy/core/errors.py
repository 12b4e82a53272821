"""The one error that bad input raises, and help in wording its message."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_LONG_ID = 40


class InputError(Exception):
    """The data or settings cannot be used. The message says where, and how to mend it."""


def listing(items: Iterable[object], limit: int = 5) -> str:
    """Name the first few items and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(_brief, names[:limit])) + rest


def _brief(name: str) -> str:
    """Cut a lineage to its lowest named rank, and a sequence to its ends."""
    if len(name) <= _LONG_ID:
        return name
    if re.fullmatch("[ACGTUN]+", name):
        return f"{name[:10]}...{name[-15:]}"
    ranks = list(re.finditer(r"[;|] ?(?:\w{1,3}__)?+(?!_)[^;|]+", name))
    return f"...{name[ranks[-1].start() :]}" if len(ranks) > 1 else name


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Return "1 sample" or "1,200 samples"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def unknown(what: str, name: str, choices: Iterable[object], where: str = "") -> InputError:
    """Return the error for a name that is not among ``choices``, suggesting the nearest."""
    names = {str(choice).lower(): str(choice) for choice in choices}
    message = f"There is no {what} {name!r}{f' in {where}' if where else ''}."
    if nearest := get_close_matches(name.lower(), names, n=1):
        message += f" Did you mean {names[nearest[0]]!r}?"
    if names:
        message += f" Choose from: {listing(names.values(), 12)}."
    return InputError(message)
