"""What the models of one predictor and one response share, and what they make of absent taxa."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes
from syntrophy.measures.absence import Samples, as_presences, with_detection_curve
from syntrophy.measures.testability import detections
from syntrophy.networks.regression.base import Regression
from syntrophy.networks.regression.evidence import q_values, tested_network
from syntrophy.networks.regression.sides import Sides

_FEWEST_SHARED = 10
_MOST_PAIRS_OF_TAXA = 100_000  # each has samples of its own, and so a fit of its own


class OneByOne(Regression):
    """A model of each response on one predictor at a time.

    Parameters
    ----------
    fdr
        The false discovery rate, within each pair of tables.
    samples
        What to make of absent taxa. "all" takes a zero as a low abundance, "present" fits each
        pair in the samples that hold both, and "presence" uses presence and absence alone.
    """

    fdr: float = Field(default=0.05, gt=0, le=1)
    samples: Samples = "all"

    @abstractmethod
    def tests(self, sides: Sides) -> Matrix:
        """Return four matrices: correlations, their normal scores, slopes and their errors."""

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.samples != "present":
            return
        abundances = np.array([block.holds_abundances for block in data.blocks])[data.table_of]
        first, second = (data.table_of[role & abundances] for role in self.roles(data))
        if np.isin(first, second).any() or len(first) * len(second) > _MOST_PAIRS_OF_TAXA:
            raise InputError(
                f"With samples=present, {self.tag!r} links no table of abundances to itself, and "
                f"fits at most {_MOST_PAIRS_OF_TAXA:,} pairs of taxa. Use the method 'spearman'."
            )

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        if self.samples == "presence":
            blocks = tuple(map(_binary, data.blocks))
            data = replace(as_presences(data), blocks=blocks)
        return super().estimate(data, context)

    @override
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        more: dict[str, Any] = {}
        if self.samples == "present":
            (corr, scores, slope, error), more["n"] = self._where_present(sides)
        else:
            corr, scores, slope, error = self.tests(sides)
        q = q_values(sides, scores, self.fdr)
        kept = q <= self.fdr
        return tested_network(
            sides, corr, scores, q, kept, coefficient=slope, std_error=error, **more
        )

    def _where_present(self, sides: Sides) -> tuple[Matrix, Indices]:
        """Return the ``tests`` of the pairs that share enough samples, and how many each does."""
        data = sides.data
        found = detections(data) & ~np.isnan(data.values)
        shared = found[:, sides.predictors].T.astype(np.int64) @ found[:, sides.responses]
        data = replace(with_detection_curve(data), values=np.where(found, data.values, np.nan))
        tests, every = np.zeros((4, *shared.shape)), self.model_copy(update={"fdr": 1.0})
        with collecting_notes():  # they would come once for each predictor
            for j, enough in enumerate((shared >= _FEWEST_SHARED) & sides.allowed):
                if enough.any():
                    part = data.take(np.flatnonzero(found[:, sides.predictors[j]]))
                    own = Sides(part, sides.predictors[[j]], sides.responses[enough])
                    tests[:, j, enough] = every.tests(own)[:, 0]
        return tests, shared


def _binary(block: Block) -> Block:
    if not block.holds_abundances:
        return block
    return Block(block.name, block.columns, "binary", False, False, size_factor=block.size_factor)
