"""Find the features that a user's names mean, and gather them into sets."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from os import PathLike, fspath
from os.path import expanduser, isfile
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BeforeValidator
from scipy import sparse

from syntrophy._arrays import Indices, Mask
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.notes import note
from syntrophy.io.side.sets import read_sets

MAX_SETS = 100_000
_FILE_ENDINGS = (".gmt", ".gz", ".txt", ".tsv", ".csv", ".xlsx")
_RANK_PREFIX = re.compile(r"^(?:[a-z]|sk|d_\d+)__")
_NO_TAXON = re.compile(r"(?:uncultured|unclassified|unidentified|unassigned|unknown|incertae).*|")
_MOST_COMMAS = 8


def _plain(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {str(k): [v] if isinstance(v, str) else [*map(str, v)] for k, v in given.items()}
    if isinstance(given, PathLike):
        return fspath(given)
    if isinstance(given, set | frozenset):
        return sorted(map(str, given))
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [*map(str, given)]
    return given if given is None else str(given)


Given = str | list[str] | dict[str, list[str]]
Named = Annotated[Given | None, BeforeValidator(_plain)]
"""A file of sets or of names, a rank, some names, or the names in each set."""


def file_of(given: object) -> str | None:
    """Return the setting if it names a file, for ``side_files``."""
    # os.path, unlike pathlib, takes a list that is too long for a file's name.
    return given if isinstance(given, str) and isfile(expanduser(given)) else None  # noqa: PTH111, PTH113


def _key(name: str) -> str:
    return _RANK_PREFIX.sub("", name.strip().casefold()).replace("_", " ")


class Lookup:
    """Names for the rows of a table of features.

    A name is an id, or "table:id"; failing that an id in another letter case, or a taxon at any
    rank, which stands for all of its features.
    """

    def __init__(self, features: pd.DataFrame) -> None:
        self.features = features
        self.names = features["feature"].tolist()
        self._row = dict(zip(self.names, range(len(self.names)), strict=True))
        self.is_unique = len(self._row) == len(self.names)

    @cached_property
    def ids(self) -> dict[str, list[int]]:
        """The rows of each id."""
        return _grouped(self.names)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        ids, found = self.names, dict[str, list[int]]()
        for rank in reversed(self.features.columns[2:]):  # a higher rank of the same name wins
            found |= _grouped(map(_key, self.features[rank].fillna("").astype(str).tolist()))
        found = {name: rows for name, rows in found.items() if not _NO_TAXON.fullmatch(name)}
        tables = self.features["table"].tolist()
        found |= _grouped(_key(f"{table}:{id_}") for table, id_ in zip(tables, ids, strict=True))
        return found | _grouped(map(_key, ids))

    def __call__(self, name: str) -> list[int]:
        """Return the rows that a name means."""
        if name not in self._row:
            return self._loose.get(_key(name), [])
        return [self._row[name]] if self.is_unique else self.ids[name]

    def split(self, text: str) -> list[str]:
        """Cut a list at its commas, except for those inside a name: "1,3-propanediol"."""
        pieces, names = text.split(","), []
        while pieces:
            lengths = range(min(len(pieces), _MOST_COMMAS), 0, -1)
            length = next((k for k in lengths if self(",".join(pieces[:k]))), 1)
            names.append(",".join(pieces[:length]).strip())
            del pieces[:length]
        return [name for name in names if name]


def _grouped(keys: Iterable[str]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key, []).append(row)
    return rows


class Sets(NamedTuple):
    """Names, and a matrix of sets by features that is 1 for a member."""

    names: list[str]
    members: sparse.csr_array

    @classmethod
    def of(cls, rows: Mapping[str, list[int]], n_features: int) -> "Sets":
        """Make the sets that hold these rows."""
        columns = np.fromiter(chain.from_iterable(rows.values()), np.int64)
        starts = np.cumsum([0, *map(len, rows.values())])
        parts = np.ones(len(columns), np.float32), columns, starts
        members = sparse.csr_array(parts, shape=(len(rows), n_features))
        members.sum_duplicates()
        members.data[:] = 1
        return cls(list(rows), members)

    @property
    def sizes(self) -> Indices:
        """The number of members of each set."""
        return np.diff(self.members.indptr).astype(np.int64)

    def rows(self, place: int) -> Indices:
        """Return the members of one set."""
        start, stop = self.members.indptr[place : place + 2]
        return self.members.indices[start:stop].astype(np.int64)

    def take(self, places: Indices) -> "Sets":
        """Return the sets at these positions."""
        return Sets([self.names[k] for k in places], self.members[places])

    def marks(self) -> Mask:
        """Return, as features by sets, whether each is a member."""
        return self.members.astype(bool).toarray().T

    def listed(self) -> pd.DataFrame:
        """Return a row for each member of each set."""
        names = pd.Index(self.names).repeat(self.sizes)
        return pd.DataFrame({"set": names, "feature": self.members.indices})


def sets_of(
    given: Given | None,
    features: pd.DataFrame,
    setting: str = "sets",
    min_size: int = 1,
    max_sets: int = MAX_SETS,
) -> Sets:
    """Return the sets that hold ``min_size`` features. A bare list is named ``setting``."""
    ranks = {str(rank).lower(): str(rank) for rank in features.columns[2:]}
    if given is None:
        given = _usual_rank(features, min_size, setting)
    if isinstance(given, str) and given.lower() in ranks:
        sets = _of_rank(features, ranks[given.lower()])
    else:
        sets = _of_names(given, Lookup(features), setting)
    kept = np.flatnonzero(sets.sizes >= min_size)
    if not len(kept):
        raise InputError(
            f"Nothing in the setting {setting} holds {counted(min_size, 'feature')} or more of "
            f"those used, such as {listing(features['feature'], 3)}. Give a GMT file, names of "
            f"features or a rank ({listing(ranks, 8) or 'there is no taxonomy'})."
        )
    if len(kept) > max_sets:
        raise InputError(
            f"The setting {setting} has {len(kept):,} sets, and the limit is {max_sets:,}. Give "
            "fewer, or a higher rank."
        )
    if small := len(sets.names) - len(kept):
        held = f"fewer than {min_size:,}" if min_size > 1 else "none"
        note(f"Left out {counted(small, 'set')} with {held} of the features used.")
    return sets.take(kept)


def genes_of(given: Given | None, features: pd.DataFrame) -> Sets:
    """Return the features of each gene: as given, or else those that share an id."""
    if given is None:
        return Sets.of(Lookup(features).ids, len(features))
    return sets_of(given, features, "genes")


def _usual_rank(features: pd.DataFrame, min_size: int, setting: str) -> str:
    for rank in reversed(features.columns[2:]):
        sizes = _of_rank(features, rank).sizes
        large = sizes[sizes >= max(min_size, 2)]
        if len(large) > 1 and 2 * large.sum() >= sizes.sum():
            note(f"No sets were given, so each {rank} is one.")
            return str(rank)
    raise InputError(f"Give the known sets of features: --set {setting}=FILE.gmt.")


def _of_rank(features: pd.DataFrame, rank: str) -> Sets:
    rows = _grouped(features[rank].fillna("").astype(str).tolist())
    named = {name: rows[name] for name in sorted(rows) if not _NO_TAXON.fullmatch(_key(name))}
    return Sets.of(named, len(features))


def _of_names(given: Given, lookup: Lookup, setting: str) -> Sets:
    if isinstance(given, str):
        is_file = file_of(given) or (given.lower().endswith(_FILE_ENDINGS) and not lookup(given))
        given = read_sets(given, setting, lookup) if is_file else lookup.split(given)
    named = given if isinstance(given, dict) else {setting: given}
    found = {name: lookup(name) for name in dict.fromkeys(chain(*named.values()))}
    if missing := [name for name, rows in found.items() if not rows]:
        note(
            f"Of the {counted(len(found), 'name')} in {setting}, {len(missing):,} matched none of "
            f"the features used: {listing(missing)}."
        )
    rows = {key: [row for name in own for row in found[name]] for key, own in named.items()}
    return Sets.of(rows, len(lookup.features))
