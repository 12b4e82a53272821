"""Open a file or an object. A file's format is told from its bytes, never from its name."""

import os
import re
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy.core.errors import InputError, listing
from syntrophy.core.extras import needing
from syntrophy.core.table import Source
from syntrophy.io.formats import annotated, biom, phyloseq, qiime, workbook
from syntrophy.io.limits import check_cells
from syntrophy.io.options import FileOptions
from syntrophy.io.reading.cells import cells_of_frame, cells_of_grid
from syntrophy.io.reading.columns import label
from syntrophy.io.reading.files import decompress, open_archive, parsing, read_bytes
from syntrophy.io.reading.grid import Grid
from syntrophy.io.reading.labelled import Labelled, described, own_copy
from syntrophy.io.reading.sheets import Sheet

_Part = Grid | pd.DataFrame | Labelled
_HDF5, _ZIP, _OLD_EXCEL = b"\x89HDF\r\n\x1a\n", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')


@dataclass(frozen=True, eq=False)
class Contents:
    """What a file or an object holds.

    Attributes
    ----------
    parts
        By name; most files hold one, called "".
    beside
        A workbook's sheets of "metadata" and "taxonomy".
    """

    parts: dict[str, _Part]
    beside: dict[str, Grid] = field(default_factory=dict)
    source: Source | None = None

    def tables(self, options: FileOptions) -> dict[str, Labelled]:
        """Return the parts as tables."""
        return {name: self._table(part, options) for name, part in self.parts.items()}

    def sheet(self, role: str, options: FileOptions) -> Sheet:
        """Return the first part as "metadata" or "taxonomy"."""
        part = next(iter(self.parts.values()))
        if isinstance(part, Labelled):
            in_rows = (part.orientation == "samples-in-rows") == (role == "metadata")
            part = part.rows if in_rows else part.columns
        return Sheet.of(part, options)

    def _table(self, part: _Part, options: FileOptions) -> Labelled:
        if isinstance(part, Labelled):
            return part
        if isinstance(part, Grid):
            return label(cells_of_grid(part, options), options)
        table = label(cells_of_frame(part, options), options)
        # A frame that was saved to a file may lie either way.
        return table if self.source else replace(table, orientation="samples-in-rows")


def is_path(item: object) -> bool:
    """Say whether this names a file."""
    return isinstance(item, str | os.PathLike)


def open_item(item: Any, role: str, options: FileOptions) -> Contents:
    """Open a path or an object that was given as a "table", the "metadata" or the "taxonomy"."""
    if not is_path(item):
        return Contents(_of_object(item, options))
    data, source = read_bytes(Path(item).expanduser())
    return replace(_of_bytes(decompress(data), role, options), source=source)


def _of_object(item: Any, options: FileOptions) -> dict[str, _Part]:
    if isinstance(item, pd.DataFrame | pd.Series):
        return {"": pd.DataFrame(item)}
    if hasattr(item, "matrix_data"):
        return {"": biom.of_object(item)}
    if hasattr(item, "mod") and hasattr(item, "obs"):
        return dict(annotated.of_mudata(item, options.sheet))
    if hasattr(item, "layers") and hasattr(item, "obs"):
        return {"": annotated.of_anndata(item, options.sheet)}
    is_matrix = sparse.issparse(item) or isinstance(item, np.ndarray)
    if is_matrix and item.ndim == 2 and item.dtype.kind in "biuf":
        values = own_copy(item)
        letters = "FS" if options.orientation == "features-in-rows" else "SF"
        rows, columns = (
            described(f"{letter}_{number}" for number in range(count))
            for letter, count in zip(letters, item.shape, strict=True)
        )
        return {"": Labelled(values, rows, columns, "samples-in-rows")}
    raise InputError(
        f"A {type(item).__name__} cannot be read. Give a path, a DataFrame, a matrix of numbers, "
        "an AnnData, a MuData or a biom.Table."
    )


def _of_bytes(data: bytes, role: str, options: FileOptions) -> Contents:
    if data.startswith(_ZIP):
        with parsing("zip archive"):
            inner = _unzip(data, role)
        if inner is not None:
            data = decompress(inner)
        if inner is not None and data.startswith(_ZIP):
            open_archive(data)  # a zipped workbook has the same limit
    if data.startswith((_ZIP, _OLD_EXCEL)):
        sheets = workbook.sheets_of(data, role, options.sheet)
        return Contents({"": sheets.pop(role)}, sheets)
    if data.startswith(_HDF5) or data.startswith(_HDF5, 512):  # MuData writes a preface
        return Contents(dict(_of_hdf5(data, options)))
    if data.startswith(phyloseq.MAGIC):
        return Contents({"": phyloseq.of_bytes(data, options.sheet)})
    if data.startswith(b"PAR1\x15"):
        return Contents({"": _of_parquet(data)})
    if _JSON.match(data):
        return Contents({"": biom.of_json(data)})
    return Contents({"": Grid.of_bytes(data, options)})


def _unzip(data: bytes, role: str) -> bytes | None:
    """Return the one file that matters in a zip, or None if the zip is a workbook."""
    archive = open_archive(data)
    if (root := qiime.root_of(archive)) is not None:
        return qiime.payload(archive, root, role)
    names = [name for name in archive.namelist() if not re.search(r"/$|__MACOSX|\.DS_Store", name)]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        return None
    if len(names) != 1:
        raise InputError(
            f"This zip holds {listing(names) or 'nothing'}. Unpack it, and name one file."
        )
    return archive.read(names[0])


def _of_hdf5(data: bytes, options: FileOptions) -> dict[str, Labelled]:
    import h5py

    with parsing("HDF5 file"), h5py.File(BytesIO(data)) as file:
        sizes: list[int] = []
        file.visititems(lambda _, node: sizes.append(getattr(node, "size", None) or 0))
        check_cells(sum(sizes) // 2)
        if "observation" in file:
            return {"": biom.of_hdf5(file)}
        if "obs" in file:
            return annotated.of_hdf5(file, options.sheet)
    raise InputError("It is an HDF5 file, but not BIOM, AnnData or MuData.")


def _of_parquet(data: bytes) -> pd.DataFrame:
    with needing("parquet"):
        from pyarrow import parquet

    with parsing("Parquet file"):
        file = parquet.ParquetFile(BytesIO(data))
        check_cells(file.metadata.num_rows * file.metadata.num_columns)
        return file.read().to_pandas()
