"""Put files in place whole or not at all, and never over somebody else's.

A result is first written into a hidden folder. A new destination is that folder, renamed. An
existing one stays where it is, as it may hold the user's own files, be the working directory or
be a mount point: the hidden folder is renamed to ``READY`` inside it, and its files move up with
run.json last. That rename is the commit. It succeeds for one run at a time, and if that run is
killed, ``load`` reads through ``READY`` and the next save completes the move.
"""

import errno
import fnmatch
import os
import platform
import re
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from syntrophy.core.errors import InputError, listing
from syntrophy.io.writing.manifest import MANIFEST, checksum, read_manifest, saved_files

HIDDEN = ".syntrophy-"
READY = f"{HIDDEN}ready"
_DRAFT = f"{HIDDEN}draft-{zlib.crc32(platform.node().encode()):08x}-"
_DESKTOP_LITTER = ("thumbs.db", "desktop.ini", "lost+found")
# Moving the files up takes milliseconds, so a run that holds READY for this long is dead.
_PATIENCE_SECONDS = 3.0
_ATTEMPTS = 20
_OPEN_FILES_ARE_LOCKED = sys.platform == "win32"


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Raise InputError unless files with these names or patterns can be written without loss."""
    with _explained(folder):
        _await_other_run(folder)
        _refuse_loss(folder, names)
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        with _draft(nearest):
            pass


@contextmanager
def writing_folder(folder: Path) -> Iterator[Path]:
    """Provide an empty folder. Its files, run.json among them, then replace the earlier result."""
    with _explained(folder):
        folder = folder.resolve() if folder.is_symlink() else folder
        existed = folder.is_dir()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _draft(folder if existed else folder.parent) as draft:
            yield draft
            for path in draft.iterdir():
                _flush(path)
            if existed or not _renamed(draft, folder):
                _commit(draft, folder)


@contextmanager
def writing_file(path: Path) -> Iterator[Path]:
    """Provide a path of the same name to write to. The file then replaces ``path``."""
    with _explained(path):
        path = path.resolve() if path.is_symlink() else path
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Give the name of a file to write.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with _draft(path.parent) as draft:
            yield draft / path.name
            _flush(draft / path.name)
            (draft / path.name).replace(path)


def current(folder: Path, name: str) -> Path:
    """Return where a file of the folder's result is, even if a save was killed part way."""
    waiting = folder / READY / name
    return waiting if waiting.exists() else folder / name


def _commit(draft: Path, folder: Path) -> None:
    names = [path.name for path in draft.iterdir()]
    try:
        for _ in range(_ATTEMPTS):
            _await_other_run(folder)
            _refuse_loss(folder, names)
            if _renamed(draft, folder / READY):
                _move_up(folder)
                return
        raise InputError(f"Other runs keep writing {folder}. If none is, remove {folder / READY}.")
    except KeyboardInterrupt:
        if not draft.exists():
            _move_up(folder)
        raise


def _renamed(draft: Path, target: Path) -> bool:
    """Rename a folder, unless another run has just taken the name."""
    try:
        draft.rename(target)
    except OSError as error:
        if target.is_dir() or error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def _await_other_run(folder: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (folder / READY).exists():
        if time.monotonic() > deadline:
            _move_up(folder)
            return
        time.sleep(0.01)


def _move_up(folder: Path) -> None:
    """Replace the folder's result by the one in READY. Safe to repeat after a kill at any line."""
    ready = folder / READY
    if (ready / MANIFEST).exists():
        for path in saved_files(folder):
            path.unlink(missing_ok=True)
        for path in sorted(ready.iterdir(), key=lambda path: path.name == MANIFEST):
            path.replace(folder / path.name)
    with suppress(OSError):  # once empty, the name may pass straight to another run
        ready.rmdir()


def _refuse_loss(folder: Path, names: Iterable[str]) -> None:
    """Check the folder as it stands between the saves of other runs."""
    for _ in range(_ATTEMPTS):
        before = _state(folder)
        try:
            _refuse_foreign_files(folder, names)
            return
        except (InputError, FileNotFoundError):
            if not (folder / READY).exists() and _state(folder) == before:
                raise
        _await_other_run(folder)
    _refuse_foreign_files(folder, names)


def _state(folder: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = (folder / MANIFEST).stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _refuse_foreign_files(folder: Path, names: Iterable[str]) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the results.")
    present = sorted(
        path.name
        for path in folder.iterdir()
        if not path.name.startswith(".") and path.name.lower() not in _DESKTOP_LITTER
    )
    if not present:
        return
    if MANIFEST not in present:
        raise InputError(
            f"{folder} holds files that are not a result of syntrophy: {listing(present)}. "
            "Give a new or empty folder."
        )
    try:
        ours = read_manifest(folder / MANIFEST)["files"]
    except InputError as error:
        raise InputError(f"Nothing in {folder} will be replaced. {error}") from None
    if _OPEN_FILES_ARE_LOCKED:
        _refuse_open_files(folder / name for name in present if name in ours)
    wanted = re.compile("|".join(map(fnmatch.translate, names)) or r"\Z", re.IGNORECASE)
    at_risk = [
        name
        for name in present
        if name != MANIFEST
        and (checksum(folder / name) != ours[name] if name in ours else wanted.match(name))
    ]
    if at_risk:
        raise InputError(
            f"Saving could replace what was added or edited in {folder} after the last run: "
            f"{listing(at_risk)}. Move or rename it, or give another folder."
        )


def _refuse_open_files(paths: Iterable[Path]) -> None:
    """Stop before the move, which a table that is open in Excel would halt half way."""
    for path in paths:
        try:
            path.open("rb+").close()
        except PermissionError:
            raise InputError(
                f"{path} is read-only, or open in another program. Close it, or write elsewhere."
            ) from None


@contextmanager
def _draft(parent: Path) -> Iterator[Path]:
    """Provide a hidden folder, and clear away those that killed runs on this machine left."""
    for stale in parent.glob(f"{_DRAFT}*"):
        import psutil

        owner = re.match(r"\d{1,9}(?=-)", stale.name.removeprefix(_DRAFT))
        if owner and not psutil.pid_exists(int(owner[0])):
            shutil.rmtree(stale, ignore_errors=True)
    draft = parent / f"{_DRAFT}{os.getpid()}-{secrets.token_hex(4)}"
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _flush(path: Path) -> None:
    """Make a full disk or a spent quota fail now, which a network drive may put off."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Mend that, or write somewhere else."
        ) from None
