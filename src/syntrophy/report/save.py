"""Save a result as a folder of tables, a graph file, a report and figures."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from syntrophy.core.errors import InputError
from syntrophy.core.network import Network
from syntrophy.core.result import Result
from syntrophy.io.writing.destination import check_folder, writing_folder
from syntrophy.io.writing.export_xml import write_graphml
from syntrophy.io.writing.folder import free_path, table_files, write_result
from syntrophy.report.figures import figure_files, figure_formats
from syntrophy.workflow.export import flat_network

REPORT = "report.html"
GRAPH = "network.graphml"


def save(
    result: Result,
    folder: str | PathLike[str],
    *,
    report: bool = True,
    figures: Sequence[str] = (),
) -> Path:
    """Write a result into a folder, whole or not at all. ``load`` reads it back.

    The folder must be new, empty or an earlier result, which is replaced. Files that were added
    to an earlier result are kept.

    Parameters
    ----------
    report
        Whether to write report.html.
    figures
        Also write every figure in these formats: svg, pdf or png.
    """
    if not isinstance(result, Result):
        raise InputError(f"Only a result can be saved, not a {type(result).__name__}.")
    folder, figures = Path(folder).expanduser(), figure_formats(figures)
    check_destination(folder, type(result))
    with writing_folder(folder) as draft:
        if isinstance(result, Network):
            write_graphml(flat_network(result), draft / GRAPH)
        if report:
            from syntrophy.report.page import render

            (draft / REPORT).write_text(render(result), encoding="utf-8", newline="\n")
        for name, content in figure_files(result, figures).items():
            free_path(draft, name).write_bytes(content)
        write_result(result, draft)
    return folder


def check_destination(folder: Path, kind: type[Result], figures: Sequence[str] = ()) -> None:
    """Raise the InputError that saving a result of this type would, before it is computed."""
    # The result decides the figures' names.
    drawings = [f"*.{suffix}" for suffix in figure_formats(figures)]
    check_folder(folder, [REPORT, GRAPH, *table_files(kind), *drawings])
