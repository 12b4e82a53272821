"""Find a method by the name that a user typed."""

from collections.abc import Mapping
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
    """Find a preset, loading no more families of methods than that takes."""
    name = given.strip().lower().replace("_", "-")
    for package in (*_PARTS, *_FAMILIES):
        declare(package)
        if name in PRESETS:
            return PRESETS[name]
    raise unknown("method", given, presets())


def choose(method: MethodLike, settings: Mapping[str, Any] | None = None) -> Choice[PreparedMethod]:
    """Resolve a preset's name, a method, or a method's recorded settings; then change settings."""
    if isinstance(method, str):
        found = _preset(method)
        name, chosen, citation = found.name, found.method, found.citation
    else:
        presets()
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
