"""Saved progress: named arrays on disk, found again only by the run that they belong to."""

import hashlib
import json
import secrets
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from syntrophy._version import __version__

State = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Checkpoint:
    """The place of one run's saved progress. Several runs may share a folder."""

    folder: Path
    key: str
    stage: str = "main"

    @classmethod
    def of(cls, folder: str | PathLike[str], *depends_on: object) -> Self:
        """Key a run by our version and all that it depends on: arrays, and plain data."""
        text = json.dumps([__version__, np.__version__, *depends_on], default=_fingerprint)
        return cls(Path(folder), hashlib.sha256(text.encode()).hexdigest()[:32])

    def at(self, stage: str) -> Self:
        """Return the place of another loop of the same run. ``stage`` goes into a file name."""
        return type(self)(self.folder, self.key, stage)

    @property
    def path(self) -> Path:
        """The file of this stage."""
        return self.folder / f"{self.key}-{self.stage}.npz"

    def load(self) -> State | None:
        """Return what was saved, or None if nothing was, or the file is damaged."""
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                return dict(saved)
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def save(self, state: Mapping[str, Any]) -> None:
        """Replace what was saved, in one step, so that a kill leaves the old or the new."""
        part = self.folder / f"{self.key}-{secrets.token_hex(4)}.part"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # another run has just ended, and cleared the folder
                with part.open("wb") as file:
                    np.savez(file, allow_pickle=False, **state)
                part.replace(self.path)
        except OSError as error:
            with suppress(OSError):
                part.unlink()
            reason = f"Progress cannot be saved ({error.strerror})"
            raise OSError(error.errno, reason, str(self.folder)) from None

    def discard(self) -> None:
        """Remove all stages of this run, and the folder if that leaves it empty."""
        for path in self.folder.glob(f"{self.key}-*"):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


def _fingerprint(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, np.ndarray):
        raise TypeError(f"A run cannot be keyed by a {type(value).__name__}.")
    if value.dtype == object:
        return value.tolist()
    return [
        value.dtype.str,
        value.shape,
        hashlib.sha256(np.ascontiguousarray(value).data).hexdigest(),
    ]
