"""Short names for features: what a reader would call them, never a sequence or a lineage."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

LONGEST = 34
_PREFIX = re.compile(r"^(?:[a-z]|sk|D_\d+)__", re.IGNORECASE)
_VAGUE = re.compile(
    r"(?:uncultured|unclassified|unidentified|unassigned|unknown|ambiguous|incertae)(?:\b|_).*"
    r"|(?:.*[ _])?metagenome|na|nan|none|sp\.?|[\W_]*",
    re.IGNORECASE,
)
_SEQUENCE = re.compile(r"[ACGTUN]{30,}", re.IGNORECASE)
_DIGEST = re.compile(r"[0-9a-f]{24,}")
_SERIAL = re.compile(r"[A-Za-z]{0,7}[ ._-]?\d[\d._]*|.*OTU[ ._-]?\d+")


def short_names(nodes: pd.DataFrame, taxonomy: Sequence[str]) -> pd.DataFrame:
    """Return ``feature``, ``table``, a distinct ``name``, and ``italic`` if that is a taxon's.

    An id that says nothing (a number, a digest, a sequence) gives way to the lowest named rank,
    and follows it in short form where several features share that rank.
    """
    nodes = nodes.drop_duplicates(["table", "feature"], ignore_index=True)
    ids = [str(feature) for feature in nodes["feature"]]
    lineages = nodes[list(taxonomy)].to_numpy(object)
    taxa = [_taxon(id_, lineage) for id_, lineage in zip(ids, lineages, strict=True)]
    shared = Counter(taxa)
    names = []
    for id_, taxon in zip(ids, taxa, strict=True):
        if not taxon:
            names.append(clipped(_short_id(id_, 8)))
        elif shared[taxon] > 1 and _is_opaque(id_):
            names.append(f"{clipped(taxon, LONGEST - 8)} {_short_id(id_, 5)[-12:]}")
        else:
            names.append(clipped(taxon))
    return nodes[["feature", "table"]].assign(
        name=_distinct(names, list(nodes["table"])), italic=[bool(taxon) for taxon in taxa]
    )


def rank_name(value: object) -> str:
    """Return a rank's value without its prefix, or "" if it names nothing."""
    text = _PREFIX.sub("", value.strip()) if isinstance(value, str) else ""
    return "" if _VAGUE.fullmatch(text) else text


def clipped(text: str, longest: int = LONGEST) -> str:
    """Return the text on one line, ending in an ellipsis if it was too long."""
    text = " ".join(text.split())
    return text if len(text) <= longest else text[: longest - 1].rstrip() + "…"


def _taxon(id_: str, lineage: Iterable[object]) -> str:
    ranks = re.split(r"[;|]", id_)
    if _PREFIX.match(id_) or len(ranks) > 2:
        return _lowest(ranks) or _lowest(lineage)
    return _lowest(lineage) if _is_opaque(id_) else ""


def _lowest(lineage: Iterable[object]) -> str:
    named = [name for name in map(rank_name, lineage) if name]
    if not named:
        return ""
    # An underscore joins the words of a species, but a capital after it is part of a GTDB name.
    name = re.sub(r"_(?=[a-z])", " ", named[-1])
    if len(named) > 1 and name[0].islower():
        name = f"{named[-2]} {name}"
    genus, _, epithet = name.partition(" ")
    if len(name) > 24 and epithet.isalpha() and epithet.islower():
        return f"{genus.lstrip('[')[0]}. {epithet}"
    return name


def _is_opaque(id_: str) -> bool:
    return any(pattern.fullmatch(id_) for pattern in (_SERIAL, _DIGEST, _SEQUENCE))


def _short_id(id_: str, digits: int) -> str:
    if _SEQUENCE.fullmatch(id_):  # the start of the id that QIIME 2 gives this sequence
        return hashlib.md5(id_.encode(), usedforsecurity=False).hexdigest()[:digits]
    return id_[:digits] if _DIGEST.fullmatch(id_) else id_


def _distinct(names: list[str], tables: list[str]) -> list[str]:
    anywhere, within = Counter(names), Counter(zip(names, tables, strict=True))
    seen: Counter[str] = Counter()
    distinct = []
    for name, table in zip(names, tables, strict=True):
        seen[name] += 1
        mark = table if within[name, table] == 1 else seen[name]
        distinct.append(name if anywhere[name] == 1 else f"{name} ({mark})")
    return distinct
