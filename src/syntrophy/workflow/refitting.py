"""What the verbs that fit a method many times over must settle before they start."""

from dataclasses import replace

import numpy as np

from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes
from syntrophy.core.study import Study
from syntrophy.io.limits import check_memory, machine_memory
from syntrophy.networks import NetworkMethod

# The peak of a fit by `direct`, in matrices of nodes by nodes; for methods that do not say.
_MATRICES_PER_FIT = 14


def within_memory(
    study: Study, method: NetworkMethod, context: Context, *, shared: float, per_worker: float
) -> Context:
    """Return the context with no more workers than fit in memory, or refuse if not even one does.

    ``shared`` and ``per_worker`` count the matrices of nodes by nodes that are held beside a fit.
    """
    with collecting_notes():  # the preparation tells of the features
        n_features = sum(len(method.filter.columns(table)) for table in study.tables.values())

    def needed(features: int, workers: int = 1) -> float:
        matrix = 8 * (features if method.links == "features" else len(study.samples)) ** 2
        fit = getattr(method, "bytes_needed", lambda _: _MATRICES_PER_FIT * matrix)(features)
        return float(shared * matrix + workers * (fit + per_worker * matrix))

    check_memory(study, n_features, needed)
    memory = machine_memory()
    fitting = sum(needed(n_features, k) <= memory for k in range(1, context.workers + 1))
    return replace(context, workers=max(fitting, 1))


def contents(data: Data) -> list[object]:
    """Return all that a fit can read from the data, as a key to saved progress."""
    arrays = [value for value in vars(data).values() if isinstance(value, np.ndarray)]
    columns = [column.astype(str) for column in data.metadata.values()]
    return [*arrays, *columns, *(terms.values for terms in data.formulas.values())]
