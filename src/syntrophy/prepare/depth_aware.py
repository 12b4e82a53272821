"""Censored scores, with what a correction for closure needs to know of each feature."""

from typing_extensions import override

from syntrophy._arrays import Indices
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.scores import CensoredScores, censored_scores
from syntrophy.prepare.transforms import Transformed


class DepthAware(CensoredScores):
    """Take normal scores that allow for each sample's depth, and correct for closure."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        return censored_scores(table, columns, context)
