"""Match ids between files: exactly, or one to one after undoing what programs do to them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from os.path import commonprefix

import numpy as np
import pandas as pd

from syntrophy._arrays import Matrix
from syntrophy.core.errors import counted
from syntrophy.core.notes import note

_TOOL_SUFFIX = re.compile(
    r"(?i)(?:[ ._-](?:abundance|coverage|rpks|cpm|relab|profiled?|metaphlan\d?|taxonomic|bugs_list"
    r"|bracken|kraken2?|k?report|num|kneaddata|fastq|fq|gz|txt|tsv))+$"
)


def overlaps(ours: Sequence[pd.Index], theirs: Sequence[pd.Index]) -> Matrix:
    """Return how many ids each of our lists shares with each of theirs, as a share of the shorter.

    Other spellings, which are slow to try, count only if no two lists match well as they are.
    """
    shares = np.zeros((len(ours), len(theirs)))
    pairs = [
        (i, j, a, b) for i, a in enumerate(ours) for j, b in enumerate(theirs) if len(a) * len(b)
    ]
    for i, j, ids, others in pairs:
        shares[i, j] = len(set(ids.tolist()) & set(others.tolist())) / min(len(ids), len(others))
    for i, j, ids, others in pairs if shares.max(initial=0) < 0.9 else ():
        some = ids[:1000].tolist()
        shares[i, j] += len(_respelt(some, others.tolist())) / min(len(some), len(others))
    return shares


def spelt_as(ids: pd.Index, others: pd.Index, where: str, *, trim: bool = True) -> pd.Index:
    """Return the ids as ``others`` spell them, wherever there is no doubt which is which.

    With ``trim``, an ending that all the ids share may be dropped, as that of a file name.
    """
    if ids.isin(others).all() or others.isin(ids).all():
        return ids
    changes = _respelt(ids.tolist(), others.tolist(), trim=trim)
    if changes:
        old, new = next(iter(changes.items()))
        note(f"Matched {counted(len(changes), 'id')} to {where} as {old!r} to {new!r}.")
    return pd.Index([changes.get(name, name) for name in ids], dtype=str)


def without_tool_suffix(ids: pd.Index) -> pd.Index:
    """Return sample ids without an ending, such as _Abundance, that a tool has put on them all."""
    if not _TOOL_SUFFIX.search(ids[0]):
        return ids
    bare = pd.Index([_TOOL_SUFFIX.sub("", name) for name in ids], dtype=str)
    if not bare.is_unique or (bare == ids).any() or "" in bare:
        return ids
    note(f"Read sample ids such as {ids[0]!r} as {bare[0]!r}.")
    return bare


def _respelt(ids: list[str], others: list[str], *, trim: bool = True) -> dict[str, str]:
    changes: dict[str, str] = {}
    taken = set(ids) & set(others)
    for ours, theirs in _spellings(ids, trim=trim):
        our_keys, their_keys = list(map(ours, ids)), list(map(theirs, others))
        times = Counter(our_keys) + Counter(their_keys)
        partner = dict(zip(their_keys, others, strict=True))
        for name, key in zip(ids, our_keys, strict=True):
            free = name not in taken and name not in changes
            if free and key and times[key] == 2 and key in partner and partner[key] not in taken:
                changes[name] = partner[key]
                taken.add(partner[key])
        if len(taken) == min(len(ids), len(others)):
            break
    return changes


def _spellings(
    ids: list[str], *, trim: bool
) -> Iterator[tuple[Callable[[str], str], Callable[[str], str]]]:
    """Yield ever looser ways to reduce our ids, and the others, to keys."""
    for reduce in (str.casefold, _as_in_r, _as_number):
        yield reduce, reduce
    shared = commonprefix([name[::-1] for name in ids])[::-1] if trim and len(ids) > 1 else ""  # noqa: RUF071
    for start in reversed([found.start() for found in re.finditer(r"[._-]", shared)]):
        length = len(shared) - start
        yield (lambda name, length=length: _as_in_r(name[:-length])), _as_in_r  # type: ignore[misc]


def _as_in_r(name: str) -> str:
    """Undo R's make.names, which puts X before a digit and dots in place of other signs."""
    name = _TOOL_SUFFIX.sub("", name)
    return re.sub(r"[\W_]", ".", re.sub(r"^X(?=[\W\d_])", "", name)).casefold()


def _as_number(name: str) -> str:
    """Undo a spreadsheet's reading of 007 as 7."""
    return re.sub(r"^0+(?=\d+$)", "", _as_in_r(name))
