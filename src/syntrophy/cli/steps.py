"""The steps that commands share: check the destination, compute, save, sum up."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from syntrophy.cli.inputs import input_files, read_study
from syntrophy.cli.options import Inputs, Output, assigned
from syntrophy.cli.terminal import announcing_compilation, say, section
from syntrophy.core.errors import InputError

if TYPE_CHECKING:
    from syntrophy.core.result import Result


def analysis_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """Return the keywords of ``analyze``, checked now rather than after a long fit."""
    from syntrophy.topology import Topology

    settings = assigned(assignments, "--analysis")
    Topology(**{key: value for key, value in settings.items() if key != "seed"})
    if not isinstance(seed := settings.get("seed", 0), int) or seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed!r}.")
    return settings


def run_on_study(
    verb: Callable[[Any], "Result"],
    kind: type["Result"],
    tables: Sequence[str],
    inputs: Inputs,
    output: Output,
    also_record: Mapping[str, Any] | None = None,
    *,
    needs_table: bool = True,
) -> None:
    """Apply a verb to the study, and deliver its result with all that a repeat needs."""

    def compute() -> "Result":
        result = verb(read_study(tables, inputs) if tables or needs_table else None)
        extra = also_record or {}
        options = {**result.run.options, **{key: value for key, value in extra.items() if value}}
        return replace(result, run=replace(result.run, options=options))

    deliver(compute, kind, input_files(tables, inputs), output)


def deliver(
    compute: Callable[[], "Result"], kind: type["Result"], reads: Iterable[Path], output: Output
) -> None:
    """Check the destination, and only then compute, save and sum up."""
    from syntrophy.report.results import presenter
    from syntrophy.report.save import REPORT, check_destination, save
    from syntrophy.report.summary import findings

    folder = output.folder
    check_destination(folder, kind, output.figures)
    keep_inputs(folder, reads)
    with announcing_compilation():
        result = compute()
        save(result, folder, report=output.report, figures=output.figures)
    section("Notes", result.notes)
    section("Findings", sentences := findings(result))
    if not sentences:
        table = presenter(result).preview()
        say(table.to_string(index=False, max_rows=30, float_format="{:.2f}".format) + "\n")
    say(f"Tables: {folder}")
    if output.report:
        say(f"Report: {folder / REPORT}")


def keep_inputs(destination: Path, reads: Iterable[Path]) -> None:
    """Refuse to write a file, or to replace a result, if that would remove an input."""
    from syntrophy.io.writing.manifest import saved_files

    replaced = [destination, *saved_files(destination)]
    for path in reads:
        if path.is_file() and any(old.is_file() and old.samefile(path) for old in replaced):
            raise InputError(f"Writing {destination} would replace {path}. Write somewhere else.")


@contextmanager
def resumable(folder: Path) -> Iterator[Path]:
    """Provide a place for progress beside the output folder, and clear it after a success."""
    from syntrophy.io.writing.destination import HIDDEN

    folder = folder.resolve()
    checkpoint = folder.parent / f"{folder.name}.checkpoint"
    if folder.is_dir() and not os.access(folder.parent, os.W_OK):  # as a container's mount is
        checkpoint = folder / f"{HIDDEN}checkpoint"
    try:
        yield checkpoint
    except KeyboardInterrupt:
        if checkpoint.is_dir():
            say(f"The same command will resume from {checkpoint}.", to=sys.stderr)
        raise
    with suppress(OSError):  # what is left is from stopped runs with other settings
        for path in checkpoint.glob("[0-9a-f]" * 32 + "-*"):
            path.unlink()
        checkpoint.rmdir()
