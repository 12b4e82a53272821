"""The reference pages, as blocks of Markdown made from the code."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import StringIO

from rich.console import Console

import syntrophy as sy
from syntrophy.cli.main import COMMANDS, app
from syntrophy.core.settings import Settings
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.topology import Topology
from syntrophy.workflow import catalogue
from syntrophy.workflow.catalogue import PREPARATION, Setting, settings_of

_VERBS = (
    "read",
    "inspect",
    "fit",
    "analyze",
    "compare",
    "bootstrap",
    "sensitivity",
    "save",
    "load",
)


def python() -> Iterator[str]:
    """Describe each public function and class, the main verbs first."""
    public = {name: getattr(sy, name) for name in dict.fromkeys([*_VERBS, *sy.__all__])}
    for title, is_kind, directive in [
        ("Functions", inspect.isfunction, "autofunction:: syntrophy.{}"),
        ("Studies and results", inspect.isclass, "autoclass:: syntrophy.{}()\n   :members:"),
    ]:
        yield f"## {title}"
        for name in (name for name, value in public.items() if is_kind(value)):
            yield f"```{{eval-rst}}\n.. {directive.format(name)}\n```"
    yield "Every result also has these:"
    yield "```{eval-rst}\n.. autoclass:: syntrophy.core.result.Result()\n   :members:\n```"


def commands() -> Iterator[str]:
    """Give the help of each command."""
    for name in (command.__name__ for group in COMMANDS.values() for command in group):
        app.help_print([name], console=Console(file=(text := StringIO()), width=100))
        yield f"## {name}"
        yield f"```text\n{re.sub('[╭╮╰╯│]', ' ', text.getvalue())}```"


def presets(returns: str) -> Iterator[str]:
    """List the presets that give one kind of result, then describe each."""
    chosen = [preset for preset in sy.presets().values() if preset.method.returns == returns]
    usual = {setting.name: setting.value for setting in _shared()}
    yield _table(["Preset", "Summary"], ([f"[{p.name}](#{p.name})", p.summary] for p in chosen))
    for preset in chosen:
        settings = list(settings_of(preset.method))
        own = [setting for setting in settings if setting.name.split(".")[0] not in PREPARATION]
        changed = [s for s in settings if s not in own and usual.get(s.name) != s.value]
        facts = {
            "Needs": "; ".join(catalogue.needs_of(preset)),
            "At most": ", ".join(catalogue.limits_of(preset)),
            "Preparation": ", ".join(f"`{s.name}={_typed(s.value)}`" for s in changed),
            "Cite": preset.citation,
        }
        yield f"## {preset.name}"
        yield preset.summary
        yield "\n".join(f"- **{what}:** {fact}" for what, fact in facts.items() if fact)
        yield _settings(own)


def parts() -> Iterator[str]:
    """Describe the shared settings, and each choice for a setting that takes a part."""
    yield "## Every method"
    yield _settings(_shared())
    yield "## Analysis"
    yield "The keywords of `sy.analyze`, and the keys of `--analysis`."
    yield _settings(settings_of(Topology()))
    yield "## Simulation"
    yield "The keywords of `sy.simulate`."
    yield _settings(settings_of(sy.simulation.Scenario()))
    sy.presets()  # declares all parts
    for title, base in {
        "Transforms": sy.prepare.Transform,
        "Replacing zeros": sy.prepare.Zeros,
        "Measures": sy.measures.Measure,
        "Selecting edges": sy.networks.Selection,
        "Choosing a penalty": sy.networks.Tuning,
    }.items():
        yield f"## {title}"
        for tag, kind in sorted(base.variants().items()):
            yield f"### {tag}"
            yield f"{kind.summary()} {kind.citation}"
            yield _settings(_defaults(kind))


def _shared() -> list[Setting]:
    return list(_defaults(PreparedMethod))


def _defaults(kind: type[Settings]) -> Iterator[Setting]:
    """Yield the settings of a class that may be abstract, or have settings without a default."""
    meanings = catalogue.meanings_of(kind)
    for name, field in kind.model_fields.items():
        default = (
            "required" if field.is_required() else field.get_default(call_default_factory=True)
        )
        yield from catalogue.described(name, default, field.annotation, meanings.get(name, ""))


def _settings(settings: Iterable[Setting]) -> str:
    rows, before = [], None
    for name, value, meaning, choices in settings:
        others = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        said = "See above." if meaning and meaning == before else meaning.replace("<", "&lt;")
        rows.append([f"`{name}`", f"`{_typed(value)}`", said + others])
        before = meaning
    return _table(["Setting", "Value", "Meaning"], rows) if rows else ""


def _typed(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in line)} |" for line in lines)


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "python": python,
    "commands": commands,
    "networks": partial(presets, "network"),
    **{returns: partial(presets, returns) for returns in ("effects", "factors", "clusters")},
    "parts": parts,
}
