"""Gaussian networks with known edges, for the tests of the graphical models."""

import numpy as np
import pandas as pd

from syntrophy import Study, Table
from syntrophy.core.study import Design


def chain(first, stop):
    return [(j, j + 1) for j in range(first, stop - 1)]


def draw(edges, n, p, rng, strength=0.4):
    """Return samples whose only partial correlations are those of ``edges``."""
    precision = np.eye(p)
    for i, j in edges:
        precision[i, j] = precision[j, i] = -strength * (-1) ** i
    return rng.multivariate_normal(np.zeros(p), np.linalg.inv(precision), n, method="cholesky")


def tables(metadata=None, subject=None, prefix=None, **given):
    """Make a study of arrays, each alone or with its scale. Features are named like 'y3'."""
    made = {}
    for name, values in given.items():
        values, scale = values if isinstance(values, tuple) else (values, "continuous")
        samples = pd.Index([f"S{i}" for i in range(len(values))])
        ids = pd.DataFrame(index=[f"{prefix or name}{j}" for j in range(values.shape[1])])
        made[name] = Table.of(np.ascontiguousarray(values, float), samples, ids, scale)
    return Study(made, pd.DataFrame(metadata, index=samples), Design(subject=subject))


def found(edges):
    """Return the edges as sorted pairs of feature numbers."""
    ends = zip(edges["source"], edges["target"], strict=True)
    return {tuple(sorted((int(a[1:]), int(b[1:])))) for a, b in ends}


def f1(edges, truth):
    return 2 * len(found(edges) & set(truth)) / (len(found(edges)) + len(truth))


def independent_counts(n, p, rng):
    """Return reads of unrelated taxa, at depths that differ a hundredfold."""
    shares = np.exp(rng.normal(0, 1.5, p) + rng.normal(0, 1, (n, p)))
    depths = np.exp(rng.uniform(np.log(300), np.log(30_000), n)).astype(int)
    return rng.multinomial(depths, shares / shares.sum(axis=1, keepdims=True))
