"""Compiled densities, their derivatives, and Newton's method. ``likelihood`` is the way in.

A density has three predictors: e for the mean, z for the logit of a structural zero, and s for
the log of its dispersion parameter. Derivatives are named by them: ``ees`` is twice by e and once
by s. The third derivatives serve the exact gradient of the integral over random intercepts: u in
the mean, with deviation ``sd``, and v in the zeros, with ``zd``. Both are standard normal.
"""

import math
from typing import Any

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.kernel import kernel

GAUSSIAN, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, BETA_BINOMIAL = range(5)
PLAIN, INFLATED, TRUNCATED = range(3)
# Rows of the table of derivatives. SD and ZD hold the scores of the two deviations.
E, Z, S, SD, ZD, VALUE, EE, EZ, ES, ZZ, ZS, SS, EEE, EEZ, EES, EZZ, EZS, ZZZ, ZZS, ROWS = range(20)

_TOLERANCE = 1e-8  # on twice the gain that Newton's step promises
_ROUNDING = 1e-4  # a gain that may be lost in the rounding of a sum over large counts
_SETTLED = 1e-7  # the slope left at a group's mode, which large counts make steep
_LONGEST_STEP = 5.0
_MOST_STEPS = 200
_FLATTEST = 0.05  # where an inflated model's mode flattens, Laplace's value soars without meaning

Eight = tuple[float, float, float, float, float, float, float, float]
# Family, zero handling, design (parameters by samples), each parameter's predictor, the bounds
# of the groups, and the quadrature's nodes in u and v and its log weights.
Model = tuple[int, int, Matrix, Indices, Indices, Matrix]
# Values, trials, offsets and weights of one feature, then room for predictors, modes, derivatives.
Feature = tuple[Vector, Vector, Vector, Vector, Matrix, Matrix, Matrix]


@kernel
def _logistic(x: float) -> tuple[float, float, float]:
    """Return log(1 + exp(x)), the logistic function, and its complement."""
    small = math.exp(-abs(x))
    large = 1 / (1 + small)
    log = math.log(1 + small) if small > 1e-4 else small * (1 - small * (0.5 - small / 3))
    return (x + log, large, small * large) if x > 0 else (log, small * large, large)


@kernel
def _rising(a: float, count: float) -> tuple[float, float, float, float]:
    """Return log(a (a+1) ... (a+count-1)), and three derivatives by log(a)."""
    start, p0, p1, p2, p3 = a, 1.0, 0.0, 0.0, 0.0
    while count > 0.5 and a < 8:
        p0, p1, p2, p3 = p0 * a, p1 * a + p0, p2 * a + 2 * p1, p3 * a + 3 * p2
        a, count = a + 1, count - 1
    value, inverse = math.log(p0), 1 / p0
    d1, p2, p3 = start * p1 * inverse, start**2 * p2 * inverse, start**3 * p3 * inverse
    d2, d3 = p2 - d1 * d1, p3 - 3 * p2 * d1 + 2 * d1**3
    if count > 0.5:  # Stirling's series, as differences that stay exact for a huge a
        u, v = 1 / a, 1 / (a + count)
        ratio = math.log(1 + count * u) if count > 0.01 * a else math.log1p(count * u)
        value += (a - 0.5) * ratio + count * (math.log(a + count) - 1)
        gap, t0, t1, t2, t3 = count * u * v, 0.0, 0.0, 0.0, 0.0
        for x, sign in ((v, 1.0), (u, -1.0)):
            w = x * x
            t0 += sign * x * (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680))))
            t1 -= sign * w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240))))
            t2 += sign * w * x * (1 / 6 - w * (1 / 30 - w * (1 / 42 - w * (1 / 30))))
            t3 -= sign * w * w * (0.5 - w * (1 / 6 - w * (1 / 6 - w * 0.3)))
        value += t0
        d1 += start * (ratio + gap / 2 + t1)
        d2 += start**2 * (t2 - gap * (1 + (u + v) / 2))
        d3 += start**3 * (t3 + gap * (u + v + u * u + u * v + v * v))
    return value, d1, d1 + d2, d1 + 3 * d2 + d3


