"""Several groups as one problem, so that every tuning rule applies to them unchanged.

The groups' samples are pooled, and their networks lie side by side in one graph, in which feature
j of group k is node k * p + j.
"""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.graphical.glasso import gaussian_loss
from syntrophy._solvers.graphical.refit import refitted
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.networks.graphical.path import PenaltyPath


def pooled(parts: Sequence[Data]) -> Data:
    """Return the groups' samples together. Each is a stratum, so resampling keeps them all."""
    first, groups = parts[0], np.repeat(np.arange(len(parts)), [p.n_samples for p in parts])
    joined: dict[str, Any] = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts])
        for field in fields(Data)
        if all(isinstance(getattr(part, field.name), np.ndarray) for part in parts)
    }
    subjects = None
    if any(part.subjects is not None for part in parts):
        own = [np.arange(p.n_samples) if p.subjects is None else p.subjects for p in parts]
        subjects = _within(groups, np.concatenate(own))
    strata = _within(groups, joined.get("strata", groups))
    formulas = {
        text: terms._replace(values=np.vstack([part.formulas[text].values for part in parts]))
        for text, terms in first.formulas.items()
    }
    design: dict[str, Any] = {
        "groups": groups,
        "subjects": subjects,
        "strata": strata,
        "formulas": formulas,
    }
    return replace(first, metadata={}, **(joined | design))


def _within(groups: Indices, codes: Indices) -> Indices:
    return np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]


def by_group(stacked: NetworkEstimate, n_groups: int) -> list[NetworkEstimate]:
    """Split the side-by-side graph. The groups share the details of their tuning."""
    graph, p = stacked.graph, stacked.graph.n_nodes // n_groups
    estimates = []
    for group in range(n_groups):
        own = graph.source // p == group
        part = Graph(p, graph.source[own] % p, graph.target[own] % p, graph.estimate[own])
        columns = {name: column[own] for name, column in stacked.edge_columns.items()}
        estimates.append(NetworkEstimate(part, columns, details=stacked.details))
    return estimates


class StackedPath(PenaltyPath):
    """A path whose ``matrix`` holds one correlation matrix per group.

    ``sizes`` weighs the groups' likelihoods, and has mean 1. ``found`` says which features each
    group has: one that it lacks must not borrow edges from the others.
    """

    def __init__(self, corr: Matrix, weights: Matrix | None, sizes: Vector, found: Mask) -> None:
        super().__init__(corr, weights)
        self.sizes, self._found = sizes, found
        self.pair_weights = np.ones(corr.shape[1:]) if weights is None else weights
        self._precision: Matrix
        self._coefficients: tuple[Indices, Indices, Indices]
        self._linked: tuple[Indices, Indices]

    def graph_of(self, precision: Matrix) -> Graph:
        """Take this as the last solution, and return its partial correlations."""
        n_groups, p, _ = precision.shape
        source, target = np.divmod(np.flatnonzero(precision.any(axis=0)), p)
        source, target = source[source < target], target[source < target]
        values = precision[:, source, target] * self._found[:, source] * self._found[:, target]
        group, pair = np.nonzero(values)
        # Groups with the very same value share one coefficient, listed under the first of them.
        sharing = (values[:, pair] == values[group, pair]).T @ (1 << np.arange(n_groups))
        first = sharing & -sharing == 1 << group
        self._coefficients = source[pair[first]], target[pair[first]], sharing[first]
        self._precision = precision
        self._linked = source[values.any(axis=0)], target[values.any(axis=0)]
        i, j = source[pair], target[pair]
        partial = -precision[group, i, j] / np.sqrt(precision[group, i, i] * precision[group, j, j])
        return Graph(n_groups * p, group * p + i, group * p + j, partial)

    @override
    def loss(self, matrix: Matrix) -> float:
        losses = [gaussian_loss(self._precision[k], matrix[k]) for k in range(len(matrix))]
        return float(self.sizes @ losses) / len(losses)

    @override
    def bic_cost(self, graph: Graph, n: float) -> float:
        member = self._coefficients[2][:, None] >> np.arange(len(self.sizes)) & 1
        return float(np.log(np.maximum(n * (member @ self.sizes) / len(self.sizes), 1)).sum())

    @override
    def linked(self, graph: Graph) -> tuple[Indices, Indices]:
        return self._linked

    @override
    def refitted(self, graph: Graph) -> tuple[float, Graph]:
        source, target, sharing = self._coefficients
        loss, partial = refitted(self.matrix, self.sizes, source, target, sharing)
        group, edge = np.nonzero(sharing >> np.arange(len(self.matrix))[:, None] & 1)
        offset = group * self.matrix.shape[1]
        ends = offset + source[edge], offset + target[edge]
        return loss, Graph(graph.n_nodes, *ends, partial[edge])

    @override
    def n_allowed_pairs(self) -> int:
        forbidden = int(np.triu(np.isinf(self.pair_weights), 1).sum())
        return len(self.matrix) * (math.comb(len(self.pair_weights), 2) - forbidden)
