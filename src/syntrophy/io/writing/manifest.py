"""run.json: the record of a run, and the list of the files that belong to its result."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from syntrophy.core.errors import InputError
from syntrophy.io.writing.typed_table import plain

MANIFEST = "run.json"
FORMAT = "syntrophy-result"
FORMAT_VERSION = 1
FILE_NAME = re.compile(r"\w[\w.-]{0,200}", re.ASCII)


def write_manifest(record: Mapping[str, Any], folder: Path) -> None:
    """Write the run.json of a new folder, all of whose files are ours."""
    files = {path.name: checksum(path) for path in sorted(folder.iterdir())}
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **record, "files": files}
    text = json.dumps(manifest, indent=2, default=plain)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8", newline="\n")


def saved_files(folder: Path) -> list[Path]:
    """Return the files of the result in a folder, if it holds one."""
    if not (folder / MANIFEST).is_file():
        return []
    return [folder / name for name in (*read_manifest(folder / MANIFEST)["files"], MANIFEST)]


def read_manifest(path: Path) -> dict[str, Any]:
    """Return the contents of a run.json that this version can use."""
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged, or was not written by syntrophy.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{path} was not written by syntrophy.")
    version, files = manifest.get("format_version"), manifest.get("files")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer syntrophy; this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade syntrophy to open it."
        )
    listed = isinstance(files, Mapping) and all(map(FILE_NAME.fullmatch, files))
    if not isinstance(version, int) or not listed:
        raise InputError(f"{path} is damaged: its format version or list of files is not valid.")
    return manifest


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