@kernel
def _density(family: int, y: float, trials: float, eta: float, s: float, size: float) -> Eight:
    """Return the log density less its constant, then e, s, ee, es, ss, eee and ees.

    ``size`` is exp(s).
    """
    if family == GAUSSIAN:  # s is the log of the precision
        e, half = size * (y - eta), size * (y - eta) ** 2 / 2
        return s / 2 - half, e, 0.5 - half, -size, e, -half, 0.0, -size
    if family == POISSON:
        mean = math.exp(eta)
        return y * eta - mean, y - mean, 0.0, -mean, 0.0, 0.0, -mean, 0.0
    log, p, q = _logistic(eta - s if family == NEGATIVE_BINOMIAL else eta)
    if family == BINOMIAL:
        ee = -trials * p * q
        return (
            y * eta - trials * log,
            y * q - (trials - y) * p,
            0.0,
            ee,
            0.0,
            0.0,
            ee * (q - p),
            0.0,
        )
    if family == NEGATIVE_BINOMIAL:
        g0, g1, g2, _ = _rising(size, y) if y > 0 else (0.0, 0.0, 0.0, 0.0)
        e, ee = y * q - size * p, -(y + size) * p * q
        es, eee = -size * p - ee, ee * (q - p)
        value, ss = g0 + y * (eta - s - log) - size * log, g2 - size * (log - p) - es
        return value, e, g1 - size * log - e, ee, es, ss, eee, -size * p * q - eee
    a0, a1, a2, a3 = _rising(size * p, y)
    b0, b1, b2, b3 = _rising(size * q, trials - y)
    c0, c1, c2, _ = _rising(size, trials)
    es, ee = a2 * q - b2 * p, a2 * q * q + b2 * p * p - p * q * (a1 + b1)
    eee = a3 * q**3 - b3 * p**3 - p * q * (3 * es + (q - p) * (a1 + b1))
    ees = a3 * q * q + b3 * p * p - p * q * (a2 + b2)
    return a0 + b0 - c0, a1 * q - b1 * p, a1 + b1 - c1, ee, es, a2 + b2 - c2, eee, ees


@kernel
def _observe(
    model: Model, feature: Feature, first: int, last: int, shift: float, lift: float
) -> None:
    """Fill in the weighted derivatives of these samples, with e shifted and z lifted."""
    family, zeros = model[0], model[1]
    values, trials, _, weights, predictors, _, d = feature
    s = zeta = math.nan
    size = log = phi = rest = 0.0
    for i in range(first, last):
        y, w, eta = values[i], weights[i], predictors[E, i] + shift
        if w == 0:
            d[VALUE, i] = 0.0
            continue
        if predictors[S, i] != s:
            s = predictors[S, i]
            size = math.exp(s)
        f, e, ds, ee, es, ss, eee, ees = _density(family, y, trials[i], eta, s, size)
        z = ez = zz = zs = eez = ezz = ezs = zzz = zzs = 0.0
        if zeros == INFLATED:
            if predictors[Z, i] + lift != zeta:
                zeta = predictors[Z, i] + lift
                log, phi, rest = _logistic(zeta)
            f, z, zz, zzz = f - log, -phi, -phi * rest, phi * rest * (phi - rest)
        if zeros == TRUNCATED or (zeros == INFLATED and y == 0):
            # Both add a function g of the log density of a zero, whose derivatives chain.
            if zeros == TRUNCATED:
                f0, e0, s0, ee0, es0, ss0, eee0, ees0 = _density(
                    family, 0.0, trials[i], eta, s, size
                )
                positive = -math.expm1(f0)
                g0, g1 = -math.log(positive), (1 - positive) / positive
                g2 = g1 * (1 + g1)
                g3 = g2 * (1 + 2 * g1)
            else:
                e0, s0, ee0, es0, ss0, eee0, ees0 = e, ds, ee, es, ss, eee, ees
                g0, g1, structural = _logistic(f + log - zeta)
                g2 = g1 * structural
                g3 = g2 * (structural - g1)
                f, e, ds, ee, es, ss, eee, ees = zeta - log, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
                z, zz, ez, zs = z + structural, zz + g2, -g2 * e0, -g2 * s0
                eez, ezs = -g3 * e0 * e0 - g2 * ee0, -g3 * e0 * s0 - g2 * es0
                ezz, zzz, zzs = g3 * e0, zzz - g3, g3 * s0
            f, e, ds = f + g0, e + g1 * e0, ds + g1 * s0
            ee, es = ee + g2 * e0 * e0 + g1 * ee0, es + g2 * e0 * s0 + g1 * es0
            ss += g2 * s0 * s0 + g1 * ss0
            eee += g3 * e0**3 + 3 * g2 * e0 * ee0 + g1 * eee0
            ees += g3 * e0 * e0 * s0 + g2 * (2 * e0 * es0 + ee0 * s0) + g1 * ees0
        d[VALUE, i], d[E, i], d[Z, i], d[S, i] = w * f, w * e, w * z, w * ds
        d[EE, i], d[EZ, i], d[ES, i] = w * ee, w * ez, w * es
        d[ZZ, i], d[ZS, i], d[SS, i] = w * zz, w * zs, w * ss
        d[EEE, i], d[EEZ, i], d[EES, i] = w * eee, w * eez, w * ees
        if zeros == INFLATED:
            d[EZZ, i], d[EZS, i], d[ZZZ, i], d[ZZS, i] = w * ezz, w * ezs, w * zzz, w * zzs


