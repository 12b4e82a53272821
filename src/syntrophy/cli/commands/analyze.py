"""The command ``analyze``."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import Analysis, Column, Flag, Output
from syntrophy.cli.steps import analysis_settings, deliver
from syntrophy.core.errors import InputError


def analyze(
    network: Path,
    /,
    *,
    analysis: Analysis = (),
    threshold: Annotated[float | None, Parameter(metavar="X")] = None,
    kind: Literal["association", "dissimilarity"] | None = None,
    estimate: Column = None,
    directed: Flag = False,
    output: Output,
) -> None:
    """Find the hubs and modules of a saved result, or of your own network or matrix.

    Parameters
    ----------
    network
        The folder of a result, a GraphML file, an edge list or a square matrix.
    threshold
        Keep associations of at least this size, or dissimilarities of at most this.
    kind
        What the values in the file are.
    estimate
        The column or attribute that holds each edge's value.
    directed
        Edges run from source to target, or from row to column.
    """
    path, settings = network.expanduser(), analysis_settings(analysis)
    reading = {
        "threshold": threshold,
        "kind": kind,
        "estimate": estimate,
        "directed": directed or None,
    }
    given: dict[str, Any] = {name: value for name, value in reading.items() if value is not None}

    def compute() -> "sy.Network":
        found = _saved(path, given, settings) if path.is_dir() else sy.read_network(path, **given)
        return sy.analyze(found, **{**found.run.options.get("analysis", {}), **settings})

    deliver(compute, sy.Network, [path], output)


def _saved(folder: Path, reading: dict[str, Any], settings: dict[str, Any]) -> "sy.Network":
    for name in reading:
        raise InputError(f"--{name} is for a network file, such as {folder / 'network.graphml'}.")
    result = sy.load(folder)
    if isinstance(result, sy.Factors | sy.Clusters):
        return result.network()
    if not isinstance(result, sy.Network):
        raise InputError(f"{folder} holds no network, but a result of {result.run.verb}.")
    if settings and result.run.verb in ("compare", "bootstrap", "sensitivity"):
        raise InputError(
            f"The statistics in {folder} rest on its present analysis. Give --analysis to "
            f"{result.run.verb}, or analyse its networks alone: {folder / 'network.graphml'}."
        )
    return result
