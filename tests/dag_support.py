"""Planted directed graphs, and every graph of a few nodes."""

from functools import cache
from itertools import combinations, permutations

import numpy as np
import pandas as pd

import syntrophy as sy

PLAIN = {"continuous": "raw", "robust_test": False}


def study_with(**tables):
    """Make a study of continuous tables, each a mapping of columns."""
    frames = {
        name: pd.DataFrame(table).rename(index="S{}".format) for name, table in tables.items()
    }
    return sy.Study(
        {
            name: sy.Table.of(frame.to_numpy(float), frame.index, frame.T[[]], "continuous")
            for name, frame in frames.items()
        },
        pd.DataFrame(),
    )


def sampled(arcs, n=600, seed=0, slope=0.7):
    """Draw from a linear graph, written as "ab bc" with parents before children in the alphabet."""
    rng = np.random.default_rng(seed)
    values = {name: rng.normal(size=n) for name in sorted(set(arcs) - {" "})}
    for parent, child in sorted((arc for arc in arcs.split() if arc[1:]), key=lambda a: a[1]):
        values[child] += slope * values[parent]
    return values


def arcs_of(network):
    return set(network.edges["source"] + network.edges["target"])


@cache
def all_dags(n_nodes):
    """Return every acyclic graph as a set of (parent, child)."""
    found = set()
    for order in permutations(range(n_nodes)):
        pairs = list(combinations(order, 2))
        for chosen in range(2 ** len(pairs)):
            found.add(frozenset(pair for k, pair in enumerate(pairs) if chosen >> k & 1))
    return sorted(found, key=sorted)


def parents_of(dag, n_nodes):
    return [sorted(a for a, b in dag if b == child) for child in range(n_nodes)]
