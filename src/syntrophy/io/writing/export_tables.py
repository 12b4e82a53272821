"""Write a network as Cytoscape JSON, an edge list or a matrix, and any result as a workbook."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntrophy.core.errors import InputError
from syntrophy.core.result import Result
from syntrophy.io.writing.flat_network import FlatNetwork, attributes, cells
from syntrophy.io.writing.folder import tables_of
from syntrophy.io.writing.guard import write_table
from syntrophy.io.writing.typed_table import plain

MAX_MATRIX_NODES = 20_000
_EXCEL_ROWS = 1_048_576


def write_cytoscape(flat: FlatNetwork, path: Path) -> None:
    """Write the JSON of Cytoscape and Cytoscape.js."""
    nodes = [  # Cytoscape's y grows downwards
        {"position": {"x": row.pop("x"), "y": -row.pop("y")}, "data": row | {"id": n, "name": n}}
        for n, row in zip(flat.nodes.index, attributes(flat.nodes), strict=True)
    ]
    # Nodes and edges share one space of ids.
    prefix = "e"
    while any(node.removeprefix(prefix).isdigit() for node in flat.nodes.index if node[:1] == "e"):
        prefix += "_"
    edges = [{"data": row | {"id": f"{prefix}{k}"}} for k, row in enumerate(attributes(flat.edges))]
    document = {
        "data": {"name": path.stem, **flat.about},
        "directed": flat.directed,
        "multigraph": "group" in flat.edges,
        "elements": {"nodes": nodes, "edges": edges},
    }
    path.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")


def write_edge_list(flat: FlatNetwork, path: Path) -> None:
    """Write one edge per row. Columns say so if it is directed or holds dissimilarities."""
    edges = flat.edges.copy(deep=False)
    if flat.about["kind"] != "association":
        edges["kind"] = flat.about["kind"]
    if flat.directed:
        edges["directed"] = True
    write_table(edges, path)


def write_matrix(flat: FlatNetwork, path: Path) -> None:
    """Write the estimates as a square table. With no edge it has 0, or no dissimilarity."""
    if "group" in flat.edges:
        raise InputError("A matrix holds one network. Choose a group with --group, or group=.")
    ids, kind = flat.nodes.index, flat.about["kind"]
    if len(ids) > MAX_MATRIX_NODES:
        raise InputError(
            f"A matrix can have {MAX_MATRIX_NODES:,} nodes, not {len(ids):,}. Export the edge list."
        )
    matrix = np.full((len(ids), len(ids)), 0.0 if kind == "association" else np.nan)
    np.fill_diagonal(matrix, 0)
    source, target = flat.ends()
    matrix[source, target] = flat.edges["estimate"]
    if not flat.directed:
        matrix[target, source] = flat.edges["estimate"]
    write_table(pd.DataFrame(matrix, ids.rename(kind), ids, copy=False), path, index=True)


def write_workbook(result: Result, path: Path) -> None:
    """Write each table of a result as a sheet, then the record of the run."""
    import xlsxwriter

    sheets = [*tables_of(result).items(), ("run", _record(result)), *result.details.items()]
    for name, table in sheets:
        if len(table) >= _EXCEL_ROWS:
            raise InputError(
                f"The table {name!r} has {len(table):,} rows, and a sheet holds "
                f"{_EXCEL_ROWS - 1:,}. Use the .tsv files of the saved result."
            )
    packed = io.BytesIO()  # so that a full disk raises OSError, not an error of xlsxwriter's
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        bold, taken = book.add_format({"bold": True}), set()
        for number, (name, table) in enumerate(sheets):
            if table.columns.empty:
                continue
            title = re.sub(r"\W", "_", name)[:28]
            title += str(number) if title.lower() in taken or not title else ""
            taken.add(title.lower())
            _fill(book.add_worksheet(title), table, bold)
    path.write_bytes(packed.getvalue())


def _fill(sheet: Any, table: pd.DataFrame, bold: Any) -> None:
    sheet.add_write_handler(str, _write_text)
    sheet.write_row(0, 0, list(table), bold)
    for place, (name, column) in enumerate(table.items()):
        sheet.write_column(1, place, cells(column))
        sheet.set_column(place, place, max(len(str(name)) + 3, 14))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> int:
    """Write text that is never taken for a formula, a link or markup."""
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would copy this in as XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, *style)
    return 0


def _record(result: Result) -> pd.DataFrame:
    rows: list[tuple[str, Any]] = []
    for name, value in vars(result.run).items():
        if isinstance(value, Mapping):
            value = json.dumps(value, default=plain, ensure_ascii=False)
        rows += [(name, item) for item in (value if isinstance(value, tuple) else [value])]
    return pd.DataFrame(rows, columns=["item", "value"])
