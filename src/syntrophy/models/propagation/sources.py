"""Networks of features, ours or the user's own, laid over the features of a study."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.graph import EdgeKind, Graph
from syntrophy.core.method import Context
from syntrophy.core.network import Network
from syntrophy.core.notes import note
from syntrophy.io.read_network import read_network
from syntrophy.io.side.members import Lookup
from syntrophy.io.writing.folder import load
from syntrophy.networks import NetworkMethod
from syntrophy.prepare.pipeline import PreparedMethod

UNMEASURED = "network"
"""The table of a node that is not among the study's features."""

_USUAL: dict[str, Any] = {"direct": "direct"}
_EDGE = np.dtype([("source", "<i4"), ("target", "<i4"), ("estimate", "<f8")])


class Packed(NamedTuple):
    """A network as the record of a run can hold it, with its edges in base 64."""

    features: list[str]
    tables: list[str]
    modules: list[int]
    kind: EdgeKind
    edges: str

    @classmethod
    def of(cls, network: Network) -> "Packed":
        """Pack a network. Directions are dropped."""
        graph, nodes = network.graph().undirected(), network.nodes
        edges = np.rec.fromarrays([graph.source, graph.target, graph.estimate], dtype=_EDGE)
        modules = nodes["module"].tolist() if "module" in nodes else []
        text = b64encode(edges.tobytes()).decode("ascii")
        return cls(nodes["feature"].tolist(), nodes["table"].tolist(), modules, graph.kind, text)

    def graph(self) -> Graph:
        """Return the bare arrays."""
        edges = np.frombuffer(b64decode(self.edges), _EDGE)
        source, target = (edges[end].astype(np.int64) for end in ("source", "target"))
        return Graph(len(self.features), source, target, edges["estimate"].copy(), self.kind)


def _named(given: Any) -> Any:
    if isinstance(given, str):
        given = [given] if Path(given[:250]).exists() else map(str.strip, given.split(","))
    if not isinstance(given, Mapping):
        several = list(given) if isinstance(given, list | tuple | map) else [given]
        names = [Path(one).name if isinstance(one, str | PathLike) else "" for one in several]
        given = {
            name if name and names.count(name) == 1 else f"network_{k + 1}": one
            for k, (name, one) in enumerate(zip(names, several, strict=True))
        }
    plain: dict[str, Any] = {}
    for name, one in given.items():
        one = read_network(one) if isinstance(one, pd.DataFrame) else one
        if isinstance(one, Network):
            plain |= _packed(name, one)
        else:
            plain[name] = fspath(one) if isinstance(one, PathLike) else one
    return plain


def _packed(name: str, network: Network) -> dict[str, Packed]:
    groups = {f"{name} ({group})": network.group(group) for group in network.groups}
    return {key: Packed.of(own) for key, own in (groups or {name: network}).items()}


def _is_path(source: str) -> bool:
    path = Path(source).expanduser()
    return (
        bool(path.suffix) or len(path.parts) > 1 or path.is_file() or (path / "run.json").exists()
    )


class Layers(NamedTuple):
    """Symmetric weights by network, over ``nodes``: the study's features, then any others."""

    nodes: pd.DataFrame
    weights: dict[str, sparse.csr_array]

    def linked(self) -> Indices:
        """Return the nodes that have an edge."""
        return np.flatnonzero(sum(np.diff(own.indptr) for own in self.weights.values()))

    def among(self, rows: Indices) -> list[sparse.csr_array]:
        """Return each network cut down to these nodes."""
        whole = len(rows) == len(self.nodes)
        return [own if whole else own[rows][:, rows] for own in self.weights.values()]


