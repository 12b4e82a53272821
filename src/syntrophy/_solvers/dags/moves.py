"""Find the best single change of a graph that keeps it acyclic."""

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.kernel import kernel

ADD, DELETE, REVERSE = 0, 1, 2
TIE = 1e-6
"""Gains closer than this are equal, as those of an arc and its reverse are but for rounding."""


@kernel
def reach(links: Indices, size: Indices, start: int, skipped: int, seen: Mask) -> None:
    """Mark the nodes that links lead to from ``start``, without its own link to ``skipped``."""
    seen[:] = False
    stack, height = np.empty(len(size), np.int64), 1
    stack[0], seen[start] = start, True
    while height:
        height -= 1
        node = stack[height]
        for k in range(size[node]):
            other = links[node, k]
            if not seen[other] and (node != start or other != skipped):
                stack[height], seen[other] = other, True
                height += 1


@kernel
def _is_tabu(tabu: Indices, a: int, b: int) -> bool:
    found = False
    for k in range(len(tabu)):
        found |= tabu[k, 0] == min(a, b) and tabu[k, 1] == max(a, b)
    return found


@kernel
def best_move(
    joins: Matrix,
    leaves: Matrix,
    turns: Matrix,
    bound: Vector,
    parents: Indices,
    n_parents: Indices,
    children: Indices,
    n_children: Indices,
    tabu: Indices,
    record: float,
    least: float,
) -> tuple[int, int, int, float]:
    """Return the kind, parent, child and gain of the best move above ``least``; else kind -1.

    ``joins`` holds the gain of each new parent; ``leaves`` and ``turns`` hold that of dropping each
    one in ``parents``, for good or to reverse it. ``bound`` is at least each row's best legal join,
    and is tightened here, so that few rows are ever read. A pair in ``tabu`` may change only for a
    gain above ``record``.
    """
    n_nodes = len(bound)
    seen = np.empty(n_nodes, np.bool_)
    kind, source, target, best, none = -1, n_nodes, n_nodes, least, n_nodes
    first = int(np.argmax(bound))
    for turn in range(n_nodes + 1):
        child = turn - 1 if turn else first
        if bound[child] <= max(best - TIE, least) or (turn and child == first):
            continue
        reach(children, n_children, child, none, seen)
        bound[child] = -np.inf
        for parent in range(n_nodes):
            gain = joins[child, parent]
            if seen[parent]:
                continue
            bound[child] = max(bound[child], gain)
            if gain <= max(best - TIE, least):
                continue
            wins = gain > best + TIE or parent * n_nodes + child < source * n_nodes + target
            if wins and (gain > record or not _is_tabu(tabu, parent, child)):
                kind, source, target, best = ADD, parent, child, gain
    for child in range(n_nodes):
        for k in range(n_parents[child]):
            parent, gain = parents[child, k], leaves[child, k]
            if gain > best + TIE and (gain > record or not _is_tabu(tabu, parent, child)):
                kind, source, target, best = DELETE, parent, child, gain
            gain = turns[child, k] + joins[parent, child]
            if gain > best + TIE and (gain > record or not _is_tabu(tabu, parent, child)):
                reach(parents, n_parents, child, parent, seen)
                if not seen[parent]:
                    kind, source, target, best = REVERSE, parent, child, gain
    return kind, source, target, best
