"""A collapsed Gibbs sampler of a mixture whose classes each have a Gaussian forest as their graph.

A forest's marginal likelihood has a closed form under the hyper inverse Wishart prior (Dawid and
Lauritzen 1993). It is held as a tree on one more node, the root, so each node has one parent.
"""

import math
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

PRIOR_SAMPLES = 10.0
"""The weight of the prior belief in unit variances and no correlation. The mean's prior has 1."""


class Draws(NamedTuple):
    """By sweep: each sample's class; each class's parents, and partial correlations with them."""

    labels: Indices
    parents: Indices
    partials: Matrix


def sample_classes(
    x: Matrix,
    condition: Indices,
    start: Indices,
    n_classes: int,
    concentration: float,
    edge_odds: float,
    sweeps: int,
    rng: np.random.Generator,
) -> Draws:
    """Run one chain from the labels ``start``, after as many sweeps again.

    Each condition breaks a stick of its own for the classes' weights.
    """
    (n, p), labels = x.shape, start.copy()
    parents, scatter = np.full((n_classes, p), p), np.empty((n_classes, p, p))
    shape = sweeps, n_classes, p
    draws = Draws(np.empty((sweeps, n), np.int64), np.empty(shape, np.int64), np.empty(shape))
    for sweep in range(-sweeps, sweeps):
        counts = np.zeros((condition.max() + 1, n_classes))
        np.add.at(counts, (condition, labels), 1)
        sums = np.zeros((n_classes, p))
        for k in range(n_classes):
            own = x[labels == k]
            sums[k], scatter[k] = own.sum(axis=0), own.T @ own
            partials = _regrow(
                scatter[k], sums[k], len(own), math.log(edge_odds), parents[k], rng.random((p, 2))
            )
            if sweep >= 0:
                draws.partials[sweep, k] = partials
        if sweep >= 0:
            draws.labels[sweep], draws.parents[sweep] = labels, parents
        _reassign(
            x,
            condition,
            concentration,
            parents,
            rng.uniform(size=len(x)),
            labels,
            counts,
            sums,
            scatter,
        )
    return draws


@kernel
def _regrow(
    scatter: Matrix, sums: Vector, n: int, log_odds: float, parent: Indices, uniforms: Matrix
) -> Vector:
    """Cut random edges and redraw each join; return the partial correlations with the parents."""
    p, dof = len(parent), PRIOR_SAMPLES + n
    constant = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) + log_odds
    constant += math.lgamma(PRIOR_SAMPLES / 2) - math.lgamma((PRIOR_SAMPLES + 1) / 2)
    corr, gain, spread = np.zeros((p, p + 1)), np.zeros((p, p + 1)), np.empty(p)
    for i in range(p):
        spread[i] = math.sqrt(PRIOR_SAMPLES + scatter[i, i] - sums[i] ** 2 / (n + 1))
        for j in range(i):
            r = (scatter[i, j] - sums[i] * sums[j] / (n + 1)) / (spread[i] * spread[j])
            corr[i, j] = corr[j, i] = r
            factor = PRIOR_SAMPLES / (spread[i] * spread[j])
            gain[i, j] = constant + math.log(factor) - (dof + 1) / 2 * math.log1p(-r * r)
            gain[j, i] = gain[i, j]
    below, members, running = np.zeros(p + 1, np.bool_), np.empty(p, np.int64), np.empty(p * p + p)
    for move in range(len(uniforms)):
        cut, size, top = int(uniforms[move, 0] * p), 0, 0.0
        for i in range(p):
            at = i
            while at != cut and at != p:
                at = parent[at]
            below[i], members[size] = at == cut, i
            size += at == cut
        for a in range(size):
            for j in range(p):
                top = top if below[j] else max(top, gain[members[a], j])
        total = 0.0
        for a in range(size):
            for j in range(p + 1):
                if not below[j] and gain[members[a], j] > top - 25:
                    total += math.exp(gain[members[a], j] - top)
                running[a * (p + 1) + j] = total
        cell = 0
        while running[cell] <= uniforms[move, 1] * total:
            cell += 1
        at, above = members[cell // (p + 1)], cell % (p + 1)
        while above != cut:  # the path up to the cut now points the other way
            following = parent[at]
            parent[at] = above
            above, at = at, following
    diagonal, partial = np.ones(p + 1), np.empty(p)
    for i in range(p):
        r = corr[i, parent[i]]
        partial[i] = r / (1 - r * r)
        diagonal[i] += r * partial[i]
        diagonal[parent[i]] += r * partial[i]
    for i in range(p):
        partial[i] /= math.sqrt(diagonal[i] * diagonal[parent[i]])
    return partial


@kernel
def _count(x: Vector, sign: float, parent: Indices, sums: Vector, scatter: Matrix) -> None:
    """Add a sample to a class or take it out, in the cells of ``scatter`` that its forest reads."""
    for i in range(len(x)):
        sums[i] += sign * x[i]
        scatter[i, i] += sign * x[i] * x[i]
        if parent[i] < len(x):
            scatter[i, parent[i]] += sign * x[i] * x[parent[i]]


@kernel
def _predictive(x: Vector, n: float, parent: Indices, sums: Vector, scatter: Matrix) -> float:
    """Return the log density of a new sample: a Student law for each node given its parent."""
    p, dof, shrink = len(x), PRIOR_SAMPLES + n, (n + 1) / (n + 2)
    first, second = math.lgamma(dof / 2), math.lgamma((dof + 1) / 2)
    alone, joined = second - first, math.lgamma(dof / 2 + 1) - second
    total = p / 2 * math.log(shrink / math.pi)
    for i in range(p):
        j, gap = parent[i], x[i] - sums[i] / (n + 1)
        variance = PRIOR_SAMPLES + scatter[i, i] - sums[i] ** 2 / (n + 1)
        if j == p:
            total += alone - (dof + 1) / 2 * math.log1p(shrink * gap * gap / variance)
        else:
            other, lead = (
                PRIOR_SAMPLES + scatter[j, j] - sums[j] ** 2 / (n + 1),
                x[j] - sums[j] / (n + 1),
            )
            cross = scatter[i, j] - sums[i] * sums[j] / (n + 1)
            gap -= cross / other * lead
            variance = (variance - cross * cross / other) * (1 + shrink * lead * lead / other)
            total += joined - (dof + 2) / 2 * math.log1p(shrink * gap * gap / variance)
        total -= math.log(variance) / 2
    return total


@kernel
def _reassign(
    x: Matrix,
    condition: Indices,
    concentration: float,
    parents: Indices,
    uniforms: Vector,
    labels: Indices,
    counts: Matrix,
    sums: Matrix,
    scatter: Matrix,
) -> None:
    n_classes = len(parents)
    score = np.empty(n_classes)
    for s in range(len(x)):
        k, own = labels[s], counts[condition[s]]
        own[k] -= 1
        _count(x[s], -1.0, parents[k], sums[k], scatter[k])
        stick, later, top = 1.0, own.sum(), -np.inf
        for k in range(n_classes):
            share = (1 + own[k]) / (1 + concentration + later) if k < n_classes - 1 else 1.0
            score[k] = math.log(stick * share)
            score[k] += _predictive(x[s], counts[:, k].sum(), parents[k], sums[k], scatter[k])
            stick, later, top = stick * (1 - share), later - own[k], max(top, score[k])
        total = 0.0
        for k in range(n_classes):
            total += math.exp(score[k] - top)
            score[k] = total
        k = 0
        while score[k] < uniforms[s] * total:
            k += 1
        labels[s] = k
        own[k] += 1
        _count(x[s], 1.0, parents[k], sums[k], scatter[k])