@kernel
def _at(model: Model, feature: Feature, first: int, last: int, u: float, v: float) -> Any:
    """Return a group's joint log density at these intercepts, and its sums e, z, ee, ez and zz."""
    predictors, d = feature[4], feature[6]
    _observe(model, feature, first, last, predictors[SD, 0] * u, predictors[ZD, 0] * v)
    value, e, z, ee, ez, zz = -(u * u + v * v) / 2, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(first, last):
        value, e, z = value + d[VALUE, i], e + d[E, i], z + d[Z, i]
        ee, ez, zz = ee + d[EE, i], ez + d[EZ, i], zz + d[ZZ, i]
    return value, e, z, ee, ez, zz


@kernel
def _first_lift(model: Model, feature: Feature, first: int, last: int, u: float) -> float:
    """Return the v to climb from. One that makes a zero structural can be a mode of its own."""
    values, predictors = feature[0], feature[4]
    best, peak = 0.0, _at(model, feature, first, last, u, 0.0)[0]
    for i in range(first, last):
        v = -predictors[Z, i] / predictors[ZD, 0]
        if values[i] == 0 and predictors[Z, i] < 0 and abs(v) < 5:
            value = _at(model, feature, first, last, u, v)[0]
            if value > peak:
                best, peak = v, value
    return best


@kernel
def _solved(a: float, b: float, c: float, by_u: float, by_v: float) -> tuple[float, float]:
    """Divide a gradient by the curvature whose Cholesky root is [[a, b], [0, c]]."""
    v = (by_v - b * by_u / a) / (c * c)
    return (by_u / a - b * v) / a, v


@kernel
def _integrate(model: Model, feature: Feature) -> float:
    """Integrate each group's intercepts out, and leave the marginal scores in the derivatives."""
    bounds, rule, modes, d = model[4], model[5], feature[5], feature[6]
    sd, zd = feature[4][SD, 0], feature[4][ZD, 0]
    kept, total = np.zeros((3, d.shape[1])), 0.0
    for group in range(len(bounds) - 1):
        first, last, u, v = bounds[group], bounds[group + 1], modes[0, group], modes[1, group]
        if v == 0 and zd != 0:
            v = _first_lift(model, feature, first, last, u)
        peak, du, dv = -math.inf, u, v
        a = b = c = e = z = ee = ez = zz = 0.0
        for _ in range(60):
            value, e, z, ee, ez, zz = _at(model, feature, first, last, u, v)
            if not value >= peak - 1e-9 * (1 + abs(peak)):
                du, dv = du / 2, dv / 2
                u, v = u - du, v - dv
                continue
            peak, a = value, math.sqrt(max(1 - sd * sd * ee, _FLATTEST))
            b = -sd * zd * ez / a
            c = math.sqrt(max(1 - zd * zd * zz - b * b, _FLATTEST))
            du, dv = _solved(a, b, c, sd * e - u, zd * z - v)
            if abs(du) * (a * a + abs(sd)) + abs(dv) * (c * c + abs(zd)) < _SETTLED:
                break
            far = max(1.0, abs(du * sd) / 3, abs(dv * zd) / (3 + abs(v * zd)))
            du, dv = du / far, dv / far
            u, v = u + du, v + dv
        if not (min(a, c) > math.sqrt(_FLATTEST) and math.isfinite(peak)):
            modes[0, group] = modes[1, group] = 0.0
            return -math.inf
        modes[0, group], modes[1, group] = u, v
        for i in range(first, last):
            kept[E, i] = kept[Z, i] = kept[S, i] = 0.0
        mass = by_u = by_v = by_a = by_b = by_c = by_sd = by_zd = 0.0
        for node in range(rule.shape[1]):  # the middle one last, to keep its derivatives
            dv = rule[1, node] / c
            du, value, e_here, z_here = (rule[0, node] - b * dv) / a, peak, e, z
            if rule.shape[1] > 1:
                value, e_here, z_here, _, _, _ = _at(model, feature, first, last, u + du, v + dv)
            share = math.exp(rule[2, node] + value - peak)
            if share > 0:
                up, across = share * (sd * e_here - u - du), share * (zd * z_here - v - dv)
                mass, by_u, by_v = mass + share, by_u + up, by_v + across
                by_a, by_b = by_a - up * du / a, by_b - up * dv / a
                by_c -= (across - b * up / a) * dv / c
                by_sd, by_zd = by_sd + share * (u + du) * e_here, by_zd + share * (v + dv) * z_here
                for k in range(3):
                    for i in range(first, last):
                        kept[k, i] += share * d[k, i]
        # The nodes move with the mode and the curvature, which move with every parameter.
        by_vv = (by_c / mass - 1 / c) / (2 * c)
        by_uv = (by_b / mass - 2 * by_vv * b) / a
        by_uu = (by_a / mass - 1 / a - by_uv * b) / (2 * a)
        by_ee, by_ez, by_zz = -sd * sd * by_uu, -sd * zd * by_uv, -zd * zd * by_vv
        by_e = by_z = 0.0
        for i in range(first, last):
            d[E, i] = by_ee * d[EEE, i] + by_ez * d[EEZ, i] + by_zz * d[EZZ, i]
            d[Z, i] = by_ee * d[EEZ, i] + by_ez * d[EZZ, i] + by_zz * d[ZZZ, i]
            d[S, i] = by_ee * d[EES, i] + by_ez * d[EZS, i] + by_zz * d[ZZS, i]
            by_e, by_z = by_e + d[E, i], by_z + d[Z, i]
        by_u, by_v = _solved(a, b, c, by_u / mass + sd * by_e, by_v / mass + zd * by_z)
        for i in range(first, last):
            d[E, i] += kept[E, i] / mass + sd * by_u * d[EE, i] + zd * by_v * d[EZ, i]
            d[Z, i] += kept[Z, i] / mass + sd * by_u * d[EZ, i] + zd * by_v * d[ZZ, i]
            d[S, i] += kept[S, i] / mass + sd * by_u * d[ES, i] + zd * by_v * d[ZS, i]
            d[VALUE, i] = 0.0
        by_e, by_z = by_e + sd * by_u * ee + zd * by_v * ez, by_z + sd * by_u * ez + zd * by_v * zz
        d[SD, first] = by_sd / mass + u * by_e + by_u * e - 2 * sd * by_uu * ee - zd * by_uv * ez
        d[ZD, first] = by_zd / mass + v * by_z + by_v * z - 2 * zd * by_vv * zz - sd * by_uv * ez
        d[VALUE, first] = peak + math.log(mass / (a * c))
        total += d[VALUE, first]
    return total


