"""Helpers that tests share."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from syntrophy import Study, Table

SHARED = Path(os.environ.get("SYNTROPHY_SHARED", Path(__file__).resolve().parents[2] / "shared"))

needs_shared = pytest.mark.skipif(
    not (SHARED / "reference").is_dir(),
    reason="needs the public studies and peer values in ../shared, which are not ours to ship",
)


def reference(name):
    """Return a peer's stored output: a JSON document, or a table with its ids as text."""
    path = SHARED / "reference" / "values" / name
    if ".json" in name:
        return json.loads(gzip.open(path).read() if name.endswith(".gz") else path.read_bytes())
    ids = dict.fromkeys(["feature_id", "sample_id", "a", "b"], str)
    return pd.read_csv(path.with_name(f"{name}.tsv.gz"), sep="\t", dtype=ids)


def reference_matrix(name):
    """Return a stored table that has features in rows, with samples in rows."""
    table = reference(name)
    return table.set_index(table.columns[0]).T


def study_of(values, scale="counts", metadata=None, **design):
    """Make a study of one array or DataFrame, without going through the readers."""
    from syntrophy.core.study import Design

    frame = pd.DataFrame(values)
    if not isinstance(values, pd.DataFrame):
        frame = frame.rename(index="S{}".format, columns="T{}".format)
    numbers = np.ascontiguousarray(frame, dtype=float)
    table = Table.of(numbers, frame.index, pd.DataFrame(index=frame.columns), scale)
    sheet = pd.DataFrame(metadata, index=frame.index) if metadata is not None else pd.DataFrame()
    return Study({"taxa": table}, sheet, Design(**design))


def edge_set(edges, source="source", target="target"):
    """Return the edges of a table as unordered pairs."""
    return {frozenset(pair) for pair in zip(edges[source], edges[target], strict=True)}
