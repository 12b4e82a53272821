"""Belief propagation among three-state nodes, each of which follows its parents' vote.

States 0, 1 and 2 stand for -1, 0 and 1. A node equals the vote with probability 1 - noise, and
takes each other state with noise / 2. A node without parents is uniform. Beliefs are exact where
the graph has no loop, arrows aside.
"""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.kernel import kernel

MAJORITY, LEAST, GREATEST = 0, 1, 2
_MOST_SWEEPS, _UNDAMPED_SWEEPS = 300, 20


class Votes(NamedTuple):
    """Each node's rule, and its ``parents[starts[k] : starts[k + 1]]`` with their signs."""

    rules: Indices
    starts: Indices
    parents: Indices
    signs: Indices

    def no_messages(self, n_samples: int) -> Matrix:
        """Return the messages to start from: those to each parent, then to each node."""
        return np.full((n_samples, len(self.parents) + len(self.rules), 3), 1 / 3)

    def beliefs(
        self, evidence: Matrix, noise: float, messages: Matrix, tolerance: float = 1e-6
    ) -> tuple[Matrix, Mask]:
        """Return beliefs as samples by nodes by states, and whether each sample's settled.

        ``evidence`` holds log likelihoods. ``messages`` are updated, so a later call starts warm.
        """
        logs = np.array(evidence, np.float64, order="C")
        widest = int(np.diff(self.starts).max())
        settled = _propagate(*self, logs, messages, noise, widest, tolerance)
        beliefs = np.exp(logs - logs.max(axis=2, keepdims=True))
        return beliefs / beliefs.sum(axis=2, keepdims=True), settled > 0


@kernel
def _propagate(
    rules: Indices,
    starts: Indices,
    parents: Indices,
    signs: Indices,
    logs: Matrix,
    messages: Matrix,
    noise: float,
    widest: int,
    tolerance: float,
) -> Vector:
    n_nodes, n_arcs, settled = len(rules), len(parents), np.zeros(len(logs))
    heard, told = np.zeros((widest + 1, 3)), np.zeros((widest + 1, 3))
    ahead, behind = np.zeros((widest + 1, 2 * widest + 3)), np.zeros((2, 2 * widest + 3))
    for sample in range(len(logs)):
        belief, sent = logs[sample], messages[sample]
        for slot in range(len(sent)):
            for s in range(3):
                belief[parents[slot] if slot < n_arcs else slot - n_arcs, s] += np.log(
                    sent[slot, s]
                )
        for sweep in range(_MOST_SWEEPS):
            change, kept = 0.0, 0.0 if sweep < _UNDAMPED_SWEEPS else 0.5
            for turn in range(n_nodes):
                child = turn if sweep % 2 else n_nodes - 1 - turn
                first, count = starts[child], starts[child + 1] - starts[child]
                if not count:
                    continue
                for k in range(count + 1):
                    node = parents[first + k] if k < count else child
                    slot = first + k if k < count else n_arcs + child
                    flip = k < count and signs[slot] < 0
                    top, total = max(belief[node, 0], belief[node, 1], belief[node, 2]), 0.0
                    for s in range(3):
                        own = 2 - s if flip else s
                        heard[k, s] = np.exp(belief[node, own] - top) / sent[slot, own]
                        total += heard[k, s]
                    for s in range(3):
                        heard[k, s] /= total
                _answer(rules[child], count, noise, heard, told, ahead, behind)
                for k in range(count + 1):
                    node = parents[first + k] if k < count else child
                    slot = first + k if k < count else n_arcs + child
                    flip = k < count and signs[slot] < 0
                    total = told[k, 0] + told[k, 1] + told[k, 2]
                    for s in range(3):
                        own = 2 - s if flip else s
                        new = kept * sent[slot, own] + (1 - kept) * told[k, s] / total
                        change = max(change, abs(new / sent[slot, own] - 1))
                        belief[node, own] += np.log(new / sent[slot, own])
                        sent[slot, own] = new
            if change < tolerance:
                settled[sample] = 1
                break
    return settled


@kernel
def _tallied(rule: int, tally: int, state: int) -> int:
    if rule == MAJORITY:
        return tally + state
    return min(tally, state) if rule == LEAST else max(tally, state)


@kernel
def _answer(
    rule: int, count: int, noise: float, heard: Matrix, told: Matrix, ahead: Matrix, behind: Matrix
) -> None:
    """Sum over the parents' states by a running tally, forwards and then backwards."""
    width = 2 * count + 1 if rule == MAJORITY else 3
    for k in range(count + 1):
        for tally in range(width):
            ahead[k, tally] = 0
        for s in range(3):
            told[k, s] = noise / 2 if k == count else 0.0
    ahead[0, 2 if rule == LEAST else 0] = 1
    for k in range(count):
        for tally in range(2 * k + 1 if rule == MAJORITY else 3):
            for s in range(3):
                ahead[k + 1, _tallied(rule, tally, s)] += ahead[k, tally] * heard[k, s]
    for tally in range(width):
        vote = int(tally >= count) + int(tally > count) if rule == MAJORITY else tally
        told[count, vote] += (1 - 1.5 * noise) * ahead[count, tally]
        behind[count % 2, tally] = noise / 2 + (1 - 1.5 * noise) * heard[count, vote]
    for k in range(count - 1, -1, -1):
        for tally in range(2 * k + 1 if rule == MAJORITY else 3):
            total = 0.0
            for s in range(3):
                later = behind[(k + 1) % 2, _tallied(rule, tally, s)]
                told[k, s] += ahead[k, tally] * later
                total += heard[k, s] * later
            behind[k % 2, tally] = total
