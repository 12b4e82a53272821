"""The command ``evaluate``."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.options import (
    DEFAULT_COMPUTING,
    METHOD,
    NO_INPUTS,
    Assignments,
    Computing,
    Inputs,
    Methods,
    Output,
    Tables,
    assigned,
    method_of,
)
from syntrophy.cli.steps import run_on_study

Sizes = Annotated[
    tuple[int, ...],
    Parameter(metavar="N...", group=METHOD, consume_multiple=True, show_default=False),
]


def evaluate(
    *tables: Tables,
    inputs: Inputs = NO_INPUTS,
    methods: Methods = ("direct", "spiec-easi-mb", "spring", "sparcc", "spearman"),
    samples: Sizes = (),
    replicates: Annotated[int, Parameter(metavar="N", group=METHOD)] = 6,
    scenario: Annotated[Assignments, Parameter(group=METHOD)] = (),
    computing: Computing = DEFAULT_COMPUTING,
    output: Output,
) -> None:
    """Measure how well methods find networks planted in data shaped like TABLE.

    Parameters
    ----------
    samples
        The numbers of samples to try; by default the table's own.
    replicates
        Studies with a network, and as many with none, for each number of samples.
    scenario
        Change a setting of the simulation, such as features=50 or graph=hub.
    """
    tried = {"methods": list(map(method_of, methods))}
    keywords: dict[str, Any] = {**tried, **asdict(computing), "replicates": replicates}
    keywords.update(samples=samples or None, scenario=assigned(scenario, "--scenario"))
    verb = partial(sy.evaluate, **keywords)
    run_on_study(verb, sy.Evaluation, tables, inputs, output, tried, needs_table=False)
