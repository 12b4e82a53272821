"""From a path to the bytes that it holds, unpacked and within the limits."""

import bz2
import gzip
import hashlib
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.table import Source
from syntrophy.io.limits import check_bytes

_COMPRESSORS: dict[bytes, Callable[[BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_CHUNK = 2**24


def read_bytes(path: Path) -> tuple[bytes, Source]:
    """Return a file's contents, and its name and checksum."""
    try:
        check_bytes(path.stat().st_size)
        data = path.read_bytes()
    except FileNotFoundError:
        near = [file.name for file in path.parent.glob("*") if file.suffix == path.suffix]
        where = "this folder" if path.parent == Path() else f"the folder {path.parent}"
        raise unknown("file", path.name, sorted(near), where) from None
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}. Name a readable file.") from None
    return data, Source(path.name, hashlib.sha256(data).hexdigest())


def decompress(data: bytes) -> bytes:
    """Undo gzip, bzip2 or xz, whatever the file is called."""
    for magic, opener in _COMPRESSORS.items():
        if data.startswith(magic):
            with parsing("compressed file"), opener(BytesIO(data)) as stream:
                unpacked = BytesIO()
                while chunk := stream.read(_CHUNK):
                    check_bytes(unpacked.tell() + len(chunk), "unpacks to")
                    unpacked.write(chunk)
                return unpacked.getvalue()
    return data


def open_archive(data: bytes) -> ZipFile:
    """Open a zip in memory. Nothing is written to disk, so its names never choose a path."""
    with parsing("zip archive"):
        archive = ZipFile(BytesIO(data))
    check_bytes(sum(member.file_size for member in archive.infolist()), "unpacks to")
    return archive


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a broken file into our error."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"This {kind} is incomplete or damaged ({str(error)[:120] or type(error).__name__}). "
            "Copy or export it again."
        ) from None
