"""Find a method by the name that a user typed."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.method import PRESETS, Preset
from syntrophy.core.settings import declare
from syntrophy.networks import NetworkMethod
from syntrophy.prepare.pipeline import PreparedMethod

MethodLike = str | PreparedMethod | Mapping[str, Any]
M_co = TypeVar("M_co", bound=PreparedMethod, covariant=True)

_PARTS = ("prepare", "measures")
_FAMILIES = ("networks", "factors", "clusters", "models")


class Choice(NamedTuple, Generic[M_co]):
    """A method with the user's settings, and what to call and cite it as."""

    name: str
    method: M_co
    citation: str = ""


def presets() -> Mapping[str, Preset]:
    """Return every preset by name."""
    for package in (*_PARTS, *_FAMILIES):
        declare(package)
    return dict(sorted(PRESETS.items()))


def _preset(given: str) -> Preset:
    """Find a preset. To import every method would take longer than most fits do."""
    name = given.strip().lower().replace("_", "-")
    if name not in PRESETS:
        for module in _modules_naming(name):
            import_module(module)
            if name in PRESETS:
                break
    if name not in PRESETS and name not in presets():
        raise unknown("method", given, presets())
    return PRESETS[name]


def _modules_naming(name: str) -> Iterator[str]:
    """Yield the modules that declare presets and have this name in their source."""
    root = Path(__file__).parents[1]
    for family in _FAMILIES:
        for path in (root / family).rglob("*.py"):
            source = path.read_text("utf-8")
            if "preset(" in source and f'"{name}"' in source:
                yield ".".join(path.relative_to(root.parent).with_suffix("").parts)


def choose(method: MethodLike, settings: Mapping[str, Any] | None = None) -> Choice[PreparedMethod]:
    """Resolve a preset's name, a method, or a method's recorded settings; then change settings."""
    try:
        return _choice(method, settings)
    except InputError:  # a tag may name a part whose module is not yet imported
        presets()
    return _choice(method, settings)


def _choice(method: MethodLike, settings: Mapping[str, Any] | None) -> Choice[PreparedMethod]:
    if isinstance(method, str):
        found = _preset(method)
        name, chosen, citation = found.name, found.method, found.citation
    else:
        chosen = PreparedMethod.model_validate(method) if isinstance(method, Mapping) else method
        name, citation = getattr(chosen, "tag", ""), ""
    if not isinstance(chosen, PreparedMethod):
        raise InputError(f"{method!r} is not a method. Give a name such as 'direct'.")
    return Choice(name, chosen.changed(settings) if settings else chosen, citation)


def choose_network(
    method: MethodLike, settings: Mapping[str, Any] | None = None
) -> Choice[NetworkMethod]:
    """Resolve a method as ``choose`` does, for a verb that works on networks alone."""
    name, chosen, citation = choose(method, settings)
    if not isinstance(chosen, NetworkMethod):
        raise InputError(
            f"The method {name!r} gives {chosen.returns}, and this needs a network. Run it with "
            "fit, or choose a method such as 'direct'."
        )
    return Choice(name, chosen, citation)
