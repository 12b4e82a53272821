"""The options that commands share. Nothing heavy is imported here, so help is quick."""

import json
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from syntrophy.core.errors import InputError
from syntrophy.io.options import ReadOptions

INPUT, METHOD = Group("Input", sort_key=1), Group("Method", sort_key=2)
OUTPUT = Group("Output", sort_key=4)
READING = Group(
    "Reading", help="Only where the guess is wrong. NAME=VALUE addresses one table.", sort_key=5
)

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Tables = Annotated[str, Parameter(name="TABLE", group=INPUT, help="A path, or NAME=PATH.")]
Column = Annotated[str | None, Parameter(metavar="COLUMN")]
Words = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]
Assignments = Annotated[tuple[str, ...], Parameter(metavar="KEY=VALUE", show_default=False)]
Groups = Annotated[
    Words,
    Parameter(
        metavar="NAME...", group=INPUT, help="The values of the --by column to use, in this order."
    ),
]
Analysis = Annotated[
    Assignments,
    Parameter(group=METHOD, help="Change a setting of the centralities, hubs or modules."),
]
Adjust = Annotated[
    str | None,
    Parameter(metavar="FORMULA", group=METHOD, help='Covariates to remove, as in "age + sex".'),
]
Methods = Annotated[
    Words,
    Parameter(metavar="NAME...", group=METHOD, show_default=" ".join, help="The methods to try."),
]
Scheduler = Annotated[
    str | None,
    Parameter(metavar="ADDRESS", group=METHOD, help="Run the replicates on this Dask cluster."),
]
Memory = Annotated[
    str | None,
    Parameter(metavar="SIZE", group=METHOD, help="The most memory to use, such as 8GB."),
]
OutputFile = Annotated[Path, Parameter(alias="-o", metavar="FILE", group=OUTPUT)]
OutputFolder = Annotated[Path, Parameter(alias="-o", metavar="FOLDER", group=OUTPUT)]

if TYPE_CHECKING:

    class Reading:
        """Each field of ``ReadOptions``, as the words that were typed for it."""

else:
    _PerTable = Annotated[
        tuple[str, ...], Parameter(metavar="VALUE", group=READING, show_default=False)
    ]
    Reading = make_dataclass(
        "Reading",
        [(option.name, _PerTable, field(default=())) for option in fields(ReadOptions)],
        namespace={"__doc__": ReadOptions.__doc__},
        frozen=True,
        kw_only=True,
    )


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Inputs(Reading):
    """What is known of the tables.

    Parameters
    ----------
    metadata
        The sample sheet.
    taxonomy
        The taxonomy of the features; NAME=FILE for that of one table.
    subject
        The column that says which samples come from one individual or matched set. One named
        like "subject" or "patient_id" is found unasked; "none" takes all samples as independent.
    block
        The column of strata, such as sites, across which labels are never permuted.
    time
        The column that says when each sample was taken.
    """

    metadata: Annotated[str | None, Parameter(metavar="FILE")] = None
    taxonomy: Annotated[Assignments, Parameter(metavar="FILE")] = ()
    subject: Column = None
    block: Column = None
    time: Column = None


@Parameter(name="*", group=METHOD)
@dataclass(frozen=True, kw_only=True)
class Computing:
    """Randomness and cores.

    Parameters
    ----------
    seed
        Without one, a fixed seed is used.
    workers
        Cores to use; all by default. The result does not depend on it.
    """

    seed: Annotated[int | None, Parameter(metavar="N")] = None
    workers: Annotated[int | None, Parameter(metavar="N")] = None


@Parameter(name="*", group=METHOD)
@dataclass(frozen=True, kw_only=True)
class Model(Computing):
    """The method that makes a network.

    Parameters
    ----------
    method
        One of those that "syntrophy methods" lists.
    set
        Change a setting of the method; "syntrophy methods NAME" lists them.
    """

    method: Annotated[str, Parameter(metavar="NAME")] = "direct"
    set: Assignments = ()
    adjust: Adjust = None
    memory: Memory = None

    def keywords(self) -> dict[str, Any]:
        """Return the arguments of a verb."""
        return {
            "method": method_of(self.method),
            "settings": assigned(self.set, "--set"),
            "adjust": self.adjust,
            "seed": self.seed,
            "workers": self.workers,
            "memory": self.memory,
        }


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where a result goes.

    Parameters
    ----------
    output
        A new or empty folder, or an earlier result to replace.
    figures
        Also write the figures in these formats: svg, pdf, png.
    report
        Write report.html.
    """

    output: OutputFolder
    figures: Annotated[Words, Parameter(metavar="FORMAT...")] = ()
    report: bool = True

    @property
    def folder(self) -> Path:
        """The output folder."""
        return self.output.expanduser()


NO_INPUTS, DEFAULT_MODEL, DEFAULT_COMPUTING = Inputs(), Model(), Computing()


def assigned(assignments: Iterable[str], option: str) -> dict[str, Any]:
    """Return the settings that were typed as KEY=VALUE."""
    settings = {}
    for text in assignments:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} takes KEY=VALUE, not {text!r}.")
        settings[key.strip()] = literal(value.strip())
    return settings


def literal(text: str) -> Any:
    """Read a value as TOML, else as JSON (which adds null), else take it as text."""
    with suppress(ValueError, TypeError):  # a TypeError is a date, which no setting takes
        return json.loads(json.dumps(tomllib.loads(f"value = {text}")["value"]))
    with suppress(ValueError):
        return json.loads(text)
    return text


def method_of(text: str) -> Any:
    """Return a preset's name, or the settings of a method that was spelt out as a table."""
    return literal(text) if text.startswith("{") else text
