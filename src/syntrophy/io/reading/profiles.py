"""The conventions of profilers, whose tables count the same reads more than once."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from syntrophy._arrays import Mask
from syntrophy.core.errors import counted, listing, unknown
from syntrophy.core.notes import note
from syntrophy.io.reading.labelled import Labelled, described
from syntrophy.io.reading.taxonomy import RANK_OF_LETTER, RANKS

_LEVELS = (*RANKS, "strain")


def each_read_once(table: Labelled, rank: str | None) -> Labelled:
    """Return a table of samples in rows with Bracken's, MetaPhlAn's or HUMAnN's repeats removed."""
    table = _without_fractions(table)
    ids = table.columns.index.tolist()
    parents = _parents(ids)
    n_children = len(ids) - parents.count(None)
    if n_children and all(_is_stratum(*pair) for pair in zip(ids, parents, strict=True) if pair[1]):
        note(f"Set aside {counted(n_children, 'row')} that split a total by species.")
        return replace(table, sequenced=True).keep_columns(np.array([not p for p in parents]))
    if 2 * n_children >= len(ids) and _parents_hold_children(table, parents):
        return _one_rank(replace(table, sequenced=True), rank)
    if rank is not None and not table.sequenced:
        note("It does not stack several ranks, so the rank that was asked for has no effect.")
    return table


def unplaced(table: Labelled) -> Mask:
    """Mark the features that stand for reads which MetaPhlAn or HUMAnN could not place."""
    ids = table.columns.index
    names = [
        "UNCLASSIFIED",
        "unclassified",
        "UNKNOWN",
        "UNASSIGNED",
        "UNMAPPED",
        "READS_UNMAPPED",
        "UNINTEGRATED",
    ]
    return ids.isin([*names, "UNGROUPED"] if ids.isin(names).any() else [])


def _without_fractions(table: Labelled) -> Labelled:
    """Keep Bracken's counts, each of which has a fraction beside it."""
    names = table.rows.index
    counts = np.asarray(names.str.contains(r"(?i)[ ._]num$"))
    if not counts.any() or not names[~counts].str.contains(r"(?i)[ ._]frac$").all() or counts.all():
        return table
    note("Took the counts (_num) and left out the fractions (_frac).")
    return replace(table, sequenced=True).turned().keep_columns(counts).turned()


def _parents(ids: list[str]) -> list[str | None]:
    """Return, for each id that extends another by one name, that other."""
    if not any(mark in "".join(ids) for mark in "|;"):
        return [None] * len(ids)
    known = set(ids)
    starts = (name[: max(name.rfind("|"), name.rfind(";"), 0)] for name in ids)
    return [start if start in known else None for start in starts]


def _is_stratum(name: str, parent: str | None) -> bool:
    rest = name.removeprefix(parent or "")
    return "__" not in (parent or "") and rest.startswith(("|g__", "|s__", "|unclassified"))


def _parents_hold_children(table: Labelled, parents: list[str | None]) -> bool:
    """Tell stacked ranks from lineages that merely end early, whose reads are their own."""
    totals = dict(zip(table.columns.index, table.sums(0), strict=True))
    below: dict[str, float] = defaultdict(float)
    for parent, total in zip(parents, totals.values(), strict=True):
        if parent is not None:
            below[parent] += total
    return bool(np.mean([totals[name] >= 0.98 * total for name, total in below.items()]) > 0.9)


def _one_rank(table: Labelled, rank: str | None) -> Labelled:
    ids = table.columns.index
    ids = ids.where(~ids.str.fullmatch("(?i)unclassified|unassigned|unknown"), ids.str.upper())
    table = replace(table, columns=described(ids))
    rest = unplaced(table)
    levels = np.array([_level(name) for name in table.columns.index], dtype=object)
    present = [level for level in _LEVELS if level in levels[~rest]]
    if not present:
        return table
    chosen = rank.lower() if rank else "species" if "species" in present else present[-1]
    if chosen not in present:
        raise unknown("rank", chosen, present)
    if rank is None:
        note(f"Took the {chosen} rows; --rank chooses among {listing(present, 8)}.")
    table = table.keep_columns((levels == chosen) | rest)
    lineages = table.columns.index
    names = [re.split("[|;]", lineage)[-1].strip() for lineage in lineages]
    short = len(set(names)) == len(names)
    return replace(table, columns=described(names if short else lineages, {"lineage": lineages}))


def _level(lineage: str) -> str | None:
    names = re.split("[|;]", lineage)
    letter, prefixed, _ = names[-1].strip().partition("__")
    if prefixed:
        return "strain" if letter == "t" else RANK_OF_LETTER.get(letter)
    return _LEVELS[len(names) - 1] if len(names) <= len(_LEVELS) else None
