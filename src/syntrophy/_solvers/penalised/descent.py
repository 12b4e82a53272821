"""Coordinate descent on a working set, inside Newton steps, inside a path of strengths."""

import math

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.kernel import kernel

# The first two are least squares on groups that are orthonormal under every response's weights:
# on their Gram matrix, or on rows and residuals that each carry the root of the weights.
LOSSES = GRAM, ORTHONORMAL, GAUSSIAN, BINOMIAL, POISSON, MULTINOMIAL, TABULATED = range(7)
SHAPES = LASSO, SCAD, MCP, L0, L_HALF = range(5)
RUNNING, FULL, FAILED = range(3)

_MAX_SWEEPS = 20_000
_MAX_ROUNDS = 500
_LONGEST_STEP = 4.0  # of a linear predictor; a quadratic model is not to be trusted further
_LEAST_VARIANCE = 1e-5
# Where a penalty jumps, a predictor could enter and leave for ever as the curvature changes. So it
# keeps its local minimum, which lasts down to this share of the cut.
_STAY = 0.8
_LEAST_CURVATURE = 0.25  # there, lest a predictor that separates classes count for nothing


@kernel
def shrunk(size: float, cut: float, stiffness: float, shape: int, concavity: float) -> float:
    """Return the t > 0 that minimises ``stiffness t^2 / 2 - size t + pen(t)``, if any does."""
    if shape == LASSO or (shape == SCAD and size <= cut * (1 + stiffness)):
        return (size - cut) / stiffness
    if shape == L_HALF:  # Xu, Chang, Xu and Zhang (2012)
        angle = math.acos(0.5 * math.sqrt(2 * (cut / size) ** 3))
        return 2 / 3 * size / stiffness * (1 + math.cos(2 / 3 * (math.pi - angle)))
    if shape == L0 or size > concavity * cut * stiffness:
        return size / stiffness
    if shape == MCP:
        return (size - cut) / (stiffness - 1 / concavity)
    return (size - cut * concavity / (concavity - 1)) / (stiffness - 1 / (concavity - 1))


@kernel
def _dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _add(target: Vector, factor: float, source: Vector) -> None:
    for i in range(len(source)):
        target[i] += factor * source[i]


@kernel
def _descend(
    rows: Matrix,
    loss: int,
    working: Mask,
    starts: Indices,
    factor: Vector,
    cut: float,
    ridge: float,
    shape: int,
    concavity: float,
    stay: float,
    negative: bool,
    weight: Vector,
    residual: Vector,
    coef: Vector,
    tol: float,
) -> tuple[Indices, Vector, bool]:
    """Minimise a quadratic over the working groups; return their columns, steps and success.

    ``residual`` is weighted, or is the gradient if ``rows`` is a Gram matrix; it is kept current.
    """
    on_gram, as_given = loss == GRAM, loss == ORTHONORMAL
    n_groups = size = 0
    for g in range(len(working)):
        if working[g]:
            n_groups += 1
            size += starts[g + 1] - starts[g]
    column, ends = np.empty(size, np.int64), np.empty(n_groups, np.int64)
    scale, curvature = np.empty(n_groups), np.empty(n_groups)
    value, target = np.empty(size), np.empty(size)
    width = size if on_gram else len(residual)
    block = rows if as_given else np.empty((size, width))
    n_groups = size = 0
    for g in range(len(working)):
        if working[g]:
            for j in range(starts[g], starts[g + 1]):
                column[size], value[size] = j, coef[j]
                size += 1
            ends[n_groups], scale[n_groups] = size, factor[g]
            n_groups += 1
    local = np.empty(size) if on_gram else residual
    first = 0
    for g in range(n_groups):
        for a in range(first, ends[g]):
            row = rows[column[a]]
            if on_gram:
                local[a] = residual[column[a]]
                for b in range(size):
                    block[a, b] = row[column[b]]
            elif not as_given:
                for i in range(width):
                    block[a, i] = row[i] * weight[i]
        bound = 1.0
        if loss >= GAUSSIAN:  # no eigenvalue exceeds the largest absolute row sum
            bound = _LEAST_CURVATURE if stay < 1 and scale[g] else 1e-12
            for a in range(first, ends[g]):
                total = 0.0
                for b in range(first, ends[g]):
                    total += abs(_dot(block[a], rows[column[b]]))
                bound = max(bound, total)
        curvature[g], first = bound, ends[g]

    converged, everything = False, True
    for _ in range(_MAX_SWEEPS):
        largest, last = 0.0, 0
        for g in range(n_groups):
            first, last = last, ends[g]
            if not everything and value[first] == 0.0:
                continue
            bound, square = curvature[g], 0.0
            for a in range(first, last):
                slope = local[a] if on_gram else _dot(rows[column[a]], local)
                target[a] = bound * value[a] + slope
                square += target[a] * target[a]
            length = abs(target[first]) if last == first + 1 else math.sqrt(square)
            kept, own_cut = 0.0, cut * scale[g]
            if length > (own_cut * stay if value[first] else own_cut):
                kept = shrunk(length, own_cut, 1 + ridge * scale[g] / bound, shape, concavity)
                kept /= length * bound
            if negative and scale[g] > 0 and target[first] > 0:
                kept = 0.0
            for a in range(first, last):
                step = kept * target[a] - value[a]
                if step:
                    value[a] = kept * target[a]
                    largest = max(largest, bound * step * step)
                    own = column[a] if as_given else a
                    for i in range(width):
                        local[i] -= step * block[own, i]
        if largest < tol * tol and everything:
            converged = True
            break
        everything = on_gram or largest < tol * tol
    for a in range(size):
        target[a], coef[column[a]] = value[a] - coef[column[a]], value[a]
        if on_gram and target[a]:
            _add(residual, -target[a], rows[column[a]])
    return column, target, converged


