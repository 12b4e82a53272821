"""Named sets of features, such as pathways, from a GMT file."""

from os import PathLike
from pathlib import Path

from syntrophy.core.errors import InputError
from syntrophy.io.files import decompress, read_bytes
from syntrophy.io.grid import decoded


def read_sets(path: str | PathLike[str]) -> dict[str, list[str]]:
    """Read one set from each line: its name, a description and its features, between tabs."""
    path = Path(path).expanduser()
    try:
        text = decoded(decompress(read_bytes(path)[0]), None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    sets: dict[str, list[str]] = {}
    for line in text.splitlines():
        name, *cells = (cell.strip().strip('"') for cell in line.split("\t"))
        if members := [cell for cell in cells[1:] if cell]:
            sets[name] = list(dict.fromkeys([*sets.get(name, []), *members]))
    if not sets:
        raise InputError(
            f"{path} holds no set. Each line of a GMT file has a name, a description and the "
            "features, with tabs between them."
        )
    return sets
