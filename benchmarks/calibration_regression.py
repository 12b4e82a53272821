"""False and true edges of the regression networks on simulated studies.

Run ``python -m benchmarks.calibration_regression [STUDIES] [METHOD]...``.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from syntrophy.core.study import Design

METHODS = [
    "pairwise-linear",
    "pairwise-mixed",
    "pairwise-glm",
    "ridge",
    "log-contrast",
    "subcomposition",
    "lasso",
    "elastic-net",
    "scad",
    "mcp",
    "l0",
    "l-half",
    "group-lasso",
    "stability-lasso",
    "remmap",
    "gflasso",
    "reduced-rank",
    "sparse-reduced-rank",
]
NULLS: dict[str, dict[str, Any]] = {
    "Unrelated": {},
    "Repeated": {"repeats": 5, "missing": 0.05},
    "Two compositions": {"sequenced": True},
    "Both": {"sequenced": True, "repeats": 5},
}
PLANTED = {"Scattered": {"truth": "scattered"}, "Modules": {"truth": "modules"}}


def simulated(
    seed: int,
    truth: str | None = None,
    *,
    n: int = 150,
    p: int = 80,
    q: int = 40,
    repeats: int = 1,
    missing: float = 0,
    sequenced: bool = False,
) -> tuple[sy.Study, set[tuple[str, str]]]:
    """Return taxa in families of four and responses, with the arcs that were planted.

    Both tables follow the covariate "age", and depths span a factor of 30. Half of the responses
    depend on two of the commoner taxa: each on its own, or in "modules" of five that share them.
    """
    rng = np.random.default_rng(seed)
    subject, age = np.arange(n) // repeats, rng.normal(size=n)
    depth = np.exp(rng.uniform(np.log(2e3), np.log(6e4), n))

    def latent(width: int) -> Any:
        share = rng.uniform(0.1, 0.9, width) * (repeats > 1)
        own, lasting = rng.normal(size=(2, n, width))
        values = np.sqrt(1 - share) * own + np.sqrt(share) * lasting[subject]
        return values + 0.5 * np.roll(values, 1, axis=1) + np.outer(age, rng.normal(0, 0.3, width))

    def reads(logs: Any) -> Any:
        amounts = np.exp(1.2 * logs - np.linspace(0, 9, logs.shape[1]))
        return rng.poisson(depth[:, None] * amounts / amounts.sum(axis=1, keepdims=True))

    x, coef = latent(p), np.zeros((p, q))
    size = 5 if truth == "modules" else 1
    for first in range(0, q // 2, size) if truth else ():
        pair = 4 * rng.integers(p // 8) + np.array([0, 2])
        coef[pair, first : first + size] = [[0.45], [-0.45]]
    y = x @ coef + latent(q)
    if truth == "modules":
        y = x @ coef + 0.5 * latent(q) + 0.8 * rng.normal(size=(n, q // 5)).repeat(5, axis=1)
    y = reads(y) if sequenced else np.where(rng.uniform(size=y.shape) < missing, np.nan, np.exp(y))
    samples = pd.Index([f"S{k}" for k in range(n)])
    taxa = pd.DataFrame({"family": [f"F{j // 4}" for j in range(p)]}, [f"T{j}" for j in range(p)])
    others = pd.DataFrame(index=[f"M{k}" for k in range(q)])
    tables = {
        "taxa": sy.Table.of(1.0 * reads(x), samples, taxa, "counts"),
        "others": sy.Table.of(1.0 * y, samples, others, "counts" if sequenced else "continuous"),
    }
    metadata = pd.DataFrame({"age": age, "subject": subject}, samples)
    study = sy.Study(tables, metadata, Design(subject="subject" if repeats > 1 else None))
    return study, {(f"T{j}", f"M{k}") for j, k in np.argwhere(coef)}


def arcs(study: sy.Study, method: str, **settings: Any) -> set[tuple[str, str]]:
    """Return the arcs that a method finds, adjusted for age."""
    edges = sy.fit(study, method, settings=settings, adjust="age", workers=1).edges
    return set(zip(edges["source"], edges["target"], strict=True))


def main() -> None:
    """Print the share of unrelated studies with any edge, then recall and precision."""
    n_studies = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    nulls = [[simulated(s, **kind)[0] for s in range(n_studies)] for kind in NULLS.values()]
    planted = [[simulated(s, **kind) for s in range(n_studies // 5)] for kind in PLANTED.values()]
    print("| Method |", " | ".join([*NULLS, *PLANTED]), "|\n" + "|---" * 7 + "|")
    for method in sys.argv[2:] or METHODS:
        cells = [f"{np.mean([bool(arcs(s, method)) for s in kind]):.0%}" for kind in nulls]
        for kind in planted:
            found = [(arcs(study, method), truth) for study, truth in kind]
            hits, n_found, n_true = np.sum([(len(a & b), len(a), len(b)) for a, b in found], axis=0)
            cells.append(f"{hits / n_true:.0%} / {hits / max(n_found, 1):.0%}")
        print(f"| `{method}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
