"""Merge features by taxonomic rank."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.notes import note
from syntrophy.core.study import Study
from syntrophy.core.table import Table

_RANK_PREFIX = re.compile(r"^([a-z]|D_\d+)?__", re.IGNORECASE)
_NO_NAME = re.compile(
    r"(un(classified|cultured|identified|assigned|known)([ _](bacterium|organism))?|NA|None)?",
    re.IGNORECASE,
)
_Lineage = tuple[str, ...]


def merged_by_rank(study: Study, rank: str) -> Study:
    """Return the study with each table of abundances that has this rank merged at it."""
    tables, known = dict(study.tables), []
    for name, table in study.tables.items():
        ranks = [str(column).lower() for column in table.features.columns]
        if table.holds_abundances:
            known += list(table.features.columns)
            if rank.lower() in ranks:
                tables[name] = _merged(table, ranks.index(rank.lower()) + 1)
    if not known:
        raise InputError(
            f"Merging by {rank} needs a table of abundances with a taxonomy. Give it with "
            "--taxonomy, or taxonomy= in Python."
        )
    if rank.lower() not in {str(column).lower() for column in known}:
        raise unknown("rank", rank, known, "the taxonomy")
    return replace(study, tables=tables)


def _merged(table: Table, n_ranks: int) -> Table:
    taxonomy = table.features.iloc[:, :n_ranks]
    lineages = list(zip(*(_names(taxonomy[rank]) for rank in taxonomy), strict=True))
    number = {lineage: k for k, lineage in enumerate(dict.fromkeys(lineages))}
    groups = np.array([number[lineage] for lineage in lineages])
    members = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    values: Any = table.values @ members
    features = taxonomy.iloc[np.unique(groups, return_index=True)[1]]
    ids = pd.Index(_unique_names(list(number)), name=features.index.name)
    if not ids.equals(table.features.index):
        note(
            f"Merged {counted(len(groups), 'feature')} into {len(ids):,} by {taxonomy.columns[-1]}."
        )
    if isinstance(values, np.ndarray):
        values = np.ascontiguousarray(values)
    return replace(table, values=values, features=features.set_axis(ids))


def _names(column: pd.Series) -> list[str]:
    """Return the bare names, with "" wherever a classifier gave none."""
    codes, distinct = pd.factorize(column)
    names = [_RANK_PREFIX.sub("", str(name).strip()) for name in distinct]
    names = ["" if _NO_NAME.fullmatch(name) else name for name in names] + [""]
    return [names[code] for code in codes]


def _unique_names(lineages: list[_Lineage]) -> list[str]:
    """Name each lineage by its end, adding the nearest ancestor that tells namesakes apart."""
    plain = [_plain_name(lineage) for lineage in lineages]
    namesakes: dict[str, list[_Lineage]] = {}
    for name, lineage in zip(plain, lineages, strict=True):
        namesakes.setdefault(name, []).append(lineage)
    names, taken = [], Counter[str]()
    for name, lineage in zip(plain, lineages, strict=True):
        others = [other for other in namesakes[name] if other is not lineage]
        own = [a for k, a in enumerate(lineage) if a and all(o[k] != a for o in others)]
        if others and own:
            name = f"{name} ({own[-1]})"
        taken[name] += 1
        names.append(name if taken[name] == 1 else f"{name} #{taken[name]}")
    return names


def _plain_name(lineage: _Lineage) -> str:
    named = [name for name in lineage if name]
    if not lineage[-1]:
        return f"unclassified {named[-1]}" if named else "unclassified"
    is_epithet = len(named) > 1 and lineage[-1].isalpha() and lineage[-1].islower()
    return f"{named[-2]} {named[-1]}" if is_epithet else lineage[-1]
