"""Partly directed graphs, which stand for all the graphs that imply the same independences."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Self

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.dags.scores import RIDGE


class Pattern:
    """Each node's neighbours, of which some are its parents and some are ``open``: undirected."""

    def __init__(self, n_nodes: int, pairs: Iterable[tuple[int, int]]) -> None:
        self.near: list[set[int]] = [set() for _ in range(n_nodes)]
        for a, b in pairs:
            self.near[a].add(b)
            self.near[b].add(a)
        self.open = [set(own) for own in self.near]
        self.parents: list[set[int]] = [set() for _ in range(n_nodes)]

    @classmethod
    def of_dag(
        cls, parents: list[list[int]], known: Callable[[int, int], bool] | None = None
    ) -> Self:
        """Return the equivalence class of a graph, in which ``known`` arcs keep their direction."""
        pattern = cls(len(parents), ((a, b) for b, own in enumerate(parents) for a in own))
        for child, own in enumerate(parents):
            for parent in own:
                collides = len(pattern.near[parent].intersection(own)) < len(own) - 1
                if collides or (known is not None and known(parent, child)):
                    pattern._point(parent, child)
        pattern.complete(may_conflict=False)
        return pattern

    def unshielded(self) -> Iterator[tuple[int, int, int]]:
        """Yield each two nodes that are not neighbours, with a neighbour that they share."""
        for middle, own in enumerate(self.near):
            for a, b in combinations(sorted(own), 2):
                if b not in self.near[a]:
                    yield a, b, middle

    def orient(self, sources: Iterable[int], child: int) -> bool:
        """Point these neighbours at ``child``, unless that would undo an arc or close a cycle."""
        new = [source for source in sources if source not in self.parents[child]]
        seen, waiting = set(new), list(new)
        while waiting:
            fresh = self.parents[waiting.pop()] - seen
            if child in fresh:
                return False
            seen |= fresh
            waiting += fresh
        for source in new:
            self._point(source, child)
        return True

    def complete(self, *, may_conflict: bool = True) -> None:
        """Direct what the arcs imply, by the four rules of Meek (1995)."""
        changed = True
        while changed:
            changed, waiting = False, list(range(len(self.near)))
            while waiting:
                a = waiting.pop()
                for b in sorted(self.open[a]):
                    if self._implied(a, b) and (not may_conflict or self.orient([a], b)):
                        self._point(a, b)
                        changed = True
                        waiting.append(b)

    def _implied(self, a: int, b: int) -> bool:
        near, parents = self.near, self.parents
        if not parents[a] <= near[b] or any(a in parents[c] for c in parents[b]):
            return True
        if any(d not in near[c] for c, d in combinations(self.open[a] & parents[b], 2)):
            return True
        return any((parents[c] & near[a]) - near[b] for c in parents[b] & near[a])

    def _point(self, parent: int, child: int) -> None:
        self.open[parent].discard(child)
        self.open[child].discard(parent)
        self.parents[child].add(parent)

    def arcs(self) -> tuple[Indices, Indices, Mask]:
        """Return sources, targets and which are directed. An open edge is listed both ways."""
        rows = sorted(
            (a, b, a in own) for b, own in enumerate(self.parents) for a in own | self.open[b]
        )
        source, target, directed = np.array(rows, np.int64).reshape(-1, 3).T.copy()
        return source, target, directed > 0

    def partial_correlations(self, corr: Matrix) -> Vector:
        """Return that of each of ``arcs``, given what else may be a parent of its target.

        For an open edge, that is the parents of either end and the open neighbours of both.
        """
        source, target, _ = self.arcs()
        by_size: dict[int, list[list[int]]] = {}
        for k, (a, b) in enumerate(zip(source.tolist(), target.tolist(), strict=True)):
            given = self.parents[b] | (self.open[b] & (self.open[a] | self.parents[a]))
            given |= self.parents[a] if a in self.open[b] else set()
            given -= {a, b}
            by_size.setdefault(len(given), []).append([k, *sorted((a, b)), *sorted(given)])
        partial = np.empty(len(source))
        for size, rows in by_size.items():
            place, nodes = np.array(rows)[:, 0], np.array(rows)[:, 1:]
            blocks = corr[nodes[:, :, None], nodes[:, None]] + RIDGE * np.eye(size + 2)
            inverse = np.linalg.inv(blocks)
            partial[place] = -inverse[:, 0, 1] / np.sqrt(inverse[:, 0, 0] * inverse[:, 1, 1])
        return partial
