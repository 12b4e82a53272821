"""Connected subgraphs that no other beats in every objective.

A subgraph of k nodes scores the sum of each column of node scores over √k (Ideker et al. 2002)
and, if asked, the sum of its edges' weights over k. Each chain anneals under its own mix of the
objectives, and offers the front every subgraph that it sees.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

MOST_ON_FRONT = 2000
_STEPS_PER_NODE = 25


class Front(NamedTuple):
    """A row for each subgraph: its objectives, and its nodes, padded with -1."""

    objectives: Matrix
    nodes: Indices


class Search:
    """One set of chains, to be run on any scores of the same graph, which has no isolated node."""

    def __init__(
        self,
        graph: sparse.csr_array,
        n_objectives: int,
        largest: int,
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.largest = graph.sorted_indices(), largest
        self.lists = self.graph.indptr.astype(np.int64), self.graph.indices.astype(np.int64)
        self.mixes = rng.dirichlet(np.full(n_objectives, 0.7), chains)
        self.ranks = (graph.shape[0] * rng.random(chains) ** 3).astype(np.int64)
        self.luck = rng.random((chains, _STEPS_PER_NODE * largest, 4))
        self.luck[..., 3] = np.log1p(-self.luck[..., 3]) * np.linspace(0.5, 0, self.luck.shape[1])

    def front(self, scores: Matrix) -> Front:
        """Return the front for scores as nodes by columns. Chains favour starts that score well."""
        starts, neighbours = self.lists
        around = scores + np.maximum.reduceat(scores[neighbours], starts[:-1])
        column = self.mixes[:, : scores.shape[1]].argmax(axis=1)
        first = np.argsort(-around, axis=0, kind="stable")[self.ranks, column]
        objectives = np.zeros((MOST_ON_FRONT, self.mixes.shape[1]))
        nodes = np.zeros((MOST_ON_FRONT, self.largest + 1), np.int64)
        arrays = np.ascontiguousarray(scores, np.float64), first, self.mixes, self.luck
        count = _anneal(starts, neighbours, self.graph.data, *arrays, objectives, nodes)
        order = np.argsort(-objectives[:count, 0], kind="stable")
        return Front(objectives[order], nodes[order])


def hypervolume(points: Matrix) -> float:
    """Return the volume between the origin and the points that they dominate."""
    points = points[(points > 0).all(axis=1)]
    points = points[np.argsort(-points[:, 0])]
    if not len(points):
        return 0.0
    widths = -np.diff(points[:, 0], append=0)
    if points.shape[1] == 1:
        return float(points[0, 0])
    if points.shape[1] == 2:
        return float(widths @ np.maximum.accumulate(points[:, 1]))
    if points.shape[1] == 3:  # all slices at once
        order = np.argsort(-points[:, 1])
        heights = np.where(order <= np.arange(len(points))[:, None], points[order, 2], 0)
        areas = np.maximum.accumulate(heights, axis=1) @ -np.diff(points[order, 1], append=0)
        return float(widths @ areas)
    return float(sum(w * hypervolume(points[: k + 1, 1:]) for k, w in enumerate(widths) if w))


@kernel
def _anneal(
    starts: Indices,
    neighbours: Indices,
    weights: Vector,
    scores: Matrix,
    first: Indices,
    mixes: Matrix,
    luck: Matrix,
    objectives: Matrix,
    nodes: Indices,
) -> int:
    """Add a neighbour, drop a node, or both. Members fill the first places of ``member``."""
    room, count = nodes.shape[1], 0
    member, queue = np.zeros(room, np.int64), np.zeros(room, np.int64)
    link, now = np.zeros((room, room)), np.zeros(mixes.shape[1])
    for chain in range(len(first)):
        member[0], size, best = first[chain], 1, -np.inf
        for step in range(luck.shape[1]):
            move, top, out = luck[chain, step, 0], size, -1
            if size < 3 or move < 0.8:
                place = luck[chain, step, 1] * size
                old = member[int(place)]
                new = neighbours[starts[old] + int(place % 1 * (starts[old + 1] - starts[old]))]
                if not _join(new, member, size, link, starts, neighbours, weights):
                    continue
                top += 1
            if top == room or (size > 1 and move > 0.4 and top > 2):
                out = int(luck[chain, step, 2] * size)
                if not _connected(link, top, out, queue):
                    continue
            left, mixed = top - (out >= 0), 0.0
            for j in range(len(now)):
                total = 0.0
                for a in range(top):
                    if a != out and j < scores.shape[1]:
                        total += scores[member[a], j]
                    elif a != out:
                        for b in range(a):
                            total += link[a, b] * (b != out)
                now[j] = total / (np.sqrt(left) if j < scores.shape[1] else left)
                mixed += mixes[chain, j] * now[j]
            count = _offer(now, member, top, out, objectives, nodes, count)
            if mixed - best >= luck[chain, step, 3]:
                best, size = mixed, left
                if out >= 0:
                    member[out] = member[left]
                    for a in range(left):
                        link[a, out] = link[out, a] = link[a, left] * (a != out)
    return count


@kernel
def _join(
    new: int,
    member: Indices,
    size: int,
    link: Matrix,
    starts: Indices,
    neighbours: Indices,
    weights: Vector,
) -> bool:
    """Put a node after the members, with its edges to them, unless it is one."""
    for a in range(size):
        if member[a] == new:
            return False
    member[size] = new
    for a in range(size):
        low, high = starts[new], starts[new + 1] - 1
        while low < high:
            middle = (low + high) // 2
            if neighbours[middle] < member[a]:
                low = middle + 1
            else:
                high = middle
        link[a, size] = link[size, a] = weights[low] * (neighbours[low] == member[a])
    return True


@kernel
def _connected(link: Matrix, size: int, out: int, queue: Indices) -> bool:
    queue[0], done, found = 1 if out == 0 else 0, 0, 1
    seen = 1 << out | 1 << queue[0]
    while done < found:
        for a in range(size):
            if link[queue[done], a] > 0 and not seen >> a & 1:
                queue[found], found, seen = a, found + 1, seen | 1 << a
        done += 1
    return found == size - 1


@kernel
def _offer(
    now: Vector,
    member: Indices,
    size: int,
    out: int,
    objectives: Matrix,
    nodes: Indices,
    count: int,
) -> int:
    """Add a subgraph to the front unless one there is as good, and remove those that it beats."""
    row = 0
    while row < count:
        gains, losses = False, False
        for j in range(len(now)):
            gains |= now[j] > objectives[row, j] + 1e-9
            losses |= now[j] < objectives[row, j] - 1e-9
        if not gains:
            return count
        if losses:
            row += 1
            continue
        count -= 1
        for j in range(len(now)):
            objectives[row, j] = objectives[count, j]
        for a in range(nodes.shape[1]):
            nodes[row, a] = nodes[count, a]
    if count == len(nodes):
        return count
    for j in range(len(now)):
        objectives[count, j] = now[j]
    for a in range(nodes.shape[1]):
        nodes[count, a] = member[a] if a < size and a != out else -1
    return count + 1
