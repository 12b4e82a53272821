"""The command ``bootstrap``."""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import (
    DEFAULT_MODEL,
    INPUT,
    METHOD,
    NO_INPUTS,
    Analysis,
    Column,
    Groups,
    Inputs,
    Model,
    Output,
    Scheduler,
    Tables,
)
from syntrophy.cli.steps import analysis_settings, resumable, run_on_study


def bootstrap(
    *tables: Tables,
    inputs: Inputs = NO_INPUTS,
    by: Annotated[Column, Parameter(group=INPUT)] = None,
    groups: Groups = (),
    model: Model = DEFAULT_MODEL,
    analysis: Analysis = (),
    replicates: Annotated[int, Parameter(metavar="N", group=METHOD)] = 200,
    level: Annotated[float, Parameter(metavar="X", group=METHOD)] = 0.95,
    correct_selection: Annotated[bool, Parameter(group=METHOD)] = True,
    scheduler: Scheduler = None,
    output: Output,
) -> None:
    """Construct a network, and measure how stable its edges and hubs are.

    If a run is stopped, the same command resumes it.

    Parameters
    ----------
    by
        Fit one network for each value of this metadata column.
    replicates
        The number of times to refit on half of the samples.
    level
        The coverage that the intervals aim for.
    correct_selection
        Widen the intervals, since pairs become edges partly because chance inflated them.
    """
    keywords = model.keywords()
    keywords.update(replicates=replicates, level=level, analysis=analysis_settings(analysis))
    keywords.update(correct_selection=correct_selection, by=by, groups=groups or None)
    with resumable(output.folder) as checkpoint:
        verb = partial(sy.bootstrap, scheduler=scheduler, checkpoint=checkpoint, **keywords)
        run_on_study(verb, sy.Network, tables, inputs, output)
