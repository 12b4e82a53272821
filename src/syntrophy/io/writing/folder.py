"""A result as a folder of tables and run.json, and back.

Nothing here knows any type of result: a subclass of ``Result`` is saved field by field.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any, get_origin

import pandas as pd

import syntrophy
from syntrophy.core.errors import InputError
from syntrophy.core.result import Result, Run
from syntrophy.io.writing.destination import current
from syntrophy.io.writing.manifest import MANIFEST, checksum, read_manifest, write_manifest
from syntrophy.io.writing.typed_table import read_typed, write_typed


def tables_of(result: Result) -> dict[str, pd.DataFrame]:
    """Return a result's own tables by field name, without its details."""
    values = ((field.name, getattr(result, field.name)) for field in fields(result))
    return {name: value for name, value in values if isinstance(value, pd.DataFrame)}


def table_files(kind: type[Result]) -> list[str]:
    """Return the names of the files that hold the tables of a type of result."""
    return [f"{field.name}.tsv" for field in fields(kind) if field.type is pd.DataFrame]


def write_result(result: Result, folder: Path) -> None:
    """Write the tables, then a run.json that also lists the files already in the folder."""
    tables = tables_of(result)
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    record = {
        "result": type(result).__name__,
        **asdict(result.run),
        "fields": {k: v for k, v in values.items() if k not in (*tables, "run", "details")},
        "tables": {name: _write(name, table, folder) for name, table in tables.items()},
        "details": {name: _write(name, table, folder) for name, table in result.details.items()},
    }
    write_manifest(record, folder)


def load(folder: str | PathLike[str]) -> Result:
    """Return the result that ``save``, or the command, wrote into a folder."""
    folder = Path(folder).expanduser()
    if folder.name == MANIFEST and folder.is_file():
        folder = folder.parent
    if not current(folder, MANIFEST).is_file():
        found = f"{folder} has no {MANIFEST}" if folder.is_dir() else f"There is no folder {folder}"
        raise InputError(f"{found}. Give the folder into which a result was saved.")
    manifest = read_manifest(current(folder, MANIFEST))
    if manifest.get("verb") == "simulate":
        raise InputError(f"{folder} holds a simulated study, not a result. Fit its tables first.")
    try:
        kind = _result_type(manifest["result"], folder)
        tables, details = (
            {name: _read(folder, entry, manifest) for name, entry in manifest[part].items()}
            for part in ("tables", "details")
        )
        values = _with_tuples(kind, manifest["fields"])
        return kind(run=recorded_run(manifest), details=details, **tables, **values)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged ({error}).") from None


def recorded_run(manifest: Mapping[str, Any]) -> Run:
    """Return the record of the run in a run.json."""
    values = {field.name: manifest[field.name] for field in fields(Run) if field.name in manifest}
    return Run(**_with_tuples(Run, values))


def free_path(folder: Path, name: str) -> Path:
    """Return an unused path directly in the folder, whatever text the name holds."""
    stem, _, suffix = name.rpartition(".")
    stem = re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII).strip("_-").lower()[:100] or "table"
    path, copies = folder / f"{stem}.{suffix}", 1
    while path.exists():
        copies += 1
        path = folder / f"{stem}_{copies}.{suffix}"
    return path


def _write(name: str, table: pd.DataFrame, folder: Path) -> dict[str, Any]:
    if table.columns.empty:
        return {"file": None}
    path = free_path(folder, f"{name}.tsv")
    return {"file": path.name, **write_typed(table, path)}


def _read(folder: Path, entry: Mapping[str, Any], manifest: Mapping[str, Any]) -> pd.DataFrame:
    if (name := entry["file"]) is None:
        return pd.DataFrame()
    saved_as = manifest["files"][name]  # only the checked names of this list choose a path
    path = current(folder, name)
    try:
        if not _unchanged(path, saved_as):
            raise ValueError("it was edited or cut short after it was saved")
        return read_typed(path, entry)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"Cannot load {folder / name}: {reason}. Restore the file, or repeat the run with: "
            f"syntrophy run {folder / MANIFEST} -o NEW_FOLDER"
        ) from None


def _unchanged(path: Path, saved_as: str) -> bool:
    # Git on Windows rewrites the line ends of a result that is kept in a repository.
    return checksum(path) == saved_as or (
        hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest() == saved_as
    )


def _result_type(name: str, folder: Path) -> type[Result]:
    if name in dir(syntrophy):
        getattr(syntrophy, name)  # a public class is defined once it is first used
    for kind in _subclasses(Result):
        if kind.__name__ == name:
            return kind
    raise InputError(
        f"{folder} holds a result of type {name!r}, which this version does not know. "
        "Upgrade syntrophy to open it."
    )


def _subclasses(kind: type[Result]) -> Iterator[type[Result]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _subclasses(subclass)


def _with_tuples(kind: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Give back the tuples that JSON turned into lists."""
    tuples = {field.name for field in fields(kind) if get_origin(field.type) is tuple}
    return {name: tuple(value) if name in tuples else value for name, value in values.items()}
