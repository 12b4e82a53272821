"""The command ``sensitivity``."""

from dataclasses import asdict
from typing import Annotated, Any

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import (
    DEFAULT_COMPUTING,
    METHOD,
    NO_INPUTS,
    Adjust,
    Analysis,
    Assignments,
    Computing,
    Inputs,
    Memory,
    Methods,
    Output,
    Tables,
    assigned,
    method_of,
)
from syntrophy.cli.steps import analysis_settings, run_on_study


def sensitivity(
    *tables: Tables,
    inputs: Inputs = NO_INPUTS,
    methods: Methods = ("direct", "spiec-easi-mb", "spring"),
    grid: Annotated[Assignments, Parameter(metavar="KEY=VALUES", group=METHOD)] = (),
    min_support: Annotated[float | None, Parameter(metavar="X", group=METHOD)] = None,
    adjust: Adjust = None,
    analysis: Analysis = (),
    computing: Computing = DEFAULT_COMPUTING,
    memory: Memory = None,
    output: Output,
) -> None:
    """Fit several methods and settings, and keep the edges on which they agree.

    Parameters
    ----------
    grid
        The values to try for a setting, as "filter.min_prevalence=[0.1,0.3]".
    min_support
        The share of the methods that an edge needs; by default, more than half.
    """
    varied = {"methods": list(map(method_of, methods)), "grid": assigned(grid, "--grid")}
    keywords: dict[str, Any] = varied | asdict(computing)
    keywords |= {"min_support": min_support, "adjust": adjust, "memory": memory}
    keywords["analysis"] = analysis_settings(analysis)
    run_on_study(
        lambda study: sy.sensitivity(study, **keywords), sy.Network, tables, inputs, output, varied
    )
