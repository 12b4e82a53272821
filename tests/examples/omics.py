"""Simulated taxa and metabolites, in which taxon A makes metabolite B."""

from functools import cache

import numpy as np
import pandas as pd

import syntrophy as sy
from syntrophy.core.table import Table


def table_of(frame, scale):
    return Table.of(frame.to_numpy(float), frame.index, pd.DataFrame(index=frame.columns), scale)


@cache
def two_tables():
    counts = sy.simulate(samples=80, features=14, seed=3).study.tables["taxa"].to_frame()
    rng = np.random.default_rng(0)
    cause = rng.normal(size=80)

    def follower(noise):
        return np.exp(1.5 * cause + noise * rng.normal(size=80))

    depth = counts.sum(axis=1).to_numpy() / 100
    counts = counts.assign(
        A=rng.poisson(depth * follower(0.1)), C=rng.poisson(depth * follower(0.7))
    )
    acids = pd.DataFrame(rng.lognormal(9, 1, (80, 10)), counts.index).add_prefix("acid")
    acids["B"] = 1000 * follower(0.3)
    acids["D"] = acids["B"] * rng.lognormal(0, 0.6, 80)
    metadata = pd.DataFrame(
        {
            "crp": np.where(np.arange(80) < 5, np.nan, follower(0.8)),
            "site": np.resize(["a", "b", "c"], 80),
            "arm": np.resize(["x", "y"], 80),
            "label": [f"s{k}" for k in range(80)],
        },
        counts.index,
    )
    tables = {"taxa": table_of(counts, "counts"), "acids": table_of(acids, "continuous")}
    return sy.Study(tables, metadata)


EXAMPLES = {}
