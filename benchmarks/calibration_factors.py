"""How often unrelated simulated tables give a shared factor, and related ones do.

python -m benchmarks.calibration_factors [RUNS] [METHOD ...]
"""

import sys

import numpy as np
import pandas as pd

import syntrophy as sy
from syntrophy.core.study import Design

METHODS = ("mfa", "pls", "sparse-cca", "regularized-cca", "kernel-cca")
SAMPLES, FEATURES = 60, 150


def structured(rng, rows=SAMPLES):
    """Return a table with three factors of its own."""
    own = rng.normal(size=(rows, 3)) @ rng.normal(0, 0.4, (3, FEATURES))
    return own + rng.normal(size=own.shape)


def study_of(tables, sheet=None, **design):
    """Return a study of arrays; those of integers are counts."""
    samples, made = pd.Index([f"S{i}" for i in range(SAMPLES)]), {}
    for name, values in zip("ab", tables, strict=True):
        features = pd.DataFrame(index=[f"{name}{j}" for j in range(values.shape[1])])
        scale = "counts" if values.dtype.kind == "i" else "continuous"
        made[name] = sy.Table.of(values * 1.0, samples, features, scale)
    return sy.Study(made, pd.DataFrame(sheet, index=samples), Design(**design))


def unrelated(rng):
    """Independent samples."""
    return study_of([structured(rng), structured(rng)]), None


def heavy_tails(rng):
    """Put some samples far out."""
    return study_of([structured(rng) * rng.lognormal(0, 0.6, (SAMPLES, 1)) for _ in "ab"]), None


def same_depth(rng):
    """Two sparse count tables, sequenced to the same depths, which span a hundredfold."""
    depth = np.exp(rng.uniform(np.log(300), np.log(30_000), (SAMPLES, 1)))
    amounts = [np.exp(structured(rng) + rng.normal(0, 2, FEATURES)) for _ in "ab"]
    return study_of([rng.poisson(a / a.sum(axis=1, keepdims=True) * depth) for a in amounts]), None


def confounded(rng):
    """Six covariates move both tables, and are adjusted for."""
    sheet = pd.DataFrame(rng.normal(size=(SAMPLES, 6)), columns=list("uvwxyz"))
    tables = [structured(rng) + sheet.to_numpy() @ rng.normal(size=(6, FEATURES)) for _ in "ab"]
    return study_of(tables, sheet.to_dict("list")), " + ".join(sheet)


def repeated(rng):
    """Fifteen subjects with unequal numbers of samples drift over time; age is adjusted for."""
    subject = np.sort(np.r_[np.arange(15), rng.integers(15, size=SAMPLES - 15)])
    same = subject[:, None] == subject
    tables = [structured(rng, 15)[subject] + np.tril(same) @ structured(rng) / 2 for _ in "ab"]
    sheet = {"subject": subject, "day": np.arange(SAMPLES), "age": rng.normal(size=15)[subject]}
    return study_of(tables, sheet, subject="subject", time="day"), "age"


def one_shared(rng):
    """One factor moves a tenth of each table's features. A second shared factor is false."""
    tables, factor = [structured(rng), structured(rng)], rng.normal(size=(SAMPLES, 1))
    for table in tables:
        table[:, : FEATURES // 10] += 1.3 * factor
    return study_of(tables), None


def main(runs=200, methods=METHODS):
    """Print the share of runs with at least one factor at p <= 0.05, and with at least two."""
    for scenario in (unrelated, heavy_tails, same_depth, confounded, repeated, one_shared):
        found = {method: [] for method in methods}
        for run in range(runs):
            study, adjust = scenario(np.random.default_rng(run))
            for method, counts in found.items():
                fit = sy.fit(study, method, adjust=adjust, seed=run, workers=1)
                counts.append((fit.factors["p_value"] <= 0.05).sum())
        shares = {m: [np.mean(np.array(c) > k) for k in (0, 1)] for m, c in found.items()}
        row = "  ".join(f"{m} {one:.3f} ({two:.3f})" for m, (one, two) in shares.items())
        print(f"{scenario.__name__:12}{row}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or METHODS)
