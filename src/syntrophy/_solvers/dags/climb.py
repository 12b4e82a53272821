"""Hill climbing with a tabu list, restarted from equivalent graphs."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from syntrophy._arrays import Mask, Matrix
from syntrophy._solvers.dags.moves import ADD, DELETE, REVERSE, TIE, best_move, reach
from syntrophy._solvers.dags.scores import Score

Parents = list[list[int]]
_SHUFFLES = 3
_REMEMBERED = 4_000_000


class Search:
    """A graph that climbs a score less the ``cost`` of its arcs, which is infinite if forbidden.

    A pair that is ``required`` stays linked. Only the rows of the nodes that a move changed are
    scored again, so a step costs about as much as there are nodes, not pairs.
    """

    def __init__(
        self, score: Score, cost: Matrix, required: Mask, start: Parents, max_parents: int
    ) -> None:
        n_nodes, width = len(cost), max(max_parents, *map(len, start))
        self.cost, self.required, self.max_parents = cost, required, max_parents
        self.parents: Parents = [[] for _ in range(n_nodes)]
        self._joins, self._bound = np.empty(cost.shape), np.empty(n_nodes)
        self._top, self._seen = np.empty(n_nodes), np.empty(n_nodes, bool)
        self._leaves, self._turns = np.empty((2, n_nodes, width))
        self._up, self._down = (np.zeros((n_nodes, width), np.int64) for _ in range(2))
        self._n_up, self._n_down = np.zeros((2, n_nodes), np.int64)
        # Tabu moves and restarts keep coming back to the same few families.
        self._gains = lru_cache(_REMEMBERED // n_nodes)(lambda k, own: score.gains(k, list(own)))
        for child, own in enumerate(start):
            for parent in own:
                self._link(parent, child)
        self.rescore(range(n_nodes))

    def run(self, tabu: int, restarts: int, rng: np.random.Generator) -> None:
        """Climb, and then climb again from random graphs that are equivalent to the summit.

        They score the same, but have other neighbours: this undoes the arbitrary direction of an
        early arc, in all parts of the graph at once.
        """
        if not any(self.parents) and np.array_equal(self.cost, self.cost.T):
            self._plant_forest()
        self.climb(tabu)
        for _ in range(restarts):
            self._shuffle(rng)
            self.climb(tabu)

    def _plant_forest(self) -> None:
        """Start from the best graph with one parent a node (Chow and Liu 1968).

        Greedy steps would join two trees head to head, and add false arcs to make up for that.
        """
        from scipy.sparse import coo_array, csgraph

        n_nodes = len(self.parents)
        a, b = np.nonzero(self._joins > TIE)
        gain = np.minimum(self._joins[a, b], self._joins[b, a])
        a, b, gain = (part[(a < b) & (gain > TIE)] for part in (a, b, gain))
        # A last node, faintly linked to all, becomes the root of every tree.
        ends = np.r_[a, np.arange(n_nodes)], np.r_[b, np.full(n_nodes, n_nodes)]
        lengths = np.r_[-gain, np.full(n_nodes, -TIE)]
        links = coo_array((lengths, np.array(ends, np.int32)), shape=(n_nodes + 1,) * 2)
        tree = csgraph.minimum_spanning_tree(links)
        above = csgraph.breadth_first_order(tree, n_nodes, directed=False)[1][:-1]
        children = np.flatnonzero(above < n_nodes).tolist()
        for child in children:
            self._link(int(above[child]), child)
        self.rescore(children)

    def climb(self, tabu: int) -> None:
        """Take the best move until ``tabu`` + 1 in a row bring no record; end at the record."""
        recent, below, step = np.full((tabu, 2), -1), 0.0, 0
        undo: list[tuple[int, int, int]] = []
        while True:
            kind, parent, child, gain = best_move(
                *(self._joins, self._leaves, self._turns, self._bound),
                *(self._up, self._n_up, self._down, self._n_down),
                recent,
                below + TIE,
                -np.inf if len(undo) < tabu else below + TIE,
            )
            if kind < 0:
                break
            self._move(kind, parent, child)
            if gain > below + TIE:
                below, undo = 0.0, []
            else:
                below -= gain
                undo.append((kind, child, parent) if kind == REVERSE else (1 - kind, parent, child))
                recent[step % tabu], step = sorted((parent, child)), step + 1
        for move in reversed(undo):
            self._move(*move)

    def rescore(self, nodes: Iterable[int]) -> None:
        """Work out the moves of nodes whose parents or costs have changed."""
        for child in nodes:
            own, row = self.parents[child], self._joins[child]
            gains = self._gains(child, tuple(sorted(own)))
            if own:
                turns = self._turns[child, : len(own)] = gains[own] + self.cost[child, own]
                self._leaves[child, : len(own)] = np.where(
                    self.required[child, own], -np.inf, turns
                )
            np.subtract(gains, self.cost[child], out=row)
            row[slice(None) if len(own) >= self.max_parents else [*own, child]] = -np.inf
            self._bound[child] = self._top[child] = row.max()

    def _move(self, kind: int, parent: int, child: int) -> None:
        if kind == ADD:
            self._link(parent, child)
        else:
            self._unlink(parent, child)
            # Only the ancestors of the arc lose descendants, which may now become their parents.
            reach(self._up, self._n_up, parent, child, self._seen)
            np.copyto(self._bound, self._top, where=self._seen)
            if kind != DELETE:
                self._link(child, parent)
        self.rescore([child, parent] if kind == REVERSE else [child])

    def _shuffle(self, rng: np.random.Generator) -> None:
        """Reverse arcs whose ends share all other parents, which changes no score."""
        parents, before = self.parents, [list(own) for own in self.parents]
        for child in rng.integers(len(parents), size=_SHUFFLES * len(parents)).tolist():
            own = parents[child]
            for parent in own:
                covered = len(parents[parent]) + 1 == len(own) and set(parents[parent]) <= set(own)
                if covered and self.cost[parent, child] <= self.cost[child, parent]:
                    if len(own) <= self.max_parents:
                        self._unlink(parent, child)
                        self._link(child, parent)
                    break
        self.rescore(k for k, own in enumerate(parents) if own != before[k])
        np.copyto(self._bound, self._top)

    def _link(self, parent: int, child: int) -> None:
        if self._n_down[parent] == self._down.shape[1]:
            self._down = np.hstack([self._down, self._down])
        self.parents[child].append(parent)
        self._up[child, self._n_up[child]], self._down[parent, self._n_down[parent]] = parent, child
        self._n_up[child] += 1
        self._n_down[parent] += 1

    def _unlink(self, parent: int, child: int) -> None:
        self.parents[child].remove(parent)
        self._n_up[child] -= 1
        self._n_down[parent] -= 1
        self._up[child, : self._n_up[child]] = self.parents[child]
        row, last = self._down[parent], self._n_down[parent]
        row[np.argmax(row == child)] = row[last]
