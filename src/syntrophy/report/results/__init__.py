"""How each type of result presents itself. A new type adds one module here."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import pandas as pd

from syntrophy.core.result import Result
from syntrophy.report.blocks import Section, table
from syntrophy.report.wording import heading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

R = TypeVar("R", bound=Result)
Figures = dict[str, Callable[..., "Figure"]]
_PRESENTERS: dict[type | str, type["Presenter[Any]"]] = {}


class Presenter(Generic[R]):
    """The sentences, sections and figures of a result. By default, its tables as they are."""

    presents: ClassVar[type[Result]] = Result
    of_methods: ClassVar[tuple[str, ...]] = ()
    """The tags of the methods whose results it presents, if not those of all."""

    def __init__(self, result: R) -> None:
        self.result = result

    def __init_subclass__(cls) -> None:
        _PRESENTERS.update(dict.fromkeys(cls.of_methods or [cls.presents], cls))

    def title(self) -> str:
        """Return the report's heading."""
        return type(self.result).__name__

    def findings(self) -> list[str]:
        """Return what was found, in a few plain sentences."""
        return []

    def cautions(self) -> list[str]:
        """Return how far the findings can be trusted, given the method that was used."""
        return []

    def methods(self) -> list[str]:
        """Return sentences for the methods paragraph, beyond the steps that the run recorded."""
        return []

    def preview(self) -> pd.DataFrame:
        """Return the table whose first rows a notebook shows."""
        return next(iter(self._tables().values()), pd.DataFrame())

    def sections(self) -> list[Section]:
        """Return what the report shows between the findings and the methods."""
        tables = self._tables().items()
        return [Section("Tables", [table(heading(name), frame) for name, frame in tables])]

    def figures(self) -> Figures:
        """Return the figures that apply by name, the default first. Import matplotlib in here."""
        return {}

    def _tables(self) -> dict[str, pd.DataFrame]:
        fields = vars(self.result).items()
        return {name: value for name, value in fields if isinstance(value, pd.DataFrame)}


def presenter(result: Result) -> Presenter[Any]:
    """Return the presenter of the result's method or type, or of the nearest type that has one."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    kinds = (result.run.settings.get("type", ""), *type(result).__mro__)
    known = (_PRESENTERS[kind] for kind in kinds if kind in _PRESENTERS)
    return next((own for own in known if isinstance(result, own.presents)), Presenter)(result)
