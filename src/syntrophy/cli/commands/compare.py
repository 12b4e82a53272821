"""The command ``compare``."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import syntrophy as sy
from syntrophy.cli.options import (
    DEFAULT_MODEL,
    INPUT,
    NO_INPUTS,
    Analysis,
    Groups,
    Inputs,
    Model,
    Output,
    Scheduler,
    Tables,
)
from syntrophy.cli.steps import analysis_settings, resumable, run_on_study


@Parameter(name="*", group=Group("Tests", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Tests:
    """How differences are tested.

    Parameters
    ----------
    permutations
        The most to try for each contrast.
    fdr
        The false discovery rate for differential edges.
    edge_test
        How each pair's difference is judged. Only correlations can take the last two.
    match_depth
        Thin reads until the groups have the same distribution of depths.
    match_abundance
        Keep a mere shift in a feature's abundance from counting as a changed association.
    centre
        Measure each difference from what unequal group sizes alone would give.
    early_stop
        Stop permuting once the outcome is clear.
    """

    permutations: Annotated[int, Parameter(metavar="N")] = 999
    fdr: Annotated[float, Parameter(metavar="X")] = 0.05
    edge_test: Literal["pooled", "permutation", "fisher", "discordant"] = "pooled"
    match_depth: bool = True
    match_abundance: bool = True
    centre: bool = True
    early_stop: bool = True


DEFAULT_TESTS = Tests()


def compare(
    *tables: Tables,
    by: Annotated[str, Parameter(metavar="COLUMN", group=INPUT)],
    groups: Groups = (),
    inputs: Inputs = NO_INPUTS,
    model: Model = DEFAULT_MODEL,
    analysis: Analysis = (),
    tests: Tests = DEFAULT_TESTS,
    scheduler: Scheduler = None,
    output: Output,
) -> None:
    """Construct the network of each group, and test how they differ.

    If a run is stopped, the same command resumes it.

    Parameters
    ----------
    by
        The column of the sample sheet that holds the groups.
    """
    keywords = model.keywords() | asdict(tests)
    keywords.update(by=by, groups=groups or None, analysis=analysis_settings(analysis))
    with resumable(output.folder) as checkpoint:
        verb = partial(sy.compare, scheduler=scheduler, checkpoint=checkpoint, **keywords)
        run_on_study(verb, sy.Comparison, tables, inputs, output)
