"""Simulated tables with planted factors."""

from functools import cache, partial

import numpy as np
import pandas as pd

from examples import Example
from syntrophy import Study, Table
from syntrophy.core.study import Design


def study_of(tables, metadata=None, **design):
    """Make a study of arrays by name; those of integers are counts."""
    made = {}
    for name, values in tables.items():
        samples = pd.Index([f"S{i}" for i in range(len(values))])
        features = pd.DataFrame(index=[f"{name}{j}" for j in range(values.shape[1])])
        scale = "counts" if values.dtype.kind == "i" else "continuous"
        made[name] = Table.of(np.ascontiguousarray(values, float), samples, features, scale)
    return Study(made, pd.DataFrame(metadata, index=samples), Design(**design))


def planted(rng, scores, width, each=5, strength=1.5):
    """Return noise, in which factor k moves the k-th ``each`` features."""
    values = rng.normal(size=(len(scores), width))
    values[:, : each * scores.shape[1]] += strength * scores.repeat(each, axis=1)
    return values


def reads(rng, logs, depth):
    shares = np.exp(logs + rng.normal(0, 1, logs.shape[1]))
    return rng.poisson(shares / shares.sum(axis=1, keepdims=True) * depth[:, None])


@cache
def two_tables():
    rng = np.random.default_rng(0)
    subject = np.arange(60) // 3
    truth = rng.normal(size=(20, 1))[subject] + 0.5 * rng.normal(size=(60, 1))
    tables = {
        "taxa": reads(rng, planted(rng, truth, 14), rng.uniform(500, 5000, 60)),
        "mtb": np.exp(planted(rng, truth, 10)),
    }
    sheet = {
        "subject": subject.astype(str),
        "day": np.arange(60) % 3,
        "group": np.where(truth.reshape(20, 3).mean(axis=1) > 0, "ill", "well")[subject],
        "site": np.where(subject % 2, "north", "south"),
    }
    return study_of(tables, sheet, subject="subject", time="day")


def _example(**settings):
    return Example(two_tables(), {"settings": settings})


_LINKING = (
    "mfa rv consensus-pca multiple-coinertia cca regularized-cca sparse-cca multi-sparse-cca "
    "coinertia sparse-coinertia pls sparse-pls kernel-cca kernel-fusion joint-nmf inmf tucker "
    "sparse-cca-threshold sparse-cca-variance sparse-cca-elastic-net sparse-cca-kernel"
)
EXAMPLES = {
    **dict.fromkeys(_LINKING.split(), _example),
    **dict.fromkeys(
        ["pls-da", "sparse-pls-da", "opls", "n-pls", "sparse-pls-refit", "sparse-pls-da-refit"],
        partial(_example, outcome="group"),
    ),
    "meta-pca": partial(_example, study="site"),
    **dict.fromkeys(
        ["kmf", "set-cca"],
        partial(_example, sets={"a": ["taxa0", "taxa1", "mtb0"], "b": ["mtb5", "mtb6", "mtb7"]}),
    ),
}
