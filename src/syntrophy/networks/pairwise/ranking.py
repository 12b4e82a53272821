"""Rules that choose or weigh edges by how they compare with the other pairs."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.graphs.overlap import (
    POWERS,
    Similarity,
    degrees_by_power,
    scale_free_fit,
    similarities,
)
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.measures.base import Measure, above_diagonal
from syntrophy.networks.pairwise.selection import Selection, can_be_edge

_SCALE_FREE_FIT = 0.8
_USUAL_STEEPNESS = 10


def sigmoid_weights(corr: Matrix, kind: Similarity, power: float | None, midpoint: float) -> Matrix:
    """Return 1 / (1 + exp(-power (similarity - midpoint))); a correlation of zero has no weight."""
    weights = similarities(corr, kind) - midpoint
    weights *= power or _USUAL_STEEPNESS
    special.expit(weights, out=weights)
    weights[corr == 0] = 0
    return weights


def _remoteness(matrix: Matrix, measure: Measure, data: Data) -> Matrix:
    """Return values that put the closest pairs first, and are infinite where no edge can be."""
    remote = matrix if measure.kind == "dissimilarity" else -np.abs(matrix)
    remote = np.where(can_be_edge(matrix, measure), remote, np.inf)
    np.fill_diagonal(remote, np.inf)
    if not data.chooses_all:
        remote[~data.chosen_matrix] = np.inf
    return remote


class Top(Selection):
    """Keep the strongest pairs.

    Parameters
    ----------
    edges, density
        How many to keep, as a number or as a share of the chosen pairs. By default as many as
        there are nodes. Pairs that tie with the last are kept too.
    """

    edges: PositiveInt | None = None
    density: float | None = Field(default=None, gt=0, le=1)

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.edges and self.density:
            raise ValueError("give edges or density, not both")
        return self

    @override
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        remote = _remoteness(matrix, measure, data)
        pairs = remote[above_diagonal(len(matrix)) & (data.chooses_all or data.chosen_matrix)]
        count = round(self.density * len(pairs)) if self.density else self.edges or len(matrix)
        count = min(count, int(np.isfinite(pairs).sum()))
        last = np.partition(pairs, count - 1)[count - 1] if count else -np.inf
        graph = Graph.from_matrix(matrix, remote <= last, measure.kind)
        return NetworkEstimate(graph, association=matrix)


class Nearest(Selection):
    """Link each node to its nearest neighbours.

    Parameters
    ----------
    neighbours
        How many. Those that tie with the last are kept too.
    mutual
        Keep an edge only if each end is among the other's neighbours.
    """

    neighbours: PositiveInt = 3
    mutual: bool = False

    @override
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        remote, last = _remoteness(matrix, measure, data), min(self.neighbours, len(matrix)) - 1
        near = (remote <= np.partition(remote, last, axis=1)[:, [last]]) & np.isfinite(remote)
        linked = near & near.T if self.mutual else near | near.T
        return NetworkEstimate(Graph.from_matrix(matrix, linked, measure.kind), association=matrix)


class SoftThreshold(Selection):
    """Weigh every pair by a power of its similarity.

    An edge's estimate is the dissimilarity 1 - weight, so that an analysis uses these very
    weights. The columns ``weight`` and ``association`` hold the rest.

    Parameters
    ----------
    power
        By default the smallest that makes the degrees look scale-free.
    similarity
        (1 + r) / 2 if "signed", |r| if "unsigned", and r from 0 up if "positive".
    midpoint
        Use a sigmoid in place of the power, with a weight of 1/2 at this similarity. ``power`` is
        then its steepness, by default 10.
    """

    citation = "Zhang and Horvath (2005), Stat Appl Genet Mol Biol 4:17."

    power: PositiveFloat | None = None
    similarity: Similarity = "signed"
    midpoint: float | None = Field(default=None, ge=0, le=1)

    @override
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        if measure.kind == "dissimilarity" or np.abs(matrix).max() > 1 + 1e-9:
            raise InputError(
                "A soft threshold needs associations between -1 and 1. Set select=nearest or "
                "select=top."
            )
        power, details = self.power, {}
        if self.midpoint is None:
            similar = similarities(matrix, self.similarity)
        else:
            similar, power = sigmoid_weights(matrix, self.similarity, power, self.midpoint), 1
        np.fill_diagonal(similar, 0)
        if power is None:
            powers, fits = _scale_free_fits(matrix, self.similarity)
            power = powers[fits.argmax()]
            if fits.max() <= _SCALE_FREE_FIT:
                note(
                    f"No power up to {POWERS[-1]} makes the network look scale-free; {power:g} "
                    f"comes nearest (R² {fits.max():.2f}). Set select.power to choose another."
                )
            details["powers"] = {"power": powers, "fit": fits, "chosen": powers == power}
        weights = np.minimum(similar**power, 1)
        graph = Graph.from_matrix(1 - weights, weights != 0, "dissimilarity")
        columns = {"weight": weights.take(graph.keys), "association": matrix.take(graph.keys)}
        return NetworkEstimate(graph, columns, association=matrix, details=details)


def _scale_free_fits(matrix: Matrix, similarity: Similarity) -> tuple[Vector, Vector]:
    """Return the powers up to the first that fits, and the R² of log frequency on log degree."""
    fits = np.abs([scale_free_fit(degrees) for degrees in degrees_by_power(matrix, similarity)])
    stop = np.append(fits > _SCALE_FREE_FIT, True).argmax() + 1
    return np.array(POWERS[:stop], np.float64), fits[:stop]
