"""Simulated taxa and metabolites, in which taxon A makes metabolite B."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import syntrophy as sy
from examples import Example
from syntrophy.core.study import Design
from syntrophy.core.table import Table


def table_of(frame, scale):
    return Table.of(
        frame.to_numpy(float, copy=True), frame.index, pd.DataFrame(index=frame.columns), scale
    )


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


@cache
def with_modules():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(60, 3)).repeat(10, axis=1) + rng.normal(0, 0.7, (60, 30))
    values[:, 2] = values[:, 1] + rng.normal(0, 0.1, 60)
    counts = pd.DataFrame(rng.poisson(np.exp(5 + values))).add_prefix("t").add_prefix("s", axis=0)
    return sy.Study({"taxa": table_of(counts.rename(columns={"t1": "A", "t2": "B"}), "counts")})


def in_time():
    study = two_tables()
    return replace(study, metadata=study.metadata.assign(day=range(80)), design=Design(time="day"))


EXAMPLES = {
    "bipartite": lambda: Example(two_tables(), {}),
    "residual-spearman": lambda: Example(two_tables(), {}),
    "truncated-product": lambda: Example(two_tables(), {"settings": {"prior": [("A", "B", 0.01)]}}),
    "local-similarity": lambda: Example(in_time(), {}),
    "wgcna": lambda: Example(with_modules(), {}),
}
