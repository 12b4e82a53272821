"""The command ``plot``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import Assignments, OutputFile, assigned
from syntrophy.cli.steps import keep_inputs
from syntrophy.cli.terminal import announcing_compilation, say
from syntrophy.core.errors import unknown


def plot(
    result: Path,
    kind: str | None = None,
    /,
    *,
    output: OutputFile,
    set: Assignments = (),
    metadata: Annotated[Path | None, Parameter(metavar="FILE")] = None,
) -> None:
    """Draw one figure of a saved result.

    Parameters
    ----------
    result
        The folder of a result.
    kind
        Such as network, differences, heatmap or centrality; by default the main figure.
    output
        Ends in .svg, .pdf or .png.
    set
        An option of the figure, such as color=module, top=40 or around=Blautia.
    metadata
        The sample sheet, to colour or shape samples by its columns.
    """
    from syntrophy.io.writing.destination import writing_file
    from syntrophy.io.writing.manifest import saved_files
    from syntrophy.report.figures import FORMATS

    output, options = output.expanduser(), assigned(set, "--set")
    if (suffix := output.suffix.lower().lstrip(".")) not in FORMATS:
        raise unknown("figure format", suffix, FORMATS)
    loaded = sy.load(result)
    keep_inputs(output, saved_files(result))
    if metadata is not None:
        options["metadata"] = metadata
    with announcing_compilation(), writing_file(output) as draft:
        draft.write_bytes(sy.plot(loaded, kind, **options).as_bytes(suffix))
    say(f"Wrote {output}")
