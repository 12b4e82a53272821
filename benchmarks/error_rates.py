"""False-positive rate and power of ``compare``: ``python -m benchmarks.error_rates [PATTERN ...]``.

Each cell is the percentage of studies in which a test rejects at the 5% level: by its p-value, or
for edges and nodes by any q-value. The margins and graphs of the simulations take turns.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import UnavailableError, public
from syntrophy.simulation.margins import sequence

LEVEL = 0.05
MARGINS = ("log-normal", "zinb", "rare", "dirichlet-multinomial")
GRAPHS = ("band", "cluster", "scale-free")
DEPTHS = {"a": (1_000, 4_000), "b": (10_000, 40_000)}
Pairs = set[frozenset[str]]
Maker = Callable[[int], tuple[sy.Study, Pairs]]


def simulated(seed: int, **scenario: Any) -> tuple[sy.Study, Pairs]:
    """Return a study, and the pairs whose association differs between its groups."""
    usual = {"samples": {"a": 80, "b": 80}, "features": 25}
    usual |= {"margins": MARGINS[seed % len(MARGINS)], "graph": GRAPHS[seed % len(GRAPHS)]}
    simulation = sy.simulate(seed=seed, **usual | scenario)
    first, *_, last = simulation.by_group.values()
    ids = simulation.study.tables["taxa"].features.index
    return simulation.study, {frozenset(ids[pair]) for pair in np.argwhere(first != last)}


def as_proportions(seed: int, **scenario: Any) -> tuple[sy.Study, Pairs]:
    """Return a simulated study whose depths were divided out."""
    study, changed = simulated(seed, **scenario)
    table = study.tables["taxa"]
    shares = table.dense() / np.maximum(table.depth, 1)[:, None]
    closed = sy.Table.of(shares, table.samples, table.features, "proportions")
    return replace(study, tables={"taxa": closed}), changed


def unlinked(seed: int) -> tuple[sy.Study, Pairs]:
    """Return a study whose second group has the taxa of the first, and no associations."""
    study, _ = simulated(seed, samples=_LARGE)
    table, rng = study.tables["taxa"], np.random.default_rng(seed)
    second = (study.column("group") == "b").to_numpy()
    reads = table.dense().copy()
    shares = rng.permuted(reads[second] / np.maximum(table.depth[second, None], 1), axis=0)
    reads[second] = sequence(shares, table.depth[second], rng)
    shuffled = sy.Table.of(reads, table.samples, table.features, "counts")
    return replace(study, tables={"taxa": shuffled}), set()


def random_split(name: str, seed: int) -> tuple[sy.Study, Pairs]:
    """Return a public table with its samples dealt into two groups at random."""
    study = sy.read(public(name))
    halves = np.random.default_rng(seed).permutation(len(study.samples)) % 2
    metadata = pd.DataFrame({"group": np.array(["a", "b"])[halves]}, study.samples)
    return replace(study, metadata=metadata), set()


def _simulation(**scenario: Any) -> Maker:
    return partial(simulated, **scenario)


_UNEQUAL, _THREE = {"a": 40, "b": 200}, dict.fromkeys("abc", 80)
_LARGE = dict.fromkeys("ab", 150)
SCENARIOS: dict[str, Maker] = {
    "no difference": _simulation(),
    "depth only": _simulation(depth=DEPTHS),
    "depth only, proportions": partial(as_proportions, depth=DEPTHS),
    "mean abundance only": _simulation(shift=1),
    "40 against 200": _simulation(samples=_UNEQUAL),
    "repeated measures": _simulation(repeats=4),
    "paired": _simulation(paired=True),
    "three groups": _simulation(samples=_THREE),
    "rewired": _simulation(samples=_LARGE, rewired=3),
    "rewired, 40 against 200": _simulation(samples=_UNEQUAL, rewired=3),
    "rewired, depth and abundance": _simulation(samples=_LARGE, rewired=3, depth=DEPTHS, shift=1),
    "edges lost": unlinked,
    "random splits of amgut2": partial(random_split, "amgut2/counts.tsv"),
}


def findings(comparison: sy.Comparison, changed: Pairs) -> dict[str, float]:
    """Return what each test reported."""
    edges = comparison.differential_edges
    found = set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))
    reported = {
        "any edge": len(found) > 0,
        "edge recall": len(found & changed) / len(changed) if changed else np.nan,
        "edge FDR": len(found - changed) / max(len(found), 1) if changed else np.nan,
        "any node": (comparison.node_tests["q_value"] <= LEVEL).any(),
    }
    singly = {
        "{}": comparison.global_tests,
        "overlap, {}": comparison.overlap,
        "Rand index, {}": comparison.module_agreement,
    }
    for name, table in singly.items():
        first = table.drop_duplicates("property")  # the overall test, where there is one
        reported |= {name.format(row.property): row.p_value <= LEVEL for row in first.itertuples()}
    return reported


def rates(name: str, seeds: range, **options: Any) -> pd.Series:
    """Return the column of one scenario."""
    rows = []
    for seed in seeds:
        study, changed = SCENARIOS[name](seed)
        rows.append(findings(sy.compare(study, by="group", seed=seed, **options), changed))
    return pd.DataFrame(rows, dtype=float).mean()


def main() -> None:
    """Print the table for the scenarios whose names match."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.error_rates", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'depth*'")
    parser.add_argument("--method", default="direct")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--permutations", type=int, default=99)
    given = parser.parse_args()
    seeds, columns = range(given.first, given.first + given.studies), {}
    options = {"method": given.method, "permutations": given.permutations, "workers": 1}
    for name in SCENARIOS:
        if any(fnmatch(name, pattern) for pattern in given.patterns):
            try:
                columns[name] = rates(name, seeds, **options)
                print(f"{name}: done", file=sys.stderr)
            except UnavailableError as reason:
                print(f"{name}: skipped, as {reason}", file=sys.stderr)
    print(f"| Test | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for test, row in pd.DataFrame(columns).iterrows():
        cells = ("" if np.isnan(rate) else f"{100 * rate:.1f}" for rate in row)
        print(f"| {test} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
