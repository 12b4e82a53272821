"""Adjacency lists, and the connected components that they form."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices
from syntrophy._solvers.kernel import kernel


class Adjacency(NamedTuple):
    """Node v's arcs are ``start[v]`` up to ``start[v + 1]``; each has a neighbour and an edge."""

    start: Indices
    neighbor: Indices
    edge: Indices

    @classmethod
    def of(
        cls, n_nodes: int, source: Indices, target: Indices, *, directed: bool = False
    ) -> "Adjacency":
        """List each node's arcs in the order of the edges, so sorted edges give sorted lists."""
        n_arcs = len(source) * (1 if directed else 2)
        lists = cls(np.zeros(n_nodes + 1, np.int64), *np.empty((2, n_arcs), np.int64))
        _fill(source, target, directed, *lists)
        return lists

    def components(self) -> Indices:
        """Return each node's component, numbered in the order of their first nodes."""
        component = np.full(len(self.start) - 1, -1, np.int64)
        _flood(self.start, self.neighbor, component, np.empty_like(component))
        return component


@kernel
def _fill(
    source: Indices,
    target: Indices,
    directed: bool,
    start: Indices,
    neighbor: Indices,
    edge: Indices,
) -> None:
    for e in range(len(source)):
        start[source[e]] += 1
        start[target[e]] += not directed
    for v in range(1, len(start)):
        start[v] += start[v - 1]
    for e in range(len(source) - 1, -1, -1):
        v, u = source[e], target[e]
        start[v] -= 1
        neighbor[start[v]], edge[start[v]] = u, e
        if not directed:
            start[u] -= 1
            neighbor[start[u]], edge[start[u]] = v, e


@kernel
def _flood(start: Indices, neighbor: Indices, component: Indices, stack: Indices) -> None:
    n_components = 0
    for first in range(len(component)):
        if component[first] >= 0:
            continue
        component[first], stack[0], height = n_components, first, 1
        while height:
            height -= 1
            v = stack[height]
            for arc in range(start[v], start[v + 1]):
                u = neighbor[arc]
                if component[u] < 0:
                    component[u], stack[height] = n_components, u
                    height += 1
        n_components += 1
