"""How often each method reports clusters where there are none, and finds those that there are.

Run as ``python -m benchmarks.calibration_clusters [STUDIES] [METHOD ...]``.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import syntrophy as sy
from syntrophy.core.study import Design

SAMPLES, WIDTH = 100, 60
METHODS = {
    **{name: {} for name in ("snf", "icluster", "likelihood-clustering", "som", "autosome")},
    **{name: {} for name in ("convex-biclustering", "prototype-clustering")},
    "mdi": {},
}


def _study(rng, scores, depth=None, own=0.0, sheet=None, **design):
    """Return sparse counts and concentrations, of which each score moves ten features."""
    index = pd.Index([f"S{i}" for i in range(SAMPLES)])
    logs = rng.normal(size=(2, SAMPLES, WIDTH)) + own
    for table in logs:
        for score in scores.T:
            table[:, rng.choice(WIDTH, 10, replace=False)] += np.outer(score, [1, -1] * 5)
    shares = np.exp(logs[0] + rng.normal(0, 2, WIDTH))
    depth = rng.uniform(2e3, 2e4, SAMPLES) if depth is None else depth
    reads = rng.poisson(shares / shares.sum(axis=1, keepdims=True) * depth[:, None])
    tables = {
        name: sy.Table.of(values, index, pd.DataFrame(index=[f"f{j}" for j in range(WIDTH)]), scale)
        for name, values, scale in [("taxa", reads * 1.0, "counts"), ("mtb", logs[1], "continuous")]
    }
    return sy.Study(tables, pd.DataFrame(sheet, index), Design(**design))


def _subjects(rng):
    subject = np.arange(SAMPLES) // 10
    own = 1.5 * rng.normal(size=(2, 10, WIDTH))[:, subject]
    return _study(rng, _NONE, own=own, sheet={"who": subject}, subject="who")


def _apart(distance, second, rng):
    """Return two clusters this many standard deviations apart, in a score with little noise."""
    return _study(rng, 2 * (rng.normal(size=(SAMPLES, 1)) + distance * (second[:, None] - 0.5)))


def _straight(rng):
    """Return the concentrations alone, which have no zeros to bend them."""
    study = _apart(4, _HALF, rng)
    return sy.Study({"mtb": study.tables["mtb"]}, study.metadata)


def _one_table(values, scale):
    index, ids = (pd.Index(range(size)).astype(str) for size in values.shape)
    return sy.Study(
        {"taxa": sy.Table.of(values * 1.0, index, pd.DataFrame(index=ids), scale)},
        pd.DataFrame(index=index),
    )


def turnover(rng, gradient):
    """Return counts of taxa that come and go along a gradient, which bends into an arch."""
    logs = rng.normal(size=(SAMPLES, WIDTH)) + np.outer(gradient, rng.normal(0, 3, WIDTH))
    shares = special.softmax(logs + rng.normal(0, 2, WIDTH), axis=1)
    return _one_table(rng.poisson(shares * rng.uniform(2e3, 2e4, (SAMPLES, 1))), "counts")


def switches(rng, gradient):
    """Return binary features, of which six have log odds that rise by 3 along each unit."""
    odds = np.outer(gradient, 3 * (np.arange(WIDTH) < 6)) - 1
    return _one_table(rng.random(odds.shape) < special.expit(odds), "binary")


_NONE, _HALF = np.empty((SAMPLES, 0)), np.arange(SAMPLES) % 2
SCENARIOS = {
    "noise": lambda rng: _study(rng, _NONE),
    "8 gradients": lambda rng: _study(rng, rng.normal(size=(SAMPLES, 8))),
    "flat gradient": lambda rng: _study(rng, rng.uniform(-2, 2, (SAMPLES, 1))),
    "steep flat gradient": lambda rng: _study(rng, rng.uniform(-8, 8, (SAMPLES, 1))),
    "arch": lambda rng: turnover(rng, rng.normal(size=SAMPLES)),
    "binary gradient": lambda rng: switches(rng, rng.normal(size=SAMPLES)),
    "two depths": lambda rng: _study(rng, _NONE, 300 * 100**_HALF * rng.uniform(1, 2, SAMPLES)),
    "10 subjects": _subjects,
    "batch": lambda rng: _study(rng, 3.0 * _HALF[:, None], sheet={"batch": _HALF}),
    "4 SD apart, no arch": _straight,
    **{f"{d} SD apart": partial(_apart, d, _HALF) for d in (4, 6)},
    **{f"15%, {d} SD apart": partial(_apart, d, np.arange(SAMPLES) < 15) for d in (5, 8)},
}

# Here samples really pile up, since few taxa are left to change at the ends. It is a known limit.
KINDS = {"long flat arch": lambda rng: turnover(rng, rng.uniform(-2, 2, SAMPLES)), **SCENARIOS}


def reported(method, scenario, studies):
    """Return the number of clusters that the method reports in each simulated study."""
    options = {"adjust": "batch"} if scenario == "batch" else {}
    settings = {"subsamples": 0, **METHODS[method]}
    made = (KINDS[scenario](np.random.default_rng(seed)) for seed in range(studies))
    return np.array([sy.fit(one, method, settings=settings, **options).count for one in made])


def main(studies=40, *methods):
    """Print the share of studies with any clusters, or with just the two that were planted."""
    print("| Method |", " | ".join(KINDS), "|")
    for method in methods or METHODS:
        counts = {name: reported(method, name, int(studies)) for name in KINDS}
        shares = [np.mean(c == 2 if "apart" in name else c > 1) for name, c in counts.items()]
        print(f"| `{method}` |", " | ".join(f"{share:.0%}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
