"""Figures of a result, as matplotlib objects or as the bytes of files."""

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.result import Result
from syntrophy.report.results import presenter

if TYPE_CHECKING:
    from syntrophy.report.drawing.style import Plate

FORMATS = ("svg", "pdf", "png")


def plot(result: Result, kind: str | None = None, **options: Any) -> "Plate":
    """Draw a figure of a result; save it with ``.savefig("name.pdf")``.

    Parameters
    ----------
    kind
        For a network: "network" (the default), "heatmap", "degree", "centrality", and where they
        apply "across", "path", "testability" and "intervals". For a comparison also
        "differences" and "nulls".
    **options
        Those of the kind, such as ``color="module"``, ``size="abundance"``, ``top=40`` or
        ``around="Blautia"`` for a network. docs/figures.md lists them.
    """
    from syntrophy.report.drawing.style import styled

    figures = presenter(result).figures()
    if not figures:
        raise InputError(f"A result of type {type(result).__name__} has no figure.")
    kind = next(iter(figures)) if kind is None else kind
    if kind not in figures:
        raise unknown("figure", kind, figures, "this result")
    known = inspect.signature(figures[kind]).parameters
    for name in options.keys() - known.keys():
        raise unknown("option", name, known, f"the figure {kind!r}")
    options = {name: _checked(known[name], value) for name, value in options.items()}
    with styled():
        return cast("Plate", figures[kind](**options))


def _checked(parameter: inspect.Parameter, value: Any) -> Any:
    """Refuse a value of the wrong type. A number may stand for an id or a group's name."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    if parameter.name == "metadata" or parameter.annotation is parameter.empty:
        return value
    try:
        return TypeAdapter(parameter.annotation, config=config).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"The option {parameter.name!r}: {problem}, not {value!r}.") from None


def figure_formats(figures: Sequence[str]) -> list[str]:
    """Return the distinct formats that were named, refusing an unknown one."""
    given = [figures] if isinstance(figures, str) else figures
    formats = list(dict.fromkeys(name.lower().lstrip(".") for name in given))
    for name in formats:
        if name not in FORMATS:
            raise unknown("figure format", name, FORMATS)
    return formats


def figure_files(result: Result, formats: Sequence[str]) -> dict[str, bytes]:
    """Return every figure that applies to the result, in each format, by file name."""
    if not (formats := figure_formats(formats)):
        return {}
    from syntrophy.report.drawing.style import styled

    files: dict[str, bytes] = {}
    with styled():
        for kind, draw in presenter(result).figures().items():
            figure: Any = draw()
            files |= {f"{kind}.{name}": figure.as_bytes(name) for name in formats}
    return files
