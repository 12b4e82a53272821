"""Helpers for the tests of preparation and of networks of pairs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from support import study_of

from syntrophy.core.method import Context
from syntrophy.networks import Marginal
from syntrophy.prepare.pipeline import prepare, usable_samples

_FOLDER = Path(__file__).parent / "data" / "marginal"
COUNTS = pd.read_csv(_FOLDER / "counts.tsv", sep="\t", index_col=0)
PEERS = {k: np.array(v) for k, v in json.loads((_FOLDER / "peers.json").read_text()).items()}


def as_sparse(study):
    tables = {k: replace(t, values=sparse.csr_array(t.values)) for k, t in study.tables.items()}
    return replace(study, tables=tables)


def prepared(values, transform="raw", scale="counts", **filters):
    """Return the Data of a study, array or DataFrame."""
    study = values if hasattr(values, "tables") else study_of(values, scale)
    method = Marginal(transform=transform, continuous="raw", filter=filters)
    return prepare(usable_samples(study, method), method, Context(0))


def square(network, column="estimate"):
    """Return an edge column as a matrix in the order of the nodes, with zero for other pairs."""
    return network.graph().to_matrix(network.edges[column].to_numpy())


def at_pairs(network, pairs, column="estimate"):
    """Return an edge column for the pairs ``a``, ``b`` of a stored table."""
    nodes = pd.Index(network.nodes["feature"])
    return square(network, column)[nodes.get_indexer(pairs["a"]), nodes.get_indexer(pairs["b"])]
