"""How often the plain correlations find an edge among independent taxa.

Run ``python -m benchmarks.calibration_marginal [TABLES]``. All tables are simulated.
"""

import sys
from contextlib import suppress
from typing import Any

import numpy as np

import syntrophy as sy
from benchmarks.harness import UnavailableError, public

METHODS = ("pearson", "spearman", "kendall", "bicor")
SHAPES = ((150, 100), (400, 10), (25, 100))
FIRST_SEED = 1000  # the corrections' constants were set on lower seeds


def generators() -> dict[str, dict[str, Any]]:
    """Return the settings of each kind of table by name."""
    plain = ("log-normal", "zinb", "structural-zeros", "dominant")
    found: dict[str, dict[str, Any]] = {name: {"margins": name} for name in plain}
    found["rare"] = {"margins": "rare", "depth": (500, 50_000)}
    found["dirichlet"] = {"margins": "dirichlet-multinomial", "depth": (200, 50_000)}
    found["two depths"] = {"depth": {"a": (1_000, 4_000), "b": (10_000, 40_000)}}
    found["5 samples a subject"] = {"repeats": 5}
    found["hidden groups"] = {"shift": 1}
    found["known groups"] = {"shift": 1}
    for name, path in (("amgut2", "counts.tsv"), ("kim_adenomas", "genera.counts.tsv")):
        with suppress(UnavailableError):
            found[name] = {"like": sy.read(public(f"{name}/{path}"))}
    return found


def empty_shares(name: str, settings: dict[str, Any], n: int, p: int, tables: int) -> Any:
    """Return, for each method, the share of tables of independent taxa that give no edge."""
    grouped = name.endswith(("groups", "depths"))
    size = {"samples": {"a": n // 2, "b": n - n // 2} if grouped else n, "features": p}
    adjust = "group" if name == "known groups" else None
    empty = []
    for seed in range(FIRST_SEED, FIRST_SEED + tables):
        study = sy.simulate(graph="null", seed=seed, **size, **settings).study
        empty.append([sy.fit(study, m, adjust=adjust, workers=1).edges.empty for m in METHODS])
    return np.mean(empty, axis=0)


def main() -> None:
    """Print one row for each kind of table."""
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print(f"Percent of {tables} tables with no edge: {' / '.join(METHODS)}\n")
    print("| Table |", " | ".join(f"{n} samples, {p} taxa" for n, p in SHAPES), "|")
    print("|---" * (len(SHAPES) + 1) + "|")
    for name, settings in generators().items():
        shares = (empty_shares(name, settings, n, p, tables) for n, p in SHAPES)
        cells = (" / ".join(f"{100 * share:.0f}" for share in cell) for cell in shares)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