@kernel
def _evaluate(model: Model, feature: Feature, at: Vector, gradient: Vector) -> float:
    """Return the log-likelihood, and fill in its gradient."""
    design, part, offsets, predictors, d = model[2], model[3], feature[2], feature[4], feature[6]
    n = design.shape[1]
    for i in range(n):
        predictors[E, i], predictors[Z, i], predictors[S, i] = offsets[i], 0.0, 0.0
    predictors[SD, 0] = predictors[ZD, 0] = 0.0
    for a in range(len(at)):
        row, value = predictors[part[a]], at[a]
        for i in range(n):
            row[i] += value * design[a, i]
    if len(model[4]):
        total = _integrate(model, feature)
    else:
        total = _at(model, feature, n - n, n, 0.0, 0.0)[0]  # a literal 0 would compile twice
    for a in range(len(at)):
        row, value = d[part[a]], 0.0
        for i in range(n):
            value += design[a, i] * row[i]
        gradient[a] = value
        if not math.isfinite(value):
            return -math.inf
    return total


@kernel
def _information(
    model: Model, feature: Feature, at: Vector, gradient: Vector, out: Matrix, exact: bool
) -> None:
    """Fill in minus the Hessian at the point that was evaluated last."""
    design, part, d = model[2], model[3], feature[6]
    if len(model[4]):  # by differences of the gradient
        up, down = np.empty(len(at)), gradient.copy()
        for a in range(len(at)):
            middle = at[a]
            at[a] = middle + 1e-4
            _evaluate(model, feature, at, up)
            if exact:
                at[a] = middle - 1e-4
                _evaluate(model, feature, at, down)
            at[a] = middle
            for b in range(a + 1):
                out[a, b] = out[b, a] = (down[b] - up[b]) / (2e-4 if exact else 1e-4)
        _evaluate(model, feature, at, up)
        return
    for a in range(len(at)):
        for b in range(a + 1):
            row, total = d[EE + part[a] + part[b] + (part[b] > 0)], 0.0
            for i in range(design.shape[1]):
                total -= design[a, i] * design[b, i] * row[i]
            out[a, b] = out[b, a] = total


