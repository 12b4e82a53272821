"""The network that guides a predictor: fitted anew in each fold, or given."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator
from scipy import sparse
from typing_extensions import override

from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import PRESETS, Context
from syntrophy.core.network import Network
from syntrophy.core.notes import collecting_notes, note
from syntrophy.core.settings import declare
from syntrophy.models.prediction.base import Predictor
from syntrophy.models.prediction.folds import Fold
from syntrophy.networks import NetworkMethod
from syntrophy.networks.direct import Direct
from syntrophy.networks.graphical.pair_penalties import PairPenalties, plain_pairs

Pairs = tuple[tuple[Any, ...], ...]


def _method_or_pairs(given: Any) -> NetworkMethod | Pairs:
    if isinstance(given, str | Mapping):
        declare("networks")
    if isinstance(given, str) and given.lower() in PRESETS:
        given = PRESETS[given.lower()].method
    elif isinstance(given, Mapping):
        given = NetworkMethod.model_validate(
            given if "type" in given else {"type": "direct", **given}
        )
    elif isinstance(given, str | PathLike):
        given = _opened(Path(given).expanduser())
    if isinstance(given, NetworkMethod) and given.links == "features":
        return given
    if isinstance(given, Network):
        if "group" in given.edges:
            raise InputError(
                "Networks that were fitted by group may give the outcome away. Give one network "
                "of all samples, or a method's name."
            )
        edges, ids = given.edges, given.nodes["feature"]
        shared = set(ids[ids.duplicated()])
        ends = [
            [
                f"{t}:{name}" if name in shared else name
                for name, t in edges[[end, f"{end}_table"]].values
            ]
            for end in ("source", "target")
        ]
        given = list(zip(*ends, strict=True))
    if not isinstance(given, list | tuple) and not hasattr(given, "columns"):
        raise InputError("The setting networks takes one network of features, or a method for one.")
    return plain_pairs(given, weighted=False, setting="networks")


def _opened(path: Path) -> object:
    from syntrophy.io.read_network import read_network
    from syntrophy.io.writing.folder import load

    if not path.exists():
        raise InputError(
            f"The network {str(path)!r} is neither a file, a result's folder nor a network method."
        )
    return load(path) if path.is_dir() else read_network(path)


class GraphPredictor(Predictor):
    """A predictor that lets the neighbours in a network support each other.

    Parameters
    ----------
    networks
        A network method, which is fitted to the training samples of each fold. Or fixed edges: a
        Network, a result's folder, a file, a DataFrame with source and target, or a list of pairs.
    """

    networks: Annotated[NetworkMethod | Pairs, PlainValidator(_method_or_pairs)] = Direct()
    reduce: None = None

    @override
    def check(self, data: Data) -> None:
        if isinstance(self.networks, tuple):
            self._given(self.networks).check(data)

    @override
    def completed(self, fold: Fold, context: Context) -> Fold:
        if isinstance(self.networks, tuple):
            edges = self._given(self.networks).ends(fold.data)
        else:
            with collecting_notes():
                data, columns = fold.prepared_for(self.networks, context)
                graph = self.networks.fitted(data, context).graph
            edges = columns[np.column_stack([graph.source, graph.target])]
        edges = edges[np.isin(edges, fold.columns).all(axis=1) & (edges[:, 0] != edges[:, 1])]
        note(f"The network of all samples has {counted(len(edges), 'edge')} in use.")
        return replace(fold, edges=edges)

    @staticmethod
    def _given(pairs: Pairs) -> PairPenalties:
        return PairPenalties(tuple((a, b, 1.0) for a, b in pairs), (), "networks")


def adjacency(fold: Fold) -> sparse.csr_array:
    """Return the symmetric matrix of ones for the edges among a fold's features."""
    assert fold.edges is not None
    count = len(fold.columns)
    place = np.full(fold.data.n_features, -1)
    place[fold.columns] = np.arange(count)
    ends = place[fold.edges]
    ends = ends[(ends >= 0).all(axis=1)]
    linked = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(count, count))
    return (linked + linked.T).sign()
