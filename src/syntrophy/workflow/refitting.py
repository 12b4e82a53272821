"""What the verbs that fit a method many times over have in common."""

import numpy as np

from syntrophy._resample.accumulate import Tally
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.notes import note


def contents(data: Data) -> list[object]:
    """Return all that a fit can read from the data, as a key to saved progress."""
    arrays = [value for value in vars(data).values() if isinstance(value, np.ndarray)]
    columns = [column.astype(str) for column in data.metadata.values()]
    return [*arrays, *columns, *(terms.values for terms in data.formulas.values())]


def report_failures(tally: Tally, what: str, outcome: str) -> None:
    """Note the replicates that could not be fitted, and refuse to go on if most could not."""
    if not tally.failed:
        return
    problem = f"The method failed on {tally.failed:,} of {tally.attempted:,} {what}"
    if tally.failed > tally.succeeded:
        raise InputError(
            f"{problem}, first with: {tally.reason} Filter rare features more strictly, or choose "
            "another method."
        )
    note(f"{problem}, so {outcome} rest on the others. The first error was: {tally.reason}")
