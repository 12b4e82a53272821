"""Censored scores, with what a correction for closure needs to know of each feature."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.scaling import row_quantiles
from syntrophy.prepare.scores import CensoredScores
from syntrophy.prepare.transforms import Transformed
from syntrophy.prepare.zeros import detected


class DepthAware(CensoredScores):
    """Take normal scores that allow for each sample's depth, and correct for closure."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        scores = super().apply(table, columns, context)
        if scores.size_factor is None:
            return scores
        reads = table.dense(columns)
        if table.scale != "counts":
            reads = reads / row_quantiles(detected(table), 0)[:, None]
        seen = 1.0 * (reads > 0)
        logs = np.log(reads + (1 - seen)) - scores.size_factor[:, None]
        # How far a feature's scores move when a sample's size factor is wrong by one log unit.
        # The added 1 and 2 steady the slope of a feature that is seen only a few times.
        score_spread, log_spread = (
            np.einsum("ij,ij->j", part, part) - part.sum(axis=0) ** 2 / seen.sum(axis=0)
            for part in (scores.values * seen, logs * seen)
        )
        slope = np.sqrt((score_spread + 1) / (log_spread + 2))
        return scores._replace(sensitivity=slope * np.minimum(scores.values.var(axis=0), 1))
