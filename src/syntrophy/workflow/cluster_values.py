"""The values that clusters were found in, which a result does not keep."""

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy.clusters.base import ClusterMethod
from syntrophy.core.clusters import Clusters
from syntrophy.core.errors import InputError
from syntrophy.core.notes import collecting_notes
from syntrophy.core.study import Study
from syntrophy.factors.base import StandardisedMethod
from syntrophy.prepare.adjust import unit_columns
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.workflow.presets import choose
from syntrophy.workflow.record import context_of


def clustered_values(result: Clusters, study: Study) -> Matrix:
    """Prepare the study as it was for the result, and return each feature's standard scores."""
    preparing = {"type", "likelihoods", *StandardisedMethod.model_fields}
    method = choose({k: v for k, v in result.run.settings.items() if k in preparing}).method
    adjust = result.run.options.get("adjust")
    assert isinstance(method, ClusterMethod)
    with collecting_notes():
        used = usable_samples(study, method, adjust=adjust)
        data = prepare(used, method, context_of(result.run.seed, 1), adjust=adjust)
        if not (
            np.array_equal(data.samples, result.clusters["sample"])
            and np.array_equal(data.features["feature"], result.features["feature"])
        ):
            raise InputError("The clusters were found in another study. Give that one.")
        values = np.hstack(method.tables_of(data).values)
    return unit_columns(values) * np.sqrt(len(values) - 1)
