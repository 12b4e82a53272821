"""The command ``inspect``."""

from typing import Annotated

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.inputs import read_study
from syntrophy.cli.options import NO_INPUTS, Inputs, Tables
from syntrophy.cli.terminal import say


def inspect(
    *tables: Tables,
    inputs: Inputs = NO_INPUTS,
    share: Annotated[float, Parameter(metavar="X")] = 0.8,
) -> None:
    """Say what was read and how, its depth and sparsity, and what can be tested.

    Parameters
    ----------
    share
        Report the number of samples at which this share of the pairs would be fully testable.
    """
    say(str(sy.inspect(read_study(tables, inputs), share=share)))
