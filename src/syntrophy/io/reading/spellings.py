"""One spelling for a label that was typed in several ways, as "Control" and "control"."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from syntrophy.core.errors import listing
from syntrophy.core.notes import note

_GENOTYPE = re.compile(r"(?:([a-z])\1)+")
_ANSWERS = ({"m", "f"}, {"y", "n"})


def usual_spellings(labels: Iterable[str], column: str) -> dict[str, str]:
    """Map each label to the first that differs from it only in case, width or a full stop."""
    usual: dict[str, str] = {}
    spelling = {label: usual.setdefault(_bare(label), label) for label in labels}
    if changed := [f"{old!r} as {new!r}" for old, new in spelling.items() if new != old]:
        note(f"In column {column!r}, read {listing(changed, 3)}.")
    return spelling


def words_among(labels: list[str]) -> list[str]:
    """Return the labels whose case means nothing. It does in genotypes (Aa) and codes (b1)."""
    bare = set(map(_bare, labels))
    if bare in _ANSWERS:
        return labels
    if all(map(_GENOTYPE.fullmatch, bare)) or (len(bare) == 1 and len(min(bare)) < 3):
        return []
    return [
        label
        for label in labels
        if re.search(r"[^\W\d_]{3}|^[^\W\d_]{2}$", label)
        and (label.isupper() or label.islower() or label.istitle())
    ]


def _bare(label: str) -> str:
    return normalize("NFKC", label).casefold().removesuffix(".")
