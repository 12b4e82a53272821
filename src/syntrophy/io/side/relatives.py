"""Who is related to whom: pedigrees and kinship matrices."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Mask
from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.io.reading import words
from syntrophy.io.reading.contents import is_path
from syntrophy.io.reading.files import read_bytes
from syntrophy.io.reading.grid import decoded
from syntrophy.io.reading.labelled import check_ids
from syntrophy.io.reading.matching import spelt_as
from syntrophy.io.reading.numerals import MISSING, NO_NUMBER
from syntrophy.io.side.tables import column_named, header_of, numbers_of, opened, reading, texts_of

_NOBODY = MISSING | {"0", "0.0", "-9", ".", "-"}
_COLUMNS = {
    "id": ("iid|(individual|person|subject|animal|participant)(id)?", "id", "sample(id)?|name|"),
    "father": ("(father|dad|sire|pat|paternal|fa)(id)?|pid",),
    "mother": ("(mother|mom|mum|dam|mat|maternal|mo)(id)?|mid",),
    "family": ("fid|(fam|family|ped|pedigree)(id)?",),
    "twin": ("(mz|mztwin|identicaltwin)(id)?",),
}


def read_fam(path: Path) -> pd.DataFrame:
    """Return the ``family``, ``father``, ``mother`` and ``sex`` of each id in a PLINK .fam file."""
    rows = {}
    for number, line in enumerate(decoded(read_bytes(path)[0], None).splitlines(), 1):
        if (cells := line.split(maxsplit=5)[:5]) and not line.startswith("#"):
            if len(cells) < 5:
                raise InputError(
                    f"Line {number} of {path.name} needs a family, id, father, mother and sex."
                )
            rows[number] = cells
    names = ["family", "id", "father", "mother", "sex"]
    return _by_id(pd.DataFrame(list(rows.values()), list(rows), names))


def read_pedigree(item: Any) -> pd.DataFrame:
    """Return each id's ``father`` and ``mother``, "" if unknown, and any ``twin`` label."""
    with reading(item, "pedigree"):
        if is_path(item) and Path(item).suffix.lower() == ".fam":
            return read_fam(Path(item).expanduser())
        frame = texts_of(opened(item))
        found = {role: column_named(frame.columns, *forms) for role, forms in _COLUMNS.items()}
        if lacking := [role for role in ("id", "father", "mother") if found[role] is None]:
            if is_path(item) and Path(item).suffix.lower() == ".ped":
                return read_fam(Path(item).expanduser())
            raise InputError(
                f"A pedigree needs the columns id, father and mother. It lacks {listing(lacking)}, "
                f"and has {listing(frame.columns, 8)}. A PLINK file's name must end in .fam."
            )
        frame = frame[(frame != "").sum(axis=1).gt(1) | ~frame.iloc[:, 0].str.contains(" ")]
        frame = frame[~_totals(frame, found["father"], found["mother"])]
        return _by_id(pd.DataFrame({r: frame[n] for r, n in found.items() if n is not None}))


def _totals(frame: pd.DataFrame, *parents: Any) -> Mask:
    """Mark a last row of totals, unless it is someone's parent and so a person of that name."""
    totals = np.zeros(len(frame), bool)
    for label in [cell for cell in frame.tail(1).to_numpy().ravel() if cell][:1]:
        named = frame[list(parents)].iloc[:-1].eq(label).to_numpy().any()
        if words.TOTAL.fullmatch(words.key(label)) and not named:
            note(f"Left out the totals: {label!r}.")
            totals[-1] = True
    return totals


def everyone_in(pedigree: pd.DataFrame) -> pd.Index:
    """Return the ids of a pedigree, with those of the parents who have no row."""
    return pd.Index([*pedigree.index, *pedigree["father"], *pedigree["mother"]], dtype=str).unique()


def _by_id(frame: pd.DataFrame) -> pd.DataFrame:
    """Index people by id. Ids that only count within each family get its name before them."""
    if frame.empty:
        raise InputError("It lists nobody.")
    known = set(frame["id"])
    for role in {"father", "mother", "twin"} & set(frame):
        nobody = frame[role].map(lambda c: c in _NOBODY or bool(NO_NUMBER.fullmatch(c)))
        if "0" in known and role != "twin" and (frame[role] == "0").any():
            raise InputError("Someone's id is 0, which also means an unknown parent. Rename them.")
        frame[role] = frame[role].mask(nobody, "")
    if "family" in frame and not frame["id"].is_unique:
        for role in {"id", "father", "mother", "twin"} & set(frame):
            frame[role] = frame[role].mask(frame[role] != "", frame["family"] + "_" + frame[role])
        note(f"Ids repeat between families, so they were read as {frame['id'].iloc[0]!r}.")
    ids = pd.Index(frame.pop("id"), dtype=str)
    check_ids(ids, "person", frame.index.tolist())
    for role in ("father", "mother"):
        parents = pd.Index(frame[role][frame[role] != ""].unique(), dtype=str)
        spelling = dict(zip(parents, spelt_as(parents, ids, "the people", trim=False), strict=True))
        frame[role] = frame[role].map(spelling | {"": ""})
    return frame.set_axis(ids)


def read_kinship(item: Any) -> pd.DataFrame:
    """Return twice the kinship of every two people, from a square matrix of it or of its half."""
    with reading(item, "kinship"):
        part = opened(item)
        if column_named(header_of(part)[:4], "i?id2"):
            raise InputError("It lists pairs. Give a square matrix, with ids on both sides.")
        table = numbers_of(part)
        ids = table.rows.index
        check_ids(ids, "person")
        places = spelt_as(table.columns.index, ids, "its rows").drop_duplicates().get_indexer(ids)
        if len(table.columns) != len(ids) or (places < 0).any():
            raise InputError(
                "A kinship matrix has the same ids on both sides. Its rows are "
                f"{listing(ids, 3)}, and its columns {listing(table.columns.index, 3)}."
            )
        values = table.column_values(np.ones(len(ids), dtype=bool))[:, places].astype(np.float64)
        values = np.where(np.isnan(values), values.T, values)  # one triangle is enough
        for a, b in np.argwhere(np.isnan(values))[:1]:
            raise InputError(f"The kinship of {ids[a]!r} and {ids[b]!r} is missing. Fill it in.")
        for a, b in np.argwhere(~(np.abs(values - values.T) < 1e-3))[:1]:
            raise InputError(
                f"The kinship of {ids[a]!r} and {ids[b]!r} is {values[a, b]:g} one way round and "
                f"{values[b, a]:g} the other. Give every pair one value."
            )
        usual = np.median(values.diagonal())
        if not 0.25 < usual < 2.5:
            raise InputError(
                f"Its diagonal is about {usual:g}, where a kinship matrix has 0.5 or 1. "
                "Distances will not do."
            )
        if usual < 0.75:
            note("The diagonal is near 0.5, so the values were doubled.")
        return pd.DataFrame((values + values.T) / (1 if usual < 0.75 else 2), ids, ids)
