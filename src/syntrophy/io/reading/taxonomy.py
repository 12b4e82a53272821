"""Turn lineages and rank columns, however they are spelt, into the same seven columns."""

import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from syntrophy.io.reading import words
from syntrophy.io.reading.labelled import as_text
from syntrophy.io.reading.spellings import usual_spellings

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
RANK_OF_LETTER = {rank[0]: rank for rank in RANKS} | {"d": "kingdom", "sk": "kingdom"}

_RANK_OF_NAME = (
    {rank: rank for rank in RANKS}
    | {"domain": "kingdom", "superkingdom": "kingdom"}
    | {
        f"{stem}{n}": r
        for n, r in enumerate(RANKS, 1)
        for stem in ("rank", "ta", "taxonomy", "level")
    }
)
# Greengenes and GTDB write g__, old SILVA releases D_5__, and SINTAX g:.
_PREFIX = re.compile(r"(?:([a-z]{1,2})__|D_\d+__|([dkpcofgs]):|__)")
_NEXT_RANK = "\x1f"  # joins columns, whose cells may hold any ordinary divider
_CONFIDENCE = re.compile(r"\([\d.]+\)$")
_DIVIDER = re.compile(r"[;|]|[,. ]+(?=[a-z]__)|,(?=[dkpcofgs]:)")
_UNKNOWN = re.compile(
    r"(?i)|na|n/a|nan|none|null|other|-|.*metagenome|.*[_ ]unclassified|incertae[_ ]sedis"
    r"|(?:unclassified|unknown|unassigned|unidentified|uncultured)(?:[_ ].*)?"
)
_IS_LINEAGE = re.compile(r"^(?:[dkpcofgs]|sk|D_0)__|^(?:Bacteria|Archaea|Eukaryota|Fungi)\S*[;|]")


def rank_named(name: object) -> str | None:
    """Return the rank that a column's name stands for, if any."""
    return _RANK_OF_NAME.get(words.key(name))


def holds_lineages(cells: Iterable[object]) -> bool:
    """Say whether most of these cells are lineages."""
    return words.share(_IS_LINEAGE, [cell for cell in as_text(cells) if cell]) > 0.5


def ranks_of(features: pd.DataFrame) -> pd.DataFrame:
    """Return the ranks found in the columns, or else in the ids. Unknown names are missing."""
    lineages = _lineages(features)
    codes, distinct = pd.factorize(np.array(lineages, dtype=object))
    parsed = pd.DataFrame(
        [_parse(lineage) for lineage in distinct], columns=list(RANKS), dtype=object
    )
    parsed = parsed.dropna(axis="columns", how="all")
    if parsed.columns.empty:
        return pd.DataFrame(index=features.index)
    for rank, names in parsed.items():
        usual_first = sorted(names.dropna().unique(), key=_oddness)
        parsed[rank] = names.map(usual_spellings(usual_first, str(rank)))
    return parsed.infer_objects().take(codes).set_axis(features.index)


def _oddness(name: str) -> tuple[bool, bool]:
    return not name.isascii(), name != name.capitalize().removesuffix(".")


def _lineages(features: pd.DataFrame) -> list[str]:
    """Return one text per feature, with a place for every rank."""
    named: dict[str, str] = {}
    for name in sorted(features, key=lambda name: words.key(name) == "kingdom"):
        if (rank := rank_named(name)) is not None:
            named.setdefault(rank, str(name))
    for name in features if len(named) < 2 else ():
        if words.LINEAGE.fullmatch(words.key(name)) or holds_lineages(features[name][:300]):
            cells = as_text(features[name])
            if any(map(_DIVIDER.search, cells[:300])):
                return cells
    if not named:  # columns with other names may still carry prefixes
        prefixed = [name for name in features if holds_lineages(features[name][:300])]
        named = dict(zip(RANKS, map(str, prefixed), strict=False))
    if named and named.keys() != {"class"}:  # alone, that is a class of chemicals
        blank = [""] * len(features)
        columns = [as_text(features[named[rank]]) if rank in named else blank for rank in RANKS]
        return [_NEXT_RANK.join(names) for names in zip(*columns, strict=True)]
    return features.index.tolist() if holds_lineages(features.index) else []


def _parse(lineage: str) -> dict[str, str]:
    parts = lineage.split(_NEXT_RANK) if _NEXT_RANK in lineage else _DIVIDER.split(lineage)
    if parts[0].lower().startswith("root"):
        parts = parts[1:]
    found: dict[str, str] = {}
    for place, part in enumerate(parts):
        letter, name = _name(part)
        rank = RANK_OF_LETTER.get(letter) if letter else RANKS[place] if place < 7 else None
        if rank is not None and name:
            found.setdefault(rank, name)
    if species := found.get("species"):
        species = species if " " in species else species.replace("_", " ")
        epithet = species[0].islower() and "genus" in found  # shared by unrelated species
        found["species"] = f"{found['genus']} {species}" if epithet else species
    return found


@lru_cache(maxsize=2**16)
def _name(part: str) -> tuple[str, str]:
    """Return the letter of a name's rank prefix, and the bare name or "" if it is unknown."""
    part = _CONFIDENCE.sub("", part.strip()).strip('"')
    prefix = _PREFIX.match(part)
    name = part[prefix.end() :].strip() if prefix else part
    letter = (prefix[1] or prefix[2] or "") if prefix else ""
    return letter, "" if _UNKNOWN.fullmatch(name) else name
