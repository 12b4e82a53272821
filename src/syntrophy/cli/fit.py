"""The command ``fit``."""

from typing import Annotated

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import (
    DEFAULT_MODEL,
    INPUT,
    NO_INPUTS,
    Analysis,
    Column,
    Groups,
    Inputs,
    Model,
    Output,
    Tables,
)
from syntrophy.cli.steps import analysis_settings, run_on_study


def fit(
    *tables: Tables,
    by: Annotated[Column, Parameter(group=INPUT)] = None,
    groups: Groups = (),
    inputs: Inputs = NO_INPUTS,
    model: Model = DEFAULT_MODEL,
    analysis: Analysis = (),
    output: Output,
) -> None:
    """Construct a network, and find its hubs and modules.

    Parameters
    ----------
    by
        Fit one network for each value of this column. Only "compare" tests their differences.
    """
    keywords, topology = model.keywords(), analysis_settings(analysis)

    def verb(study: "sy.Study") -> "sy.Network":
        return sy.analyze(sy.fit(study, by=by, groups=groups or None, **keywords), **topology)

    run_on_study(verb, sy.Network, tables, inputs, output)
