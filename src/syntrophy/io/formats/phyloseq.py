"""R's .rds and .rda files that hold a phyloseq object, a matrix or a data frame. No R code runs."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from syntrophy.core.errors import InputError, listing, unknown
from syntrophy.core.extras import needing
from syntrophy.core.notes import note
from syntrophy.io.reading.files import parsing
from syntrophy.io.reading.labelled import Labelled, as_text, described

MAGIC = (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0")


def of_bytes(data: bytes, told: str | None) -> Labelled | pd.DataFrame:
    """Read the object in a file, or the one named ``told`` if there are several."""
    with needing("phyloseq"):
        import rdata

    with parsing("R data file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of classes that we do not need, such as trees
        many = data.startswith(b"RDX")
        node = rdata.parser.parse_data(data, extension=".rda" if many else ".rds").object
        if many:
            node = _choose(_pairs(node), told)
        if "phyloseq" not in _classes(node):
            return _otu_table(node) if "otu_table" in _classes(node) else _frame(node)
        slots = _attributes(node)
        table = _otu_table(slots["otu_table"])
        ranks, sheet = (
            _frame(slots[name]).reindex(side.index) if _classes(slots[name]) else side
            for name, side in (("tax_table", table.columns), ("sam_data", table.rows))
        )
        return Labelled(table.values, sheet, ranks, "samples-in-rows", sequenced=True)


def _choose(objects: dict[str, Any], told: str | None) -> Any:
    if told is not None:
        if told not in objects:
            raise unknown("object", told, objects)
        return objects[told]
    names = [name for name, node in objects.items() if "phyloseq" in _classes(node)] or list(
        objects
    )
    if len(names) != 1:
        raise InputError(f"It holds several objects: {listing(names)}. Name one with --sheet.")
    if len(objects) > 1:
        note(f"Read the object {names[0]!r}.")
    return objects[names[0]]


def _otu_table(node: Any) -> Labelled:
    frame = _frame(node)
    if _vector(_attributes(node)["taxa_are_rows"])[0]:
        frame = frame.T
    values = frame.to_numpy(np.float64, copy=True)
    sides = described(frame.index), described(frame.columns)
    return Labelled(values, *sides, "samples-in-rows", sequenced=True)


def _frame(node: Any) -> pd.DataFrame:
    """Return a matrix or a data frame."""
    attributes = _attributes(node)
    if "dimnames" in attributes:
        rows, columns = (as_text(_vector(names)) for names in attributes["dimnames"].value)
        cells = _vector(node).reshape((len(rows), len(columns)), order="F")
        return pd.DataFrame(cells, rows, columns)
    if "row.names" not in attributes:
        kind = listing(_classes(node)) or "none"
        raise InputError(
            f"It holds no phyloseq object, data frame or matrix with names (its class: {kind})."
        )
    frame = pd.DataFrame(dict(enumerate(map(_vector, node.value))))
    frame = frame.set_axis(as_text(_vector(attributes["names"])), axis="columns")
    names = _vector(attributes["row.names"])
    unnamed = len(names) != len(frame) or pd.isna(names[0])  # R then stores only their number
    return frame if unnamed else frame.set_axis(as_text(names))


def _vector(node: Any) -> Any:
    if isinstance(node.value, list):
        return np.array([_string(item) for item in node.value], dtype=object)
    values = np.ma.filled(np.ma.asarray(node.value).astype(np.float64), np.nan)
    if (levels := _attributes(node).get("levels")) is not None:
        return np.array([*_vector(levels), None])[np.nan_to_num(values).astype(int) - 1]
    return values


def _string(node: Any) -> str | None:
    latin = node.info.gp & 4  # R's flag for the encoding of this string
    return None if node.value is None else node.value.decode("latin-1" if latin else "utf-8")


def _pairs(node: Any) -> dict[str, Any]:
    """Return the items of one of R's tagged lists."""
    items = {}
    while node is not None and node.tag is not None:
        tag = node.tag.referenced_object or node.tag
        items[str(_string(tag.value))], node = node.value
    return items


def _attributes(node: Any) -> dict[str, Any]:
    return _pairs(node.attributes)


def _classes(node: Any) -> list[str]:
    found = _attributes(node).get("class")
    return [] if found is None else list(_vector(found))