@kernel
def _linearise(
    loss: int,
    support: Matrix,
    y: Vector,
    cases: Vector,
    linear: Matrix,
    k: int,
    weight: Vector,
    residual: Vector,
) -> None:
    """Write the weights and weighted residuals of a Newton step for class ``k``."""
    for i in range(len(y)):
        if loss == POISSON:
            mean = variance = math.exp(linear[k, i])
        elif loss == TABULATED:
            top, total, mean, variance = -np.inf, 0.0, 0.0, 0.0
            for s in range(len(support)):
                top = max(top, linear[k, i] * support[s, 0] + support[s, 1])
            for s in range(len(support)):
                mass = math.exp(linear[k, i] * support[s, 0] + support[s, 1] - top)
                total, mean = total + mass, mean + mass * support[s, 0]
                variance += mass * support[s, 0] ** 2
            mean /= total
            variance = variance / total - mean * mean
        else:
            odds = math.exp(-linear[k, i]) if loss == BINOMIAL else 0.0
            for other in range(len(linear)):
                if other != k:
                    odds += math.exp(linear[other, i] - linear[k, i])
            mean = 1 / (1 + odds)
            variance = mean * (1 - mean)
        weight[i] = cases[i] * max(variance, _LEAST_VARIANCE)
        residual[i] = cases[i] * (y[i] - mean)


@kernel
def _damped(
    rows: Matrix, column: Indices, step: Vector, coef: Vector, linear: Vector, weight: Vector
) -> float:
    """Move the linear predictor, shortening a step that is too long; return its weighted size."""
    move = np.zeros(len(linear))
    for a in range(len(column)):
        if step[a]:
            _add(move, step[a], rows[column[a]])
    longest, square = _LONGEST_STEP, 0.0
    for i in range(len(move)):
        square += weight[i] * move[i] * move[i]
        if weight[i]:
            longest = max(longest, abs(move[i]))
    _add(linear, _LONGEST_STEP / longest, move)
    for a in range(len(column)):
        coef[column[a]] -= (1 - _LONGEST_STEP / longest) * step[a]
    return math.sqrt(square)


