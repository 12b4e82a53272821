"""How often two unrelated tables get any edge between them.

Run as ``python -m benchmarks.calibration_omics [STUDIES] [METHOD...]``.
"""

import sys
from typing import Any

import syntrophy as sy
from benchmarks.omics_studies import of_one_depth, unrelated

DESIGNS: dict[str, dict[str, Any]] = {
    "100 x 1": {},
    "30 x 1": {"subjects": 30},
    "50 x 2": {"subjects": 50, "visits": 2},
    "20 x 6": {"subjects": 20, "visits": 6},
    "20 x 6, AR 0.5": {"subjects": 20, "visits": 6, "memory": 0.5},
    "20 x 6, AR 0.5, no time": {"subjects": 20, "visits": 6, "memory": 0.5, "timed": False},
    "8 x 20, AR 0.8, no time": {"subjects": 8, "visits": 20, "memory": 0.8, "timed": False},
    "1 x 60, AR 0.7": {"subjects": 1, "visits": 60, "memory": 0.7},
    "One depth": {"samples": 300, "taxa": 8},
}
METHODS = [
    *("direct", "pearson", "bipartite", "residual-spearman"),
    *("mf-pccor", "first-order", "local-similarity"),
]


def share_with_edges(method: str, design: dict[str, Any], studies: int) -> float:
    """Return the share of simulated studies with an edge between their tables."""
    found = 0
    for seed in range(studies):
        # Each pair of tables has surrogates of its own, so those within tables can be spared.
        settings = {"pairs": "between"} if method == "local-similarity" else {}
        study = (of_one_depth if "samples" in design else unrelated)(seed, **design)
        edges = sy.fit(study, method, adjust="age", settings=settings, workers=1).edges
        found += (edges["source_table"] != edges["target_table"]).any()
    return found / studies


def main(studies: str = "200", *methods: str) -> None:
    """Print a row for each method, and a column for each design of subjects x visits."""
    print("| Method |", " | ".join(DESIGNS), "|")
    for method in methods or METHODS:
        cells = [
            f"{share_with_edges(method, design, int(studies)):.0%}"
            if method != "local-similarity"
            or (design.get("visits", 1) > 3 and "timed" not in design)
            else ""
            for design in DESIGNS.values()
        ]
        print(f"| `{method}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
