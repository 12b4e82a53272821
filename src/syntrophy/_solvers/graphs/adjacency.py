"""Adjacency lists, and the connected components that they form."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask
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
        return cls(*_fill(n_nodes, source, target, directed))

    def components(self) -> Indices:
        """Return each node's component, numbered in the order of their first nodes."""
        return _flood(self.start, self.neighbor)


@kernel
def _fill(
    n_nodes: int, source: Indices, target: Indices, directed: bool
) -> tuple[Indices, Indices, Indices]:
    n_arcs = len(source) * (2 - directed)
    start = np.zeros(n_nodes + 1, np.int64)
    neighbor, edge = np.zeros(n_arcs, np.int64), np.zeros(n_arcs, np.int64)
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
    return start, neighbor, edge


@kernel
def _flood(start: Indices, neighbor: Indices) -> Indices:
    component, stack = np.zeros(len(start) - 1, np.int64), np.zeros(len(start), np.int64)
    n_components = 0
    for first in range(len(component)):
        if not component[first]:
            n_components += 1
            component[first], stack[0], height = n_components, first, 1
            while height:
                height -= 1
                v = stack[height]
                for arc in range(start[v], start[v + 1]):
                    u = neighbor[arc]
                    if not component[u]:
                        component[u], stack[height] = n_components, u
                        height += 1
    for v in range(len(component)):
        component[v] -= 1
    return component


@kernel
def numbered_by_size(part: Indices, nodes: Mask) -> Indices:
    """Renumber the parts of these nodes from 1, largest first. Lone nodes and all others get 0."""
    n_nodes = len(part)
    size, ahead = np.zeros(n_nodes, np.int64), np.zeros(n_nodes + 1, np.int64)
    number, renumbered = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    for v in range(n_nodes):
        size[part[v]] += nodes[v]
    for label in range(n_nodes):
        ahead[size[label] - 1] += size[label] > 0
    for members in range(n_nodes - 1, -1, -1):
        ahead[members] += ahead[members + 1]  # the number of larger parts
    for label in range(n_nodes):
        if size[label] > 1:
            ahead[size[label]] += 1
            number[label] = ahead[size[label]]
    for v in range(n_nodes):
        renumbered[v] = number[part[v]] * nodes[v]
    return renumbered