class OnNetworks(PreparedMethod):
    """A method that starts from networks of features.

    Parameters
    ----------
    networks
        One or several of: a method such as "direct", which is fitted to the study; the folder of a
        saved result; a file that ``read_network`` reads; a Network; a DataFrame of edges. By
        default "direct".
    negative
        Whether a negative edge is left out ("drop") or counts by its size ("absolute").
    """

    networks: Annotated[dict[str, str | Packed | NetworkMethod], BeforeValidator(_named)] = Field(
        default_factory=dict
    )
    negative: Literal["drop", "absolute"] = "drop"

    @override
    def with_networks(self, fit: Callable[[Any], Network]) -> Self:
        fitted: dict[str, Any] = {}
        for name, source in (self.networks or _USUAL).items():
            known = isinstance(source, Packed) or (isinstance(source, str) and _is_path(source))
            fitted |= {name: source} if known else _packed(name, fit(source))
        return self.model_copy(update={"networks": fitted})

    def _opened(self) -> dict[str, Packed]:
        opened: dict[str, Packed] = {}
        for name, source in (self.networks or _USUAL).items():
            if isinstance(source, Packed):
                opened[name] = source
                continue
            if not isinstance(source, str) or not _is_path(source):
                raise InputError(
                    f"Only fit can make the network {name!r} on the way. Fit and save it first, "
                    "and give its folder in the setting networks."
                )
            found = load(source) if Path(source).expanduser().is_dir() else read_network(source)
            if not isinstance(found, Network):
                raise InputError(f"{source} holds no network. Make one with the method 'direct'.")
            for told in found.notes if found.run.verb == "read_network" else ():
                note(f"{name}: {told}")
            opened |= _packed(name, found)
        return opened

    def layers(self, data: Data) -> Layers:
        """Return the networks. Nodes that the study lacks stay, since paths lead through them."""
        lookup, others = Lookup(data.features), dict[str, int]()
        placed = {
            name: (own, _places(name, own, lookup, others)) for name, own in self._opened().items()
        }
        count = data.n_features + len(others)
        weights = {name: self._weights(name, *own, count) for name, own in placed.items()}
        if not any(own.edges for own, _ in placed.values()):
            raise InputError(
                f"The network {listing(map(repr, weights))} has no edges. Give another method, or "
                "a file of known edges, with --set networks=NAME or networks=FILE."
            )
        if not any(own.nnz for own in weights.values()):
            raise InputError(
                f"No edge of {listing(weights)} can be used. Give a network with more edges, or "
                "set negative=absolute."
            )
        extra = [pd.DataFrame({"feature": list(others), "table": UNMEASURED})] if others else []
        return Layers(pd.concat([data.features, *extra], ignore_index=True), weights)

    def _weights(self, name: str, packed: Packed, place: Indices, count: int) -> sparse.csr_array:
        graph = packed.graph()
        a, b, weight = place[graph.source], place[graph.target], graph.estimate
        if graph.kind == "dissimilarity" and graph.n_edges:
            weight = np.exp(-((weight / (np.median(weight) or 1)) ** 2))
            note(f"The dissimilarities of {name!r} became weights by a Gaussian kernel.")
        elif self.negative == "absolute":
            weight = np.abs(weight)
        elif negative := int((weight < 0).sum()):
            note(f"Left out {counted(negative, 'negative edge')} of {name!r}.")
        kept = (a != b) & (weight > 0) & np.isfinite(weight)
        half = sparse.csr_array((weight[kept], (a[kept], b[kept])), shape=(count, count))
        return sparse.csr_array(half + half.T)

    def modules(self, data: Data, context: Context) -> Indices:
        """Return each feature's module, or 0: the network's own, else those of ``analyze``."""
        from syntrophy.topology.description import Topology

        (name, packed), *more = self._opened().items()
        if more:
            raise InputError("Modules are those of one network. Give only one, or one group's.")
        found = np.array(packed.modules, np.int64)
        if not len(found):
            topology = Topology(connectivity=False, graphlets=False)
            found = topology.describe(packed.graph(), context.seed).nodes["module"]
        place = _places(name, packed, Lookup(data.features), {})
        module = np.zeros(data.n_features, np.int64)
        module[place[place < len(module)]] = found[place < len(module)]
        return module


def _places(name: str, packed: Packed, lookup: Lookup, others: dict[str, int]) -> Indices:
    """Return the row of each node, numbering those that are no feature in ``others``."""
    if lookup.is_unique and packed.features == lookup.names:
        return np.arange(len(lookup.names))  # as when the network was fitted to this study
    tables, places = lookup.features["table"].tolist(), []
    for feature, table in zip(packed.features, packed.tables, strict=True):
        rows = lookup.ids.get(feature, [])
        if len(rows) > 1:
            rows = [row for row in rows if tables[row] == table] or rows
        elif not rows and len(rows := lookup(feature)) > 1:  # a taxon of several features
            rows = []
        places.append(rows[0] if rows else len(tables) + others.setdefault(feature, len(others)))
    strangers = [f for f, row in zip(packed.features, places, strict=True) if row >= len(tables)]
    if len(strangers) == len(places):
        raise InputError(
            f"No node of {name!r} ({listing(strangers, 3)}) is a feature of the study "
            f"({listing(lookup.features['feature'], 3)}). Name them alike."
        )
    if strangers:
        note(
            f"{len(strangers):,} of the {len(places):,} nodes of {name!r} are not among the "
            f"features used: {listing(strangers)}."
        )
    return np.array(places, np.int64)
