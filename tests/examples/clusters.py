"""Simulated tables with planted clusters."""

from functools import cache

import numpy as np

from examples import Example
from examples.factors import planted, reads, study_of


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
    return lambda: Example(_study(), {"settings": {"resamples": 3, "max_clusters": 3, **settings}})


EXAMPLES = dict.fromkeys(["snf", "weighted-snf"], _example())
