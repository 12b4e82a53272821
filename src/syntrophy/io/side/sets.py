"""Named sets of features, such as pathways, from a GMT file."""

from os import PathLike
from pathlib import Path

from syntrophy.core.errors import InputError
from syntrophy.io.reading.files import decompress, read_bytes
from syntrophy.io.reading.grid import decoded


def read_cells(path: str | PathLike[str]) -> list[list[str]]:
    """Return the cells of each line of a file with tabs, whose lines may differ in length."""
    path = Path(path).expanduser()
    try:
        text = decoded(decompress(read_bytes(path)[0]), None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return [[cell.strip().strip('"') for cell in line.split("\t")] for line in text.splitlines()]


def read_names(path: str | PathLike[str]) -> list[str]:
    """Read one name from each line. A GMT file gives none."""
    if ".gmt" in str(path).lower()[-7:]:
        return []
    lines = read_cells(path)
    return [] if any(any(line[1:]) for line in lines) else [line[0] for line in lines if line[0]]


def read_sets(path: str | PathLike[str]) -> dict[str, list[str]]:
    """Read one set from each line: its name, a description and its features, between tabs."""
    sets: dict[str, list[str]] = {}
    for name, *cells in read_cells(path):
        if members := [cell for cell in cells[1:] if cell]:
            sets[name] = list(dict.fromkeys([*sets.get(name, []), *members]))
    if not sets:
        raise InputError(
            f"{path} holds no set. Each line of a GMT file has a name, a description and the "
            "features, with tabs between them."
        )
    return sets
