"""AnnData and MuData, as objects and as .h5ad and .h5mu files."""

from dataclasses import replace
from typing import Any

import pandas as pd

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.extras import needing
from syntrophy.io.reading.labelled import Labelled, described, own_copy


def of_anndata(data: Any, layer: str | None) -> Labelled:
    """Read the main matrix of an AnnData, or one of its layers."""
    return _table(data.X, data.layers, data.obs, data.var, layer)


def of_mudata(data: Any, layer: str | None) -> dict[str, Labelled]:
    """Read each modality of a MuData as a table."""
    return _with_shared(
        {name: of_anndata(part, layer) for name, part in data.mod.items()}, data.obs
    )


def of_hdf5(file: Any, layer: str | None) -> dict[str, Labelled]:
    """Read an open .h5ad or .h5mu file, leaving its embeddings and graphs on disk."""
    with needing("anndata"):
        from anndata.io import read_elem

    def part(group: Any) -> Labelled:
        obs, var = read_elem(group["obs"]), read_elem(group["var"])
        return _table(group.get("X"), group.get("layers", {}), obs, var, layer, read_elem)

    if "mod" not in file:
        return {"": part(file)}
    order = list(file["mod"].attrs.get("mod-order", file["mod"]))
    return _with_shared(
        {str(name): part(file["mod"][name]) for name in order}, read_elem(file["obs"])
    )


def _table(
    main: Any, layers: Any, obs: Any, var: Any, layer: str | None, load: Any = lambda stored: stored
) -> Labelled:
    if layer is not None and layer not in layers:
        raise unknown("layer", layer, layers)
    if layer is None and main is None:
        raise InputError("It has no main matrix. Name one of its layers with --sheet.")
    values = load(main if layer is None else layers[layer])
    values = values.to_memory() if hasattr(values, "to_memory") else values
    values = own_copy(values)
    return Labelled(values, described(obs.index, obs), described(var.index, var), "samples-in-rows")


def _with_shared(tables: dict[str, Labelled], obs: pd.DataFrame) -> dict[str, Labelled]:
    """Add what a MuData says of all samples, without its copies of each modality's columns."""
    copies = tuple(f"{name}:" for name in tables)
    shared = described(obs.index, obs[[name for name in obs if not str(name).startswith(copies)]])
    result = {}
    for name, table in tables.items():
        added = shared.drop(columns=table.rows.columns, errors="ignore").reindex(table.rows.index)
        result[name] = replace(table, rows=pd.concat([table.rows, added], axis="columns"))
    return result
