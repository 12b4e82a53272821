"""BIOM 1.0 (JSON) and 2 (HDF5), as specified at biom-format.org. Sparse values stay sparse."""

import json
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from syntrophy.core.errors import InputError
from syntrophy.io.limits import check_shape
from syntrophy.io.reading.files import parsing
from syntrophy.io.reading.labelled import Labelled, as_text, described


def of_json(data: bytes) -> Labelled:
    """Read BIOM 1.0."""
    with parsing("BIOM file"):
        document = json.loads(data)
        if not {"rows", "columns", "data"} <= document.keys():
            raise InputError("It is JSON, but not a BIOM table.")
        features, samples = (
            _side([entry["id"] for entry in side], [entry.get("metadata") for entry in side])
            for side in (document["rows"], document["columns"])
        )
        shape = len(features), len(samples)
        cells = np.fromiter(chain.from_iterable(document["data"]), np.float64)
        values: Any
        if document["matrix_type"] == "dense":
            values = cells.reshape(shape)
        else:
            rows, columns, amounts = cells.reshape(len(document["data"]), 3).T
            values = sparse.csc_array((amounts, (rows.astype(int), columns.astype(int))), shape)
        return _table(values, features, samples, document.get("type"))


def of_hdf5(file: Any) -> Labelled:
    """Read BIOM 2.0 or 2.1 from an open HDF5 file."""
    shape = len(file["observation/ids"]), len(file["sample/ids"])
    check_shape(shape[1], shape[0])
    parts = tuple(file["sample/matrix"][name][:] for name in ("data", "indices", "indptr"))
    values = sparse.csc_array(parts, shape)
    values.check_format(full_check=True)
    features, samples = (_hdf5_side(file[axis]) for axis in ("observation", "sample"))
    return _table(values, features, samples, file.attrs.get("type"))


def of_object(table: Any) -> Labelled:
    """Read a ``biom.Table``."""
    features, samples = (
        _side(table.ids(axis), table.metadata(axis=axis) or ())
        for axis in ("observation", "sample")
    )
    return _table(sparse.csc_array(table.matrix_data, copy=True), features, samples, table.type)


def _table(values: Any, features: Any, samples: Any, kind: Any) -> Labelled:
    name = "metabolite" if "metabolite" in str(kind).lower() else ""
    return Labelled(values, features, samples, "features-in-rows", name, sequenced=True)


def _side(ids: Iterable[Any], entries: Iterable[Mapping[str, Any] | None]) -> Any:
    filled = [entry or {} for entry in entries]
    names = dict.fromkeys(chain.from_iterable(filled))
    return described(ids, {name: as_text(entry.get(name) for entry in filled) for name in names})


def _hdf5_side(group: Any) -> Any:
    metadata = group.get("metadata", {})
    if not hasattr(metadata, "items"):  # version 2.0 holds one JSON text
        return _side(group["ids"][:], json.loads(metadata[0]) or ())
    columns = {name.replace("@@SLASH@@", "/"): _texts(data[:]) for name, data in metadata.items()}
    return described([name.decode() for name in group["ids"][:].tolist()], columns)


def _texts(data: Any) -> list[str]:
    if data.ndim == 2 and data.dtype.kind in "OS":  # a lineage in each row
        return as_text(map(b";".join, data.tolist()))
    return as_text(data)
