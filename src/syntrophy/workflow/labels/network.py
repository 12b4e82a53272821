"""Put names on the arrays that a network method returned."""

from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Vector
from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.network import FITTED_MODULE, Network
from syntrophy.core.result import Run
from syntrophy.core.settings import Settings
from syntrophy.core.study import Study
from syntrophy.measures.absence import absence_columns
from syntrophy.measures.testability import shared_samples
from syntrophy.networks import Marginal, NetworkMethod

PAIR = ["source", "target", "source_table", "target_table"]


def label(
    estimate: NetworkEstimate, method: NetworkMethod, data: Data, study: Study, run: Run
) -> Network:
    """Return the Network of an estimate made on ``data``, with the strongest edges first."""
    graph = estimate.graph
    taxonomy: tuple[str, ...] = ()
    absence = {}
    if method.links == "samples":
        nodes = pd.DataFrame({"feature": data.samples, "table": "samples"})
        n_used = np.full(graph.n_edges, data.n_features)
    else:
        n_measured = data.n_samples if data.measured is None else data.measured.sum(axis=0)
        prevalence = data.occurrences / np.broadcast_to(n_measured, len(data.blocks))[data.table_of]
        named = {str(name): column.array for name, column in data.features.items()}
        measured = {"prevalence": prevalence, "abundance": _abundance(data, study)}
        nodes = pd.DataFrame({**named, **measured, **estimate.node_columns})
        if graph.modules is not None:
            nodes["module"] = nodes[FITTED_MODULE] = graph.modules
        taxonomy = tuple(data.features.columns[2:])
        n_used = _samples_with_both(data, graph.source, graph.target)
        judge = method.measure_for(data) if isinstance(method, Marginal) else method
        absence = _absence(judge, data, graph.source, graph.target)
        n_used = absence.pop("n", n_used)
    closeness = np.abs(graph.estimate) if graph.kind == "association" else -graph.estimate
    order = np.argsort(-closeness)
    if not np.diff(closeness[order]).all():  # ties go by pair, which takes a slower sort
        order = np.lexsort((graph.keys, -closeness))
    values = {"estimate": graph.estimate, "n": n_used, **estimate.edge_columns}
    values |= {name: column for name, column in absence.items() if name not in values}
    edges = pair_labels(nodes, graph.source[order], graph.target[order])
    edges |= {name: column[order] for name, column in values.items()}
    return Network(
        run=run,
        details={name: pd.DataFrame(dict(table)) for name, table in estimate.details.items()},
        edges=pd.DataFrame(edges, copy=False),
        nodes=nodes,
        taxonomy=taxonomy,
        kind=graph.kind,
        directed=graph.directed,
    )


def pair_labels(nodes: pd.DataFrame, source: Indices, target: Indices) -> dict[str, Any]:
    """Return the four columns that name pairs of nodes."""
    # Given the `array` of an object column, a new DataFrame would search it for gaps.
    features, tables = nodes["feature"].values, nodes["table"].values
    return {
        "source": features.take(source),
        "target": features.take(target),
        "source_table": tables.take(source),
        "target_table": tables.take(target),
    }


def _absence(judge: Settings, data: Data, source: Indices, target: Indices) -> dict[str, Any]:
    """Return ``absence_columns``, in which a sample that was not measured is no absence."""
    if data.measured is None:
        return absence_columns(judge, data, source, target)
    columns: dict[str, Any] = {}
    for first, second in data.table_pairs:
        part, places = data.of_tables(first, second)
        edges = np.isin(source, places) & np.isin(target, places)
        edges &= (data.table_of[source] == data.table_of[target]) == (first is second)
        ends = (np.searchsorted(places, end[edges]) for end in (source, target))
        if edges.any():
            own = {"n": _samples_with_both(data, source[edges], target[edges])}
            for name, column in (own | absence_columns(judge, part, *ends)).items():
                blank = np.nan if column.dtype.kind == "f" else True
                columns.setdefault(name, np.full(len(source), blank, column.dtype))[edges] = column
    return columns


def _samples_with_both(data: Data, source: Indices, target: Indices) -> Indices:
    if not data.may_have_gaps and data.measured is None:
        return np.full(len(source), data.n_samples)
    return shared_samples(~np.isnan(data.values), source, target)


def _abundance(data: Data, study: Study) -> Vector:
    """Return each feature's mean share of a sample, or NaN where shares mean nothing."""
    abundance = np.full(data.n_features, np.nan)
    for block in data.blocks:
        if block.holds_abundances:
            table = study.tables[block.name]
            weight = np.zeros(table.shape[0])
            rows = np.arange(len(weight))
            if not np.array_equal(data.samples, table.samples):
                rows = np.flatnonzero(table.samples.isin(data.samples))
            weight[rows] = 1 / np.where(table.depth[rows] > 0, table.depth[rows], np.inf)
            shares = weight @ table.values / len(rows)
            if len(shares) > block.columns.stop - block.columns.start:  # else all, in their order
                ids = pd.Index(data.features["feature"].array[block.columns])
                shares = shares[table.features.index.get_indexer(ids)]
            abundance[block.columns] = shares
    return abundance
