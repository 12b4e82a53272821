"""Simulated tables with planted clusters."""

from dataclasses import replace
from functools import cache

import numpy as np

from examples import Example
from examples.factors import planted, reads, study_of
from syntrophy import Table


def grouped(seed=0, n=90, count=3, widths=(40, 30), strength=2.5, each=6, **design):
    """Return counts and concentrations in which each cluster raises its own features."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % count
    marks = np.eye(count)[truth]
    tables = {
        "taxa": reads(
            rng, planted(rng, marks, widths[0], each, strength), rng.uniform(2e3, 2e4, n)
        ),
        "mtb": np.exp(planted(rng, marks, widths[1], each, strength)),
    }
    return study_of(tables, {"type": np.array(list("abcdefgh"))[truth]}, **design), truth


@cache
def _study():
    return grouped(n=40, count=2, widths=(16, 12), strength=3, each=4)[0]


def _example(**settings):
    return lambda: Example(_study(), {"settings": {"subsamples": 3, "max_clusters": 3, **settings}})


@cache
def ailments(seed=0, n=300):
    """Return taxa and nine conditions: two sets of three go together, and age raises two more."""
    rng = np.random.default_rng(seed)
    hidden, age = rng.normal(size=(n, 2)), rng.normal(size=n)
    ill = planted(rng, np.c_[hidden, age], 9, 3, 1.5)[:, :9] > 1
    ill[:, 8] = rng.random(n) < 0.2
    taxa = reads(rng, planted(rng, hidden[:, :1], 20, 2, 1), rng.uniform(2e3, 2e4, n))
    study = study_of({"ill": ill * 1, "taxa": taxa}, {"age": age})
    own = study.tables["ill"]
    binary = Table.of(own.dense(), own.samples, own.features, "binary")
    return replace(study, tables={**study.tables, "ill": binary})


SETTINGS = {
    **{name: {} for name in ("snf", "weighted-snf", "icluster", "likelihood-clustering", "som")},
    **{name: {} for name in ("autosome", "convex-biclustering", "prototype-clustering")},
    "mdi": {"sweeps": 100},
    "group-icluster": {"sets": {"a": ["taxa0", "taxa1", "mtb0"], "b": ["mtb0", "mtb1", "mtb2"]}},
    "fuzzy-clustering": {"rules": "mtb=high -> high; mtb=neutral -> neutral; mtb=low -> low"},
}
EXAMPLES = {name: _example(**settings) for name, settings in SETTINGS.items()}
EXAMPLES["comorbidity"] = lambda: Example(ailments(), {}, ("ill1", "ill2"))
