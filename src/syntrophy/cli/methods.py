"""The command ``methods``."""

import inspect
import re
from collections.abc import Iterator
from itertools import zip_longest
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import Flag
from syntrophy.cli.terminal import say, wrapped

if TYPE_CHECKING:
    from syntrophy.core.method import Preset
    from syntrophy.core.settings import Settings

FIRST_CHOICES = (
    *("direct", "spearman", "sparcc", "spiec-easi-mb", "spring", "bipartite", "wgcna"),
    *("zinb", "permanova", "mfa", "snf", "predict-lasso"),
)


def methods(
    name: str | None = None,
    /,
    *,
    search: Annotated[str, Parameter(metavar="TEXT", show_default=False)] = "",
    returns: Literal["network", "factors", "clusters", "effects"] | None = None,
    all: Flag = False,
    json: Flag = False,
) -> None:
    """List the methods, or show the settings and citation of one.

    Parameters
    ----------
    name
        The method to show.
    search
        Only those with these words in their name, summary or citation.
    returns
        Only those that give this kind of result.
    all
        List every method, not only those to start with.
    json
        Print a list of objects with name, returns, summary, citation and settings.
    """
    known = sy.presets()
    chosen = list(known.values())
    short = not (name or search or returns or all or json)
    if short:
        chosen = [known[first] for first in FIRST_CHOICES]
    if name is not None:
        from syntrophy.workflow.presets import choose

        chosen = [known[choose(name).name]]
    chosen = [
        preset
        for preset in chosen
        if returns in (None, preset.method.returns)
        and not any(word not in _text(preset) for word in search.lower().split())
    ]
    if json:
        say(dumps([_described(preset) for preset in chosen], indent=2))
    elif not chosen:
        say("No method matches.")
    elif name is not None:
        _show(chosen[0])
    else:
        width = max(len(preset.name) for preset in chosen) + 2
        say("\n".join(wrapped(preset.summary, preset.name.ljust(width)) for preset in chosen))
        if short:
            say(f"\nThese are good first choices. See all {len(known)} with --all, or --search.")
        say('\nFor the settings and citation of one, type "syntrophy methods NAME".')


def _text(preset: "Preset") -> str:
    return f"{preset.name} {preset.summary} {preset.citation}".lower()


def _described(preset: "Preset") -> dict[str, Any]:
    return {
        "name": preset.name,
        "returns": preset.method.returns,
        "summary": preset.summary,
        "citation": preset.citation,
        "settings": preset.method.describe(),
    }


def _show(preset: "Preset") -> None:
    say(wrapped(preset.summary, f"{preset.name}: "))
    if preset.citation:
        say(wrapped(preset.citation, "Cite: "))
    say("\nSettings, each to be changed with --set KEY=VALUE:")
    for line in _settings(preset.method):
        say(line)


def _settings(settings: "Settings", prefix: str = "") -> Iterator[str]:
    """Yield each setting with its value and meaning, then the settings of that part."""
    from syntrophy.core.settings import Settings

    meanings, plain = _meanings(type(settings)), settings.describe()
    for (key, value), after in zip_longest(settings, list(plain)[2:]):
        is_part = isinstance(value, Settings)
        yield f"  {prefix}{key} = {dumps(value.tag if is_part else plain[key])}"
        if key in meanings and (is_part or meanings[key] != meanings.get(after)):  # else shared
            yield wrapped(meanings[key], " " * 6)
        if is_part:
            yield from _settings(value, f"{prefix}{key}.")


def _meanings(kind: type) -> dict[str, str]:
    """Return what the docstrings of a class and its bases say of each parameter."""
    meanings: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        text = inspect.cleandoc(base.__doc__ or "").partition("Parameters\n----------\n")[2]
        for names, meaning in re.findall(r"^(\w[\w, ]*)\n((?: {4}.*\n?)+)", text, re.MULTILINE):
            meanings |= dict.fromkeys(
                names.split(", "), " ".join(meaning.replace("``", "").split())
            )
    return meanings
