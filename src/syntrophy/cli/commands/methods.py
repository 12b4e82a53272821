"""The command ``methods``."""

from collections.abc import Iterable
from itertools import groupby
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import Flag
from syntrophy.cli.terminal import say, wrapped

if TYPE_CHECKING:
    from syntrophy.core.method import Preset
    from syntrophy.workflow.catalogue import Setting


def methods(
    name: str | None = None,
    /,
    *,
    search: Annotated[str, Parameter(metavar="TEXT", show_default=False)] = "",
    returns: Literal["network", "factors", "clusters", "effects"] | None = None,
    all: Flag = False,
    json: Flag = False,
) -> None:
    """List the methods, or show the needs, settings and citation of one.

    Parameters
    ----------
    name
        The method to show.
    search
        Only those with these words in their name, summary, needs or citation.
    returns
        Only those that give this kind of result.
    all
        List every method, not only those to start with. With NAME, explain its filter too.
    json
        Print a list of objects with name, returns, summary, citation, needs, limits and settings.
    """
    from syntrophy.workflow.catalogue import FIRST_CHOICES
    from syntrophy.workflow.presets import choose

    known = sy.presets()
    short = not (name or search or returns or all or json)
    names = [choose(name).name] if name else FIRST_CHOICES if short else known
    chosen = [
        preset
        for preset in map(known.__getitem__, names)
        if returns in (None, preset.method.returns)
        and not any(word not in _text(preset) for word in search.lower().split())
    ]
    if json:
        say(dumps([_described(preset) for preset in chosen], indent=2))
    elif not chosen:
        say("No method matches.")
    elif name:
        _show(chosen[0], in_full=all)
    else:
        width = max(len(preset.name) for preset in chosen) + 2
        say("\n".join(wrapped(preset.summary, preset.name.ljust(width)) for preset in chosen))
        if short:
            say(f"\nThese are good first choices. See all {len(known)} with --all, or --search.")
        say('\nFor the needs, settings and citation of one, type "syntrophy methods NAME".')


def _text(preset: "Preset") -> str:
    from syntrophy.workflow.catalogue import needs_of

    return " ".join([preset.name, preset.summary, preset.citation, *needs_of(preset)]).lower()


def _described(preset: "Preset") -> dict[str, Any]:
    from syntrophy.workflow.catalogue import limits_of, needs_of

    return {
        "name": preset.name,
        "returns": preset.method.returns,
        "summary": preset.summary,
        "citation": preset.citation,
        "needs": needs_of(preset),
        "limits": limits_of(preset),
        "settings": preset.method.describe(),
    }


def _show(preset: "Preset", *, in_full: bool) -> None:
    from syntrophy.workflow.catalogue import PREPARATION, limits_of, needs_of, settings_of

    say(wrapped(preset.summary, f"{preset.name}: ") + "\n")
    facts = {
        "Returns": preset.method.returns,
        "Needs": "; ".join(needs_of(preset)) or "one table",
        "At most": ", ".join(limits_of(preset)),
        "Cite": preset.citation,
    }
    say("\n".join(wrapped(fact, f"{what}:".ljust(9)) for what, fact in facts.items() if fact))
    settings = list(settings_of(preset.method))
    shared = [setting for setting in settings if setting.name.partition(".")[0] in PREPARATION]
    say("\nSettings, each to be changed with --set KEY=VALUE:")
    _explain(setting for setting in settings if setting not in shared)
    if in_full:
        _explain(shared)
    else:
        say("\nHow its tables are filtered and transformed (--all explains these):")
        say(wrapped(", ".join(f"{s.name}={dumps(s.value)}" for s in shared), "  "))


def _explain(settings: Iterable["Setting"]) -> None:
    for meaning, alike in groupby(settings, lambda setting: setting.meaning):
        for name, value, _, choices in alike:
            others = f"  ({', '.join(choices)})" if choices else ""
            say(wrapped(dumps(value) + others, f"  {name} = "))
        if meaning:
            say(wrapped(meaning.replace("``", ""), " " * 6))
