"""False edges of the graphical models where nothing is related, with their default settings.

Run ``python -m benchmarks.calibration_joint [STUDIES [METHOD ...]]``.
"""

import sys
from typing import Any

import numpy as np

import syntrophy as sy

METHODS = ["prior-glasso", "clime", "joint-glasso", "mixed-graphical", "poisson-field"]
TWO_TABLES = "Across two tables"
SCENARIOS: dict[str, dict[str, Any]] = {
    "6 taxa": {"features": 6},
    "10, one dominant": {"features": 10, "margins": "dominant"},
    "40, one dominant": {"features": 40, "margins": "dominant"},
    "80 rare": {"features": 80, "margins": "rare", "depth": (500, 50_000)},
    TWO_TABLES: {"features": 20, "margins": "dominant", "omics": {"mtb": 20}},
}


def false_edges(method: str, scenario: str, seed: int) -> int:
    """Count the pairs that are linked in one simulated study of 300 samples."""
    by = "group" if method.startswith("joint") else None
    samples = {"a": 150, "b": 150} if by else 300
    study = sy.simulate(graph="null", samples=samples, seed=seed, **SCENARIOS[scenario]).study
    edges = sy.fit(study, method, by=by, workers=1).edges
    if scenario == TWO_TABLES:
        edges = edges[edges["source_table"] != edges["target_table"]]
    return len(edges.drop_duplicates(["source", "target"]))


def main(studies: str = "20", *methods: str) -> None:
    """Print the mean number of false edges."""
    print("| Method |", " | ".join(SCENARIOS), "|\n|---|" + "--:|" * len(SCENARIOS))
    for method in methods or METHODS:
        counts = [[false_edges(method, s, seed) for seed in range(int(studies))] for s in SCENARIOS]
        print(f"| `{method}` |", " | ".join(f"{np.mean(c):.2f}" for c in counts), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
