"""Find a method by the name that a user typed."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from syntrophy import measures, networks, prepare
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.method import PRESETS, Preset
from syntrophy.networks import NetworkMethod

MethodLike = str | NetworkMethod | Mapping[str, Any]


class Choice(NamedTuple):
    """A method with the user's settings, and what to call and cite it as."""

    name: str
    method: NetworkMethod
    citation: str = ""


@cache
def presets() -> Mapping[str, Preset]:
    """Return every preset by name."""
    # A module declares its presets and parts by being imported, so a new one needs no list.
    for package in (prepare, measures, networks):
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{package.__name__}.{module.name}")
    return dict(sorted(PRESETS.items()))


def choose(method: MethodLike, settings: Mapping[str, Any] | None = None) -> Choice:
    """Resolve a preset's name, a method, or a method's recorded settings; then change settings."""
    known = presets()
    if isinstance(method, str):
        name = method.strip().lower().replace("_", "-")
        if name not in known:
            raise unknown("method", method, known)
        chosen, citation = known[name].method, known[name].citation
    else:
        chosen = NetworkMethod.model_validate(method) if isinstance(method, Mapping) else method
        name, citation = getattr(chosen, "tag", ""), ""
    if not isinstance(chosen, NetworkMethod):
        raise InputError(f"{method!r} is not a method. Give a name such as 'direct'.")
    return Choice(name, chosen.changed(settings) if settings else chosen, citation)
