"""The reference pages, as blocks of Markdown made from the code."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

from cyclopts import Argument

import syntrophy as sy
from syntrophy.cli.main import COMMANDS, app
from syntrophy.cli.options import READING
from syntrophy.core.settings import Settings
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.topology import Topology
from syntrophy.workflow import catalogue
from syntrophy.workflow.catalogue import PREPARATION, Setting, settings_of

_VERBS = ("read", "inspect", "fit", "analyze", "compare", "bootstrap", "sensitivity")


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
    for title, name, options in [
        ("What every result has", "core.result.Result", ":members:"),
        ("Options of reading", "io.options.ReadOptions", ""),
    ]:
        yield f"## {title}"
        yield f"```{{eval-rst}}\n.. autoclass:: syntrophy.{name}()\n   {options}\n```"


def commands() -> Iterator[str]:
    """Describe each command and its options, and once those that override a guess in reading."""
    reading = {}
    for command in (command for group in COMMANDS.values() for command in group):
        arguments = app[command.__name__].assemble_argument_collection(
            default_parameter=app.default_parameter, parse_docstring=True
        )
        shown = [argument for argument in arguments if argument.show]
        own = [argument for argument in shown if READING not in argument.parameter.group]
        reading |= {argument.name: argument for argument in shown if argument not in own}
        yield f"## {command.__name__}"
        yield inspect.getdoc(command).partition("Parameters\n")[0]
        yield _options(own)
        if len(own) < len(shown):
            yield "It also takes the [options of reading](#options-of-reading)."
    yield "## Options of reading"
    yield READING.help
    yield _options(reading.values())


def _options(arguments: Iterable[Argument]) -> str:
    rows = []
    for argument in arguments:
        names = ", ".join(f"`{name}`" for name in argument.names)
        default = argument.field_info.default
        default = "" if default in (None, (), "", inspect.Parameter.empty) else f"`{default}`"
        choices = ", ".join(f"`{choice}`" for choice in argument.get_choices() or ())
        meaning = (argument.parameter.help or "") + (choices and f" One of {choices}.")
        meaning = " ".join(meaning.split())
        rows.append([names, "required" if argument.required else default, meaning])
    return _table(["Option", "Default", "Meaning"], rows)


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
            if tag.startswith("_"):
                continue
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
    rows = []
    for meaning, group in groupby(settings, lambda setting: setting.meaning or setting.name):
        alike = list(group)  # settings that one sentence explains
        said = meaning.replace("<", "&lt;") if alike[0].meaning else ""
        for setting in (setting for setting in alike if setting.choices):
            said += f" `{setting.name}` is one of: {', '.join(setting.choices)}."
        names = "<br>".join(f"`{setting.name}`" for setting in alike)
        rows.append([names, "<br>".join(f"`{_typed(s.value)}`" for s in alike), said])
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
