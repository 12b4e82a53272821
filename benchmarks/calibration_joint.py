"""False edges of the graphical models and Bayesian networks, with their default settings.

Run ``python -m benchmarks.calibration_joint [STUDIES [METHOD ...]]``.
"""

import sys
from typing import Any

import numpy as np

import syntrophy as sy

METHODS = ["prior-glasso", "clime", "joint-glasso", "mixed-graphical", "hill-climb", "pc", "iamb"]
TWO_TABLES = "Across two tables"
SCENARIOS: dict[str, dict[str, Any]] = {
    "6 taxa": {"features": 6},
    "10, one dominant": {"features": 10, "margins": "dominant"},
    "40, one dominant": {"features": 40, "margins": "dominant"},
    "80 rare": {"features": 80, "margins": "rare", "depth": (500, 50_000)},
    TWO_TABLES: {"features": 20, "margins": "dominant", "omics": {"mtb": 20}},
}
PLANTED: dict[str, dict[str, Any]] = {
    "15 taxa, band": {"features": 15},
    "60, random": {"features": 60, "graph": "random"},
    "60, hubs": {"features": 60, "graph": "hub"},
    "60, one dominant": {"features": 60, "margins": "dominant"},
}


def counted(method: str, scenario: str, seed: int) -> tuple[int, int, int]:
    """Count the true, the false and the planted pairs of one simulated study of 300 samples."""
    by = "group" if method.startswith("joint") else None
    kind = PLANTED.get(scenario) or {"graph": "null", **SCENARIOS[scenario]}
    simulation = sy.simulate(samples={"a": 150, "b": 150} if by else 300, seed=seed, **kind)
    edges = sy.fit(simulation.study, method, by=by, workers=1).edges
    if scenario == TWO_TABLES:
        edges = edges[edges["source_table"] != edges["target_table"]]
    found, planted = (
        set(map(frozenset, own[["source", "target"]].to_numpy()))
        for own in (edges, simulation.edges)
    )
    return len(found & planted), len(found - planted), len(planted)


def main(studies: str = "20", *methods: str) -> None:
    """Print the mean number of edges with no network, then recall / precision with one."""
    columns, seeds = [*SCENARIOS, *PLANTED], range(100, 100 + int(studies))
    print("| Method |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for method in methods or METHODS:
        cells = []
        for scenario in columns:
            true, false, planted = np.mean([counted(method, scenario, k) for k in seeds], axis=0)
            if scenario in PLANTED:
                cells.append(f"{true / planted:.0%} / {true / max(true + false, 1e-9):.0%}")
            else:
                cells.append(f"{false:.2f}")
        print(f"| `{method}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
