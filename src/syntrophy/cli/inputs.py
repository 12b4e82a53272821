"""From the words of a command line to the study that they name."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import syntrophy as sy
from syntrophy.cli.options import Inputs
from syntrophy.core.errors import InputError


def _named(text: str) -> tuple[str | None, str]:
    """Split NAME=PATH. A file that has "=" in its own name is still found."""
    name, equals, path = text.partition("=")
    if not equals or not name or os.path.exists(text) or Path(name).name != name:  # noqa: PTH110
        return None, os.path.expanduser(text)  # noqa: PTH111
    return name, os.path.expanduser(path)  # noqa: PTH111


def input_files(tables: Sequence[str], inputs: Inputs) -> list[Path]:
    """Return the files that a command reads."""
    given = [*tables, *inputs.taxonomy, *filter(None, [inputs.metadata])]
    return [Path(_named(text)[1]) for text in given]


def read_study(tables: Sequence[str], inputs: Inputs) -> "sy.Study":
    """Read the study that the command line names."""
    if not tables:
        raise InputError("Give the table to read, as a path or NAME=PATH.")
    return sy.read(
        _files(tables, "table"),
        metadata=inputs.metadata,
        taxonomy=_files(inputs.taxonomy, "taxonomy") if inputs.taxonomy else None,
        subject=inputs.subject,
        block=inputs.block,
        time=inputs.time,
        **read_options(inputs),
    )


def read_options(inputs: Inputs) -> dict[str, Any]:
    """Return the reading options that were given: each one value, or values by table name."""
    from pydantic import TypeAdapter, ValidationError

    from syntrophy.io.options import ReadOptions

    options = {}
    for option, kind in ReadOptions.__annotations__.items():
        if not (texts := getattr(inputs, option)):
            continue
        flag, parts = f"--{option.replace('_', '-')}", [text.partition("=") for text in texts]
        value: Any = {name: value for name, _, value in parts if name and value}
        if len(value) < len(texts):
            if len(texts) > 1:
                raise InputError(f"Give {flag} once, or once for each table as NAME=VALUE.")
            value = texts[0]
        try:
            options[option] = TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            problem = error.errors()[-1 if isinstance(value, dict) else 0]
            raise InputError(f"{flag}: {problem['msg']}, not {problem['input']!r}.") from None
    return options


def _files(texts: Sequence[str], what: str) -> Any:
    """Return one path, a list of paths, or paths by name."""
    names, paths = zip(*map(_named, texts), strict=True)
    if not any(names):
        return paths[0] if len(paths) == 1 else list(paths)
    if None in names or len(set(names)) < len(names):
        raise InputError(f"Give each {what} a name of its own, as NAME=PATH, or name none.")
    return dict(zip(names, paths, strict=True))