@kernel
def _direction(information: Matrix, gradient: Vector, step: Vector, root: Matrix) -> float:
    """Fill in Newton's step, damped until it climbs; return its product with the gradient."""
    size, damping, a = len(step), 1e-11, 0
    while a < size:
        pivot = 0.0
        for b in range(a + 1):
            pivot = information[a, b] + (a == b) * damping * (abs(information[a, a]) + 0.01)
            for k in range(b):
                pivot -= root[a, k] * root[b, k]
            root[a, b] = pivot / root[b, b] if b < a else math.sqrt(abs(pivot))
        a += 1
        if not pivot > 0:
            a, damping = 0, damping * 10
            if damping > 1e12:
                return math.nan
    promise = 0.0
    for a in range(size):
        total = gradient[a]
        for k in range(a):
            total -= root[a, k] * step[k]
        step[a] = total / root[a, a]
        promise += step[a] ** 2
    for a in range(size - 1, -1, -1):
        for k in range(a + 1, size):
            step[a] -= root[k, a] * step[k]
        step[a] /= root[a, a]
    return promise


@kernel
def _secant(information: Matrix, moved: Vector, before: Vector, after: Vector) -> bool:
    """Update the information as BFGS does, and return whether that was possible."""
    image, seen, expected = np.zeros(len(moved)), 0.0, 0.0
    for a in range(len(moved)):
        for b in range(len(moved)):
            image[a] += information[a, b] * moved[b]
        seen, expected = seen + (before[a] - after[a]) * moved[a], expected + image[a] * moved[a]
    for a in range(len(moved)):
        for b in range(len(moved)):
            change = (before[a] - after[a]) * (before[b] - after[b]) / seen
            information[a, b] += change - image[a] * image[b] / expected
    return seen > 0 and expected > 0


@kernel
def _climb(
    model: Model, feature: Feature, at: Vector, information: Matrix, exact: bool
) -> tuple[float, bool]:
    """Move ``at`` to a maximum; return the log-likelihood there, and whether it is one."""
    size, tolerance = len(at), _TOLERANCE if exact else _ROUNDING
    gradient, ahead, step, trial = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    root = np.empty((size, size))
    value, age, stuck, retreats = _evaluate(model, feature, at, gradient), 0, False, 0
    for _ in range(_MOST_STEPS if math.isfinite(value) else 0):
        if len(model[4]) and retreats > 20:  # at a cliff, where a group's mode jumps
            break
        if age == 0:  # the steps since the information was worked out
            _information(model, feature, at, gradient, information, exact)
        promise = _direction(information, gradient, step, root)
        if stuck or not promise > tolerance:
            if age == 0 or not (exact or stuck):
                return value, promise < _ROUNDING
            age, stuck = 0, False
            continue
        length, reached, stuck = 1.0, value, True
        for a in range(size):
            length = min(length, (_LONGEST_STEP + abs(at[a]) / 2) / abs(step[a]))
        for _ in range(12 if promise > _ROUNDING else 4):
            for a in range(size):
                trial[a] = at[a] + length * step[a]
            reached = _evaluate(model, feature, trial, ahead)
            if reached > value + 1e-4 * length * promise:
                stuck = False
                break
            length, retreats = length / 4, retreats + 1
        if stuck:
            _evaluate(model, feature, at, gradient)
            continue
        for a in range(size):
            step[a], at[a] = trial[a] - at[a], trial[a]
        cheap = len(model[4]) > 0 and age < 2 * size and _secant(information, step, gradient, ahead)
        value, gradient, ahead, age = reached, ahead, gradient, (age + 1) * cheap

    return value, False


@kernel
def maximise(
    model: Model,
    given: tuple[Matrix, Matrix, Matrix, Matrix],
    estimates: Matrix,
    information: Matrix,
    derivatives: Matrix,
    exact: bool,
) -> tuple[Vector, Mask]:
    """Fit each feature from its ``estimates``, unless NaN; return log-likelihoods and successes.

    ``derivatives`` gets as many leading rows of each feature's table as it has.
    """
    values, trials, offsets, weights = given
    count, n = values.shape
    reached, converged = np.full(count, -math.inf), np.zeros(count, np.bool_)
    predictors = np.zeros((VALUE, n))
    for j in range(count):
        if math.isnan(estimates[j, 0]):
            continue
        d = np.zeros((ROWS, n))
        feature = (values[j], trials[j], offsets[j], weights[j], predictors, np.zeros((2, n)), d)
        reached[j], converged[j] = _climb(model, feature, estimates[j], information[j], exact)
        for k in range(derivatives.shape[1]):
            for i in range(n):
                derivatives[j, k, i] = d[k, i]
    return reached, converged
