"""What the verbs that fit a method many times over have in common."""

import numpy as np

from syntrophy.core.data import Data


def contents(data: Data) -> list[object]:
    """Return all that a fit can read from the data, as a key to saved progress."""
    arrays = [value for value in vars(data).values() if isinstance(value, np.ndarray)]
    columns = [column.astype(str) for column in data.metadata.values()]
    return [*arrays, *columns, *(terms.values for terms in data.formulas.values())]
