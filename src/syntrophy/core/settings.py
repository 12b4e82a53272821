"""Frozen, validated settings that nest, and that read from and write to plain data."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)

from syntrophy.core.errors import InputError, listing, unknown


class Settings(BaseModel):
    """Base of every method and of its parts: measures, transforms, tuning rules.

    Where a part is expected, its tag will do (``measure="spearman"``), or a mapping with the tag
    under "type" (``penalty={"type": "stars", "threshold": 0.1}``). The first line of a class's
    docstring describes that step in reports.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True
    )

    tag: ClassVar[str]
    """The name in files and on the command line: the class name in kebab case, unless set."""
    citation: ClassVar[str] = ""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "tag" not in vars(cls):
            cls.tag = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()

    def __init__(self, /, **settings: Any) -> None:
        known = type(self).model_fields
        for name in settings.keys() - known.keys():
            raise unknown("setting", name, known, repr(self.tag))
        try:
            super().__init__(**settings)
        except ValidationError as error:
            problem = error.errors()[0]
            where = f"Setting {problem['loc'][0]!r} of" if problem["loc"] else "The settings of"
            given = "" if isinstance(problem["input"], dict) else f", not {problem['input']!r}"
            reason = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{where} {self.tag!r}: {reason}{given}.") from None

    @model_validator(mode="wrap")
    @classmethod
    def _resolve_tag(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(value, str):
            value = {"type": value}
        if not isinstance(value, Mapping):
            return handler(value)
        if "type" not in value:
            if inspect.isabstract(cls):
                raise InputError(
                    f"Say which {cls.tag} should get the setting {listing(value)}. "
                    f"Choose from: {listing(sorted(cls.variants()), 12)}."
                )
            return handler(value)
        settings = dict(value)
        tag, variants = str(settings.pop("type")), cls.variants()
        if tag.lower() not in variants and cls.__module__.startswith("syntrophy."):
            declare(cls.__module__.split(".")[1])
            variants = cls.variants()
        if tag.lower() not in variants:
            raise unknown(cls.tag.replace("-", " "), tag, sorted(variants))
        return variants[tag.lower()](**settings)

    @classmethod
    def variants(cls) -> dict[str, type[Self]]:
        """Return this class and its subclasses by tag, leaving out the abstract ones."""
        found = {} if inspect.isabstract(cls) else {cls.tag: cls}
        for subclass in cls.__subclasses__():
            found |= subclass.variants()
        return found

    @classmethod
    @cache
    def summary(cls) -> str:
        """Return the first line of the docstring."""
        return (inspect.getdoc(cls) or cls.tag).splitlines()[0]

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with other settings. "penalty.threshold" names a setting of a part."""
        settings = dict(self)
        nested: dict[str, dict[str, Any]] = {}
        for key, value in changes.items():
            name, dot, rest = key.partition(".")
            if dot:
                nested.setdefault(name, {})[rest] = value
            elif isinstance(value, Mapping) and "type" not in value and name in settings:
                nested.setdefault(name, {}).update(value)
            else:
                settings[name] = value
        settings = dict(type(self)(**settings))
        for name, inner in nested.items():
            part = settings.get(name)
            if isinstance(part, Settings):
                settings[name] = part.changed(inner)
            else:
                settings[name] = {**part, **inner} if isinstance(part, Mapping) else inner
        return type(self)(**settings)

    def parts(self) -> Iterator["Settings"]:
        """Yield these settings, then all that are nested in them."""
        yield self
        for _, value in self:
            for part in value.values() if isinstance(value, Mapping) else [value]:
                if isinstance(part, Settings):
                    yield from part.parts()

    def describe(self) -> dict[str, Any]:
        """Return the settings as plain data, from which ``model_validate`` makes them again."""
        return {"type": self.tag} | {name: plain(value) for name, value in self}


@cache
def declare(package: str) -> None:
    """Import a package's modules, which declare their presets and parts: none needs a list."""
    path = importlib.import_module(f"syntrophy.{package}").__path__
    for module in pkgutil.walk_packages(path, f"syntrophy.{package}."):
        importlib.import_module(module.name)


def plain(value: Any) -> Any:
    """Return the value of a setting as data that JSON can hold."""
    if isinstance(value, Settings):
        return value.describe()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [item if type(item) is str else plain(item) for item in value]
    if hasattr(value, "columns"):  # a DataFrame is data, which a record never holds
        return "a DataFrame"
    if callable(value):  # a user's function can only be named
        return getattr(value, "__qualname__", type(value).__name__)
    return value
