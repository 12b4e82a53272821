"""Tell an edge list from a square matrix, and turn either into nodes and edges."""

from contextlib import suppress

import numpy as np
import pandas as pd

from syntrophy._arrays import Matrix
from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.io.formats.graphml import GraphFile
from syntrophy.io.reading.matching import spelt_as
from syntrophy.io.reading.numerals import MISSING, to_numbers
from syntrophy.io.reading.words import key

KINDS = ("association", "dissimilarity")
_END_NAMES = [
    ("source", "target"),
    ("from", "to"),
    *((f"{stem}1", f"{stem}2") for stem in ("node", "v", "var", "taxon", "feature", "otu")),
    ("a", "b"),
]


def graph_of_table(table: pd.DataFrame, kind: str | None, directed: bool) -> GraphFile:
    """Read a table whose row labels, if it has any, are its index or one of its columns."""
    table = table.rename(columns=lambda name: str(name).strip())
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise InputError(f"Several columns are called {listing(map(repr, repeated))}.")
    names = [key(name) for name in table]
    ends = next(
        ([names.index(n) for n in pair] for pair in _END_NAMES if {*pair} <= {*names}), None
    )
    if not {"source", "target"} <= {*names} and (matrix := _as_matrix(table)) is not None:
        return _of_matrix(matrix, kind, directed)
    return _of_edge_list(table, ends, directed)


def _as_matrix(table: pd.DataFrame) -> pd.DataFrame | None:
    """Return the table by row id, in the order of its columns, if most ids are on both."""
    numbered = isinstance(table.index, pd.RangeIndex) or table.index.name == "line"
    # R puts an X before a column's name that starts with a digit.
    headers = {key(name).removeprefix("x") for name in table}
    choices = [] if numbered else [table.index]
    if len(table) and table.shape[1] > 2:
        worded = [at for at, cell in enumerate(table.iloc[0]) if key(cell) in headers][:3]
        choices += [pd.Index(table.iloc[:, at]) for at in dict.fromkeys([0, 1, -1, *worded])]
    for ids in choices:
        shared = sum(key(name).removeprefix("x") in headers for name in {*ids} - {ids.name})
        if shared > max(len(ids) / 2, 1):
            break
    else:
        is_square = numbered and len(table) == table.shape[1] > 1 and _all_numbers(table)
        return table.set_axis(table.columns) if is_square else None
    ids = ids.map(_id)
    if ids.has_duplicates:
        raise InputError(f"Several rows are called {listing(ids[ids.duplicated()])}.")
    matrix = table.drop(columns=[ids.name], errors="ignore").set_axis(ids)
    matrix = matrix.set_axis(spelt_as(matrix.columns, ids, "the rows", trim=False), axis=1)
    if len(alone := ids.difference(matrix.columns)):
        raise InputError(
            f"The matrix has a row but no column for {listing(map(repr, alone))}. Remove the row."
        )
    extra = matrix.columns.difference(ids)
    if numeric := [name for name in extra if _all_numbers(matrix[[name]])]:
        raise InputError(f"The matrix has a column but no row for {listing(numeric)}. Remove it.")
    if len(extra):
        note(f"Ignored the columns of text {listing(extra)}.")
    order = matrix.columns.drop(extra)
    return matrix.loc[order, order].set_axis(order.rename(ids.name))


def numbers(cells: pd.Series, where: str) -> pd.Series:
    """Return a column as floats; an empty or NA cell is NaN."""
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    text = cells.astype(object).mask(cells.isna() | cells.isin(MISSING), np.nan)
    with suppress(ValueError, TypeError):
        return text.astype(np.float64)
    written = [str(cell) for cell in text]
    readings = (pd.Series(to_numbers(written, mark), text.index) for mark in ",.")
    values = max(readings, key=pd.Series.count)
    if len(wrong := text[values.isna() & text.notna()]):
        raise InputError(
            f"{where}, row {wrong.index[0]}, holds {wrong.iloc[0]!r} where a number is needed."
        )
    return values


def _id(value: object) -> str:
    return str(value).strip()


def _values(table: pd.DataFrame) -> Matrix:
    with suppress(ValueError, TypeError):
        return table.to_numpy(np.float64, copy=True)
    return np.column_stack([numbers(cells, f"Column {name!r}") for name, cells in table.items()])


