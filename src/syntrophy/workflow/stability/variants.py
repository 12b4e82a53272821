"""Expand methods and a grid of settings into named variants."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.settings import Settings
from syntrophy.workflow.presets import MethodLike, choose_network

_MAX_VARIANTS = 200


class Variant(NamedTuple):
    """A method, its position among those given, and changes to its settings."""

    position: int
    method: MethodLike
    settings: dict[str, Any]


def variants_of(methods: Any, grid: Mapping[str, Any]) -> dict[str, Variant]:
    """Name each distinct combination. A bad setting is refused now, before any work."""
    variants: dict[str, Variant] = {}
    distinct: list[Settings] = []
    methods = _values(methods)
    fields = [type(choose_network(method).method).model_fields for method in methods]
    for key, values in grid.items():
        if not any(key.partition(".")[0] in own for own in fields):
            raise unknown("setting", key, sorted(set().union(*fields)), "these methods")
        if not _values(values):
            raise InputError(f"The grid has no value for {key!r}. Give at least one.")
    for position, (method, own) in enumerate(zip(methods, fields, strict=True)):
        keys = [key for key in grid if key.partition(".")[0] in own]
        for values in product(*(_values(grid[key]) for key in keys)):
            settings = dict(zip(keys, values, strict=True))
            if (chosen := choose_network(method, settings).method) in distinct:
                continue
            distinct.append(chosen)
            name = " ".join([_label(method), *(f"{k}={_label(v)}" for k, v in settings.items())])
            name += f" #{len(distinct)}" if name in variants else ""
            variants[name] = Variant(position, method, settings)
            if len(variants) > _MAX_VARIANTS:
                raise InputError(f"The grid has over {_MAX_VARIANTS} variants. Try fewer values.")
    if len(variants) < 2:
        raise InputError("There is nothing to vary. Give two methods, or a grid of settings.")
    return variants


def grid_labels(grid: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the grid as plain text, for the record."""
    return {key: [_label(value) for value in _values(values)] for key, values in grid.items()}


def _label(value: Any) -> str:
    """Return a short name for a setting's value: a part is its tag and what was set on it."""
    if isinstance(value, Settings):
        value = {"type": value.tag} | {
            key: getattr(value, key) for key in sorted(value.model_fields_set)
        }
    if not isinstance(value, Mapping):
        return getattr(value, "__name__", str(value))
    inner = ", ".join(f"{key}={_label(item)}" for key, item in value.items() if key != "type")
    return value.get("type", "") + (f"({inner})" if inner else "")


def _values(values: Any) -> list[Any]:
    single = isinstance(values, str | Mapping | Settings) or not np.iterable(values)
    return [values] if single else list(values)
