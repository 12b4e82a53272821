"""The command ``convert``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from syntrophy.cli.inputs import input_files, read_study
from syntrophy.cli.options import NO_INPUTS, OUTPUT, Inputs, OutputFile, Tables
from syntrophy.cli.steps import keep_inputs
from syntrophy.cli.terminal import say, section
from syntrophy.core.errors import InputError, counted, listing

SideFile = Annotated[Path | None, Parameter(metavar="FILE", group=OUTPUT)]


def convert(
    table: Tables,
    /,
    *,
    inputs: Inputs = NO_INPUTS,
    output: OutputFile,
    metadata_output: SideFile = None,
    taxonomy_output: SideFile = None,
) -> None:
    """Write a table as it was understood, with features in rows.

    Parameters
    ----------
    output
        Ends in .tsv or .csv.
    metadata_output
        Also write the sample sheet, with its ids as they are in the table.
    taxonomy_output
        Also write the taxonomy, one column for each rank.
    """
    from syntrophy.io.writing.destination import writing_file
    from syntrophy.io.writing.export_study import write_metadata, write_taxonomy, write_values

    wanted = {
        write_values: output,
        write_metadata: metadata_output,
        write_taxonomy: taxonomy_output,
    }
    paths = {write: path.expanduser() for write, path in wanted.items() if path is not None}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("Give each output a file of its own.")
    for path in paths.values():
        if path.suffix.lower() not in (".tsv", ".csv", ".txt"):
            raise InputError(f"Cannot write {path}: give a name that ends in .tsv or .csv.")
        keep_inputs(path, input_files([table], inputs))
    study = read_study([table], inputs)
    if len(study.tables) > 1:
        raise InputError(
            f"{table} holds several tables: {listing(study.tables)}. Only one can be converted."
        )
    ((name, values),) = study.tables.items()
    with ExitStack() as all_or_none:
        for write, path in paths.items():
            write(study, name, all_or_none.enter_context(writing_file(path)))
    section("Notes", study.notes)
    n_samples, n_features = values.shape
    say(f"{counted(n_features, 'feature')} in {counted(n_samples, 'sample')}, as {values.scale}.")
    for path in paths.values():
        say(f"Wrote {path}")
