"""Networks of pairs judged one at a time."""

from abc import abstractmethod

import numpy as np
from pydantic import NonNegativeFloat
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.settings import Settings
from syntrophy.measures import Measure, Pearson
from syntrophy.networks.base import NetworkMethod
from syntrophy.prepare import Clr


class Selection(Settings):
    """Decides which pairs become edges."""

    @abstractmethod
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        """Choose edges from the measure's matrix of all pairs."""


class Threshold(Selection):
    """Keep the pairs whose association reaches a threshold in size."""

    at: NonNegativeFloat = 0.3

    @override
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        graph = Graph.from_matrix(matrix, np.abs(matrix) >= self.at)
        return NetworkEstimate(graph, association=matrix)


class Marginal(NetworkMethod):
    """Link features that are associated, whether directly or through others.

    Parameters
    ----------
    measure
        The association of each pair.
    select
        Which pairs become edges.
    """

    measure: Measure = Pearson()
    select: Selection = Threshold()

    @override
    def check(self, data: Data) -> None:
        self.measure.check(data)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        return self.select.select(self.measure.matrix(data, context), self.measure, data, context)


preset(
    "clr-pearson",
    Marginal(transform=Clr()),
    "Pearson correlations of centred log-ratios, kept from 0.3 in size.",
)