def _all_numbers(table: pd.DataFrame) -> bool:
    try:
        _values(table)
    except InputError:
        return False
    return True


def _of_matrix(table: pd.DataFrame, kind: str | None, directed: bool) -> GraphFile:
    ids = table.columns
    matrix = _values(table)
    diagonal = matrix.diagonal().copy()
    np.fill_diagonal(matrix, np.nan)
    if kind is None and key(table.index.name) in KINDS:
        kind = key(table.index.name)
    halves = [np.tril(matrix, -1), np.triu(matrix, 1)]
    if not directed and any(unused := [not np.nan_to_num(half).any() for half in halves]):
        matrix = halves[unused[0]] + halves[unused[0]].T  # only one triangle was filled in
        np.fill_diagonal(matrix, np.nan)
    if kind is None and not np.nan_to_num(diagonal).any():
        known = matrix[~np.isnan(matrix)]
        if len(ids) > 2 and (known >= 0).all() and np.mean(known > 0) > 0.9:
            raise InputError(
                "The diagonal is 0 and nearly all other values are positive, as in a matrix of "
                "distances. Say what it holds: --kind dissimilarity or --kind association "
                "(kind= in Python)."
            )
    unequal = ~np.isclose(matrix, matrix.T, rtol=1e-5, atol=1e-8, equal_nan=True)
    if not directed and unequal.any():
        row, column = np.argwhere(unequal)[0]
        raise InputError(
            f"The matrix is not symmetric: {ids[row]} and {ids[column]} have "
            f"{matrix[row, column]:g} and {matrix[column, row]:g}. If edges run from row to "
            "column, say so with --directed."
        )
    linked = ~np.isnan(matrix) & ((matrix != 0) | (kind == "dissimilarity"))
    source, target = np.nonzero(linked if directed else np.triu(linked))
    edges = {"source": ids[source], "target": ids[target], "estimate": matrix[source, target]}
    return GraphFile(pd.DataFrame(index=ids), pd.DataFrame(edges), directed, kind, None, ())


def _of_edge_list(table: pd.DataFrame, ends: list[int] | None, directed: bool) -> GraphFile:
    if ends is None:
        table, ends = _without_names(table), [0, 1]
    table = table.rename(columns=dict(zip(table.columns[ends], ["source", "target"], strict=True)))
    edges = table.set_axis(pd.RangeIndex(1, len(table) + 1))
    for end in ("source", "target"):
        edges[end] = edges[end].map(_id, na_action="ignore")
        if (blank := edges[end].isna() | (edges[end] == "")).any():
            raise InputError(f"Edge {blank.idxmax()} has no {end}.")
    kind = edges.pop("kind").iloc[0] if _constant(edges, "kind", KINDS) else None
    if _constant(edges, "directed", ("True", True)):
        directed = bool(edges.pop("directed").size)
    groups = (
        tuple(edges["group"].astype(str).unique())
        if "source_table" in edges and "group" in edges
        else ()
    )
    return GraphFile(pd.DataFrame(), edges, directed, kind, None, groups)


def _constant(edges: pd.DataFrame, name: str, allowed: tuple[object, ...]) -> bool:
    return name in edges and edges[name].nunique() == 1 and edges[name].iloc[0] in allowed


def _without_names(table: pd.DataFrame) -> pd.DataFrame:
    """Take the first two columns for the ends, and put back a first edge taken for the header."""
    if table.shape[1] < 2 or (len(table) and _all_numbers(table.iloc[:, [1]])):
        raise InputError(
            "This is neither a square matrix with the same ids on its rows and columns, nor an "
            "edge list with the columns 'source' and 'target'. For a table of abundances, use fit."
        )
    first = pd.DataFrame([table.columns], columns=table.columns)
    is_number = table.shape[1] > 2 and _all_numbers(first.iloc[:, [2]])
    if list(table)[:2] != ["0", "1"] and (
        is_number or table.iloc[:, :2].isin(list(table)[:2]).any(axis=None)
    ):
        note("The first row was read as an edge, not as a header.")
        table = pd.concat([first, table])
        return table.set_axis([f"column_{k + 1}" for k in range(table.shape[1])], axis=1)
    note(f"Edges were taken to run between columns {table.columns[0]!r} and {table.columns[1]!r}.")
    return table
