"""The command ``export``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import Flag, OutputFile
from syntrophy.cli.steps import keep_inputs
from syntrophy.cli.terminal import announcing_compilation, say


def export(
    result: Path,
    /,
    *,
    output: OutputFile,
    group: Annotated[str | None, Parameter(metavar="NAME")] = None,
    matrix: Flag = False,
) -> None:
    """Write a saved result for Cytoscape, Gephi, Excel or R.

    Parameters
    ----------
    result
        The folder of a result.
    output
        Ends in .graphml, .gexf, .cyjs, .xlsx, or .tsv or .csv for an edge list.
    group
        Write only this group's network.
    matrix
        Write a .tsv or .csv file as an adjacency matrix.
    """
    from syntrophy.io.writing.manifest import saved_files

    loaded = sy.load(result)
    keep_inputs(output, saved_files(result))
    with announcing_compilation():
        say(f"Wrote {sy.export(loaded, output, group=group, matrix=matrix)}")
