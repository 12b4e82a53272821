"""Networks of samples, ours or the user's own, as layers to be fused."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from syntrophy._arrays import Matrix
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.graph import EdgeKind
from syntrophy.core.network import Network
from syntrophy.core.notes import note
from syntrophy.io.read_network import read_network
from syntrophy.io.writing.folder import load

Edges = tuple[EdgeKind, list[tuple[str, str, float]]]


def _edges(network: Network) -> Edges:
    network.graph()  # refuses a result with several groups
    rows = network.edges[["source", "target", "estimate"]].to_numpy().tolist()
    return network.kind, [(str(a), str(b), value) for a, b, value in rows]


def _named(given: Any) -> Any:
    """Turn paths and Networks, with or without names, into what the record of a run can hold."""
    if isinstance(given, str):
        given = [path.strip() for path in given.split(",")]
    if not isinstance(given, Mapping):
        several = given if isinstance(given, list | tuple) else [given]
        given = {f"network_{number + 1}": one for number, one in enumerate(several)}
    plain = {}
    for name, one in given.items():
        if isinstance(one, pd.DataFrame):
            raise InputError(f"Make a Network of the table {name!r} first, with read_network.")
        one = str(one) if isinstance(one, Path) else one
        plain[name] = _edges(one) if isinstance(one, Network) else one
    return plain


Networks = Annotated[dict[str, str | Edges], BeforeValidator(_named)]


def distances_in(
    name: str, source: str | Edges, kind: EdgeKind | None, samples: np.ndarray
) -> Matrix:
    """Return the distance of every two samples in a network: infinite where it has no edge."""
    if isinstance(source, str):
        is_result = Path(source).expanduser().is_dir()
        found = load(source) if is_result else read_network(source, kind=kind)
        if not isinstance(found, Network):
            raise InputError(f"{source} holds no network. Make one with the method 'aitchison'.")
        name, source = source, _edges(found)
    kind, rows = source
    edges = pd.DataFrame(rows, columns=["source", "target", "estimate"])
    a, b = (pd.Index(samples).astype(str).get_indexer(edges[end]) for end in ("source", "target"))
    values = edges["estimate"].to_numpy(np.float64)
    kept = (a >= 0) & (b >= 0) & (a != b) & np.isfinite(values)
    linked = np.isin(np.arange(len(samples)), [a[kept], b[kept]])
    if linked.mean() < 0.5:
        raise InputError(
            f"The network {name!r} links only {linked.sum()} of the {len(samples)} samples. Its "
            f"nodes must be samples such as {listing(samples[~linked], 3)}."
        )
    if not linked.all():
        note(f"The network {name!r} has no edge for {counted(int((~linked).sum()), 'sample')}.")
    values = values[kept]
    if kind == "association":  # the distance of unit vectors with this inner product
        values = np.sqrt(2 - 2 * values / max(np.abs(values).max(), 1))
    distances = np.full((len(samples),) * 2, np.inf)
    np.minimum.at(distances, (a[kept], b[kept]), values)
    np.fill_diagonal(distances, 0)
    return np.minimum(distances, distances.T)


def completed(distances: Matrix) -> Matrix:
    """Return the distances, with the shortest path for each that is missing."""
    if np.isfinite(distances).all():
        return distances
    from scipy.sparse import csgraph

    distances = csgraph.shortest_path(csgraph.csgraph_from_dense(distances, null_value=np.inf))
    apart = np.isinf(distances)
    distances[apart] = 2 * distances[~apart].max() or 1
    return distances
