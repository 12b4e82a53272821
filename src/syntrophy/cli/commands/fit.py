"""The command ``fit``."""

from typing import TYPE_CHECKING, Annotated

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
    Tables,
)
from syntrophy.cli.steps import analysis_settings, run_on_study
from syntrophy.core.errors import InputError

if TYPE_CHECKING:
    from syntrophy.core.result import Result


def fit(
    *tables: Tables,
    by: Annotated[Column, Parameter(group=INPUT)] = None,
    groups: Groups = (),
    inputs: Inputs = NO_INPUTS,
    model: Model = DEFAULT_MODEL,
    formula: Annotated[str | None, Parameter(metavar="FORMULA", group=METHOD)] = None,
    analysis: Analysis = (),
    output: Output,
) -> None:
    """Construct a network and find its hubs and modules, or fit another method.

    Parameters
    ----------
    by
        Fit one network for each value of this column. Only "compare" tests their differences.
    formula
        For a model, the terms whose effects are wanted, as in "diagnosis + age".
    """
    from syntrophy.workflow.presets import choose

    keywords, topology = model.keywords(), analysis_settings(analysis)
    kind = getattr(sy, choose(keywords["method"]).method.returns.capitalize())
    if topology and kind is not sy.Network:
        raise InputError(f"{model.method!r} gives no network to analyse. Leave out --analysis.")

    def verb(study: "sy.Study") -> "Result":
        result = sy.fit(study, formula=formula, by=by, groups=groups or None, **keywords)
        return (
            sy.analyze(result, workers=model.workers, **topology) if kind is sy.Network else result
        )

    run_on_study(verb, kind, tables, inputs, output)
