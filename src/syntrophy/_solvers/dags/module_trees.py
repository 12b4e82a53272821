"""Modules of features whose samples fall into groups, each with a normal-gamma prior."""

from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector

# For standardised values: a mean of 0 worth a tenth of a value, and a variance of 1 worth two.
_MEAN_WEIGHT, _SHAPE, _RATE = 0.1, 1.0, 1.0
_LEAST_LEAF, _LEAST_SHARE = 5, 0.1


def _posterior(count: Matrix, total: Matrix, squares: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    weight = count + _MEAN_WEIGHT
    return weight, _SHAPE + count / 2, _RATE + (squares - total * total / weight) / 2


def evidence(count: Matrix, total: Matrix, squares: Matrix) -> Matrix:
    """Return the log marginal likelihood of values that share a mean and a variance."""
    weight, shape, rate = _posterior(count, total, squares)
    of_variance = special.gammaln(shape) - shape * np.log(rate)
    of_variance -= special.gammaln(_SHAPE) - _SHAPE * np.log(_RATE)
    return of_variance + (np.log(_MEAN_WEIGHT / weight) - count * np.log(2 * np.pi)) / 2


class Tree(NamedTuple):
    """Each sample's leaf; and the regulator, the cut and the gain in evidence of each split."""

    leaf: Indices
    regulators: list[int]
    cuts: list[float]
    gains: list[float]


def grow(members: Matrix, regulators: Matrix, critical: float, most: int) -> Tree:
    """Split the samples on the regulators, best first, at most ``most`` times.

    Both matrices have samples in columns. The evidence takes members for independent, which they
    are not. So a split must also give their mean profile a deviance of ``critical``.
    """
    n, order = members.shape[1], np.argsort(regulators, axis=1)
    total, squares = members.sum(axis=0), (members * members).sum(axis=0)
    least = max(_LEAST_LEAF, int(_LEAST_SHARE * n))
    tree = Tree(np.zeros(n, np.int64), [], [], [])

    def best(leaf: int) -> tuple[float, int, float]:
        inside = tree.leaf == leaf
        if (size := int(inside.sum())) < 2 * least:
            return 0.0, 0, 0.0
        rows = order[inside[order]].reshape(len(order), size)
        low, at = np.arange(least, size - least + 1), slice(least - 1, size - least)
        whole = np.array([len(members) * size, total[inside].sum(), squares[inside].sum()])
        below: list[Matrix] = [
            low * np.float64(len(members)),
            *(part[rows].cumsum(axis=1)[:, at] for part in (total, squares)),
        ]
        gain = evidence(*below) + evidence(*(w - b for w, b in zip(whole, below, strict=True)))
        between = (below[1] - whole[1] * low / size) ** 2 * size / (low * (size - low))
        explained = between / max(size * total[inside].var(), 1e-300)
        values = np.take_along_axis(regulators, rows, axis=1)
        distinct = np.diff(values, axis=1)[:, at] > 1e-12
        gain[~distinct | (explained < -np.expm1(-critical / (size - 2)))] = -np.inf
        k, place = divmod(int(gain.argmax()), gain.shape[1])
        cut = values[k, low[place] - 1 : low[place] + 1].mean()
        return float(gain[k, place] - evidence(*whole)), k, float(cut)

    offers = [best(0)]
    while len(tree.cuts) < most and max(offers)[0] > 0:
        leaf = offers.index(max(offers))
        gain, regulator, cut = offers[leaf]
        tree.leaf[(tree.leaf == leaf) & (regulators[regulator] > cut)] = len(offers)
        tree.regulators.append(regulator)
        tree.cuts.append(cut)
        tree.gains.append(gain)
        if len(tree.cuts) < most:
            offers[leaf] = best(leaf)
            offers.append(best(len(offers)))
    return tree


def affinity(values: Matrix, inside: Indices, leaf: Indices) -> Vector:
    """Return each row's log Bayes factor for sharing the leaves of the other rows ``inside``."""
    marks = (leaf[:, None] == np.arange(leaf.max() + 1)).astype(np.float64)
    own = np.array([np.ones(values.shape) @ marks, values @ marks, (values * values) @ marks])
    others = np.repeat(own[:, inside].sum(axis=1, keepdims=True), len(values), axis=1)
    others[:, inside] -= own[:, inside]
    return (evidence(*(others + own)) - evidence(*others)).sum(axis=1) - evidence(*own.sum(axis=2))


def two_way_gibbs(
    values: Matrix, n_modules: int, n_groups: int, sweeps: int, rng: np.random.Generator
) -> Indices:
    """Return each row's module after each sweep. A module sorts the columns into groups of its own.

    All assignments are equally likely beforehand. Means and variances are drawn too, so that all
    rows move at once, and then all columns.
    """
    squared, first = values * values, np.arange(n_modules)[:, None] * n_groups
    seeds = values[rng.choice(len(values), n_modules, replace=n_modules > len(values))]
    module, drawn = (values @ seeds.T).argmax(axis=1), np.empty((sweeps, len(values)), np.int64)
    group = None
    for sweep in range(sweeps):
        marks = (module == np.arange(n_modules)[:, None]).astype(np.float64)
        sums = np.broadcast_arrays(marks.sum(axis=1)[:, None], marks @ values, marks @ squared)
        if group is None:
            group = sums[1].argsort(axis=1).argsort(axis=1) * n_groups // values.shape[1]
        count, total, squares = (
            np.bincount((first + group).ravel(), part.ravel(), n_modules * n_groups)
            for part in sums
        )
        weight, shape, rate = _posterior(count, total, squares)  # type: ignore[arg-type]
        precision = rng.gamma(shape) / rate
        mean = rng.normal(total / weight, 1 / np.sqrt(weight * precision))
        # A value's log density is these times 1, itself and its square.
        terms = (
            np.array([np.log(precision) - precision * mean**2, 2 * precision * mean, -precision])
            / 2
        )
        fit = terms.reshape(3, n_modules, n_groups).transpose(1, 2, 0) @ np.stack(sums, axis=1)
        group = _draw(np.ascontiguousarray(fit.swapaxes(0, 1)), rng)
        level, slope, bend = terms.take(first + group, axis=1)
        fit = level.sum(axis=1)[:, None] + slope @ values.T + bend @ squared.T
        module = drawn[sweep] = _draw(fit, rng)
    return drawn


def _draw(log_weights: Matrix, rng: np.random.Generator) -> Indices:
    """Draw positions along the first axis."""
    running = np.exp(np.maximum(log_weights - log_weights.max(axis=0), -40))
    for k in range(1, len(running)):
        running[k] += running[k - 1]
    return np.asarray((running < rng.random(running.shape[1:]) * running[-1]).sum(axis=0))