@kernel
def _admit(gradient: Vector, starts: Indices, factor: Vector, cut: float, working: Mask) -> int:
    """Add the groups whose gradient passes the cut to the working set; return how many."""
    added = 0
    if len(working) == len(gradient):  # no groups, and a loop that vectorises
        for j in range(len(working)):
            enters = (abs(gradient[j]) > cut * factor[j]) & (not working[j])
            working[j] |= enters
            added += enters
        return added
    for g in range(len(working)):
        square = 0.0
        for j in range(starts[g], starts[g + 1]):
            square += gradient[j] * gradient[j]
        if not working[g] and math.sqrt(square) > cut * factor[g]:
            working[g] = True
            added += 1
    return added


@kernel
def advance(
    live: Indices,
    n_classes: int,
    strengths: Matrix,
    rows: Matrix,
    loss: int,
    y: Matrix,
    cases: Matrix,
    starts: Indices,
    factors: Matrix,
    l1_ratio: float,
    shape: int,
    concavity: float,
    most: int,
    tols: Vector,
    coef: Matrix,
    linear: Matrix,
    residual: Matrix,
    gradient: Matrix,
    reached: Vector,
    status: Indices,
    probe: Matrix,
    predicted: Matrix,
    sizes: Indices,
    support: Matrix,
    negative: bool,
) -> None:
    """Take each ``live`` column of y, with the classes that follow it, down its strengths.

    The arrays from ``coef`` to ``status`` are the state. After each step, ``predicted`` receives
    the linear predictor of the samples in ``probe``, and ``sizes`` the penalised coefficients in
    use. A response stops for good once it uses ``most``, or fails to converge.
    """
    n_groups, on_gram = len(starts) - 1, loss == GRAM
    working, weight = np.empty((n_classes, n_groups), np.bool_), np.empty(y.shape[1])
    stay = _STAY if loss > GAUSSIAN and shape >= L0 else 1.0
    for place in range(0, len(live), n_classes):
        head = live[place]
        classes, tol = linear[head : head + n_classes], tols[head]
        for step in range(len(strengths)):
            strength = strengths[step, head]
            cut, ridge = strength * l1_ratio, strength * (1 - l1_ratio)
            if status[head] == RUNNING and strength != reached[head]:
                strong = l1_ratio * max(2 * strength - reached[head], 0.9 * strength)
                for k in range(n_classes):
                    own, factor = coef[head + k], factors[(head + k) % len(factors)]
                    for g in range(n_groups):
                        working[k, g] = (own[starts[g]] != 0.0) | (factor[g] == 0.0)
                    _admit(gradient[head + k], starts, factor, strong, working[k])
                outcome = FAILED
                for _ in range(_MAX_ROUNDS):
                    moved, solved = 0.0, True
                    for k in range(n_classes):
                        c = head + k
                        if loss > GAUSSIAN:
                            _linearise(
                                loss, support, y[c], cases[c], classes, k, weight, residual[c]
                            )
                        column, steps, converged = _descend(
                            rows, loss, working[k], starts, factors[c % len(factors)], cut,
                            ridge, shape, concavity, stay, negative,
                            weight if loss > GAUSSIAN else cases[c], residual[c], coef[c], tol,
                        )  # fmt: skip
                        solved &= converged
                        if loss > GAUSSIAN:
                            moved += _damped(rows, column, steps, coef[c], linear[c], weight)
                    if not solved:
                        break
                    if moved > 3 * tol:
                        continue
                    added = 0
                    for k in range(n_classes):
                        c = head + k
                        if not on_gram:
                            for j in range(len(rows)):
                                gradient[c, j] = _dot(rows[j], residual[c])
                        factor = factors[c % len(factors)]
                        added += _admit(gradient[c], starts, factor, cut, working[k])
                    if not added:
                        outcome = RUNNING
                        break
                for k in range(n_classes):
                    reached[head + k], status[head + k] = strength, outcome
            for k in range(n_classes):
                own, factor = coef[head + k], factors[(head + k) % len(factors)]
                size = 0
                for g in range(n_groups):
                    if own[starts[g]]:
                        for j in range(starts[g], starts[g + 1]):
                            _add(predicted[step, place + k], own[j], probe[j])
                            size += factor[g] > 0
                sizes[step, place + k] = size
                if size >= most and status[head] == RUNNING:
                    status[head] = FULL
