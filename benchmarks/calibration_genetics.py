"""Error rates of the scans and of heritability where nothing is associated.

Run with ``python -m benchmarks.calibration_genetics``. Rates are multiples of the level.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import syntrophy as sy

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from family_support import families, family_study, inherited, taxa

LEVELS = (0.05, 1e-3, 1e-4, 1e-5)


def scan_rates(method: str, frequency: float, prevalence: float, variants: int = 20_000) -> str:
    """Return the share of pairs below each level, over that level."""
    rng, pedigree = np.random.default_rng(1), families(60)
    counts = taxa(pedigree, np.repeat([prevalence, 1.0], [40, 5]), rng)
    on_x = method.startswith("x-")
    dosages = inherited(pedigree, np.full(variants, frequency), rng, on_x)
    settings = {"genotypes": dosages, "refit": 0, "max_pairs": variants * 45 // 19}
    study = family_study(pedigree, counts, block="family")
    result = sy.fit(study, method, settings=settings | ({"sex": "sex"} if on_x else {}), workers=1)
    tests, count = result.tests, result.details["scan"]["tests"].iloc[0]
    rates = [(tests["p_value"] <= level).sum() / count / level for level in LEVELS]
    return f"{count:,} tests: " + ", ".join(f"{rate:.2f}" for rate in rates)


def heritability_rates(test: str, prevalence: float) -> str:
    """Return the same for taxa that are not heritable."""
    rng, pedigree = np.random.default_rng(2), families(30)
    counts = taxa(pedigree, np.repeat([prevalence, 1.0], [3000, 5]), rng, heritability=0)
    settings = {"pedigree": pedigree, "test": test}
    result = sy.fit(family_study(pedigree, counts), "heritability", settings=settings, workers=1)
    p_values: pd.Series = result.effects["p_value"]
    return ", ".join(f"{(p_values <= level).mean() / level:.2f}" for level in LEVELS[:2])


if __name__ == "__main__":
    for case in [
        ("genome-scan", 0.02, 0.1),
        ("genome-scan", 0.3, 0.6),
        ("x-mixture", 0.02, 0.1),
        ("genome-scan", 0.02, 0.6),
        ("genome-scan", 0.3, 0.1),
        ("x-mixture", 0.3, 0.6),
    ]:
        print(*case, scan_rates(*case), flush=True)
    for test in ("permutation", "lr"):
        print("heritability", test, heritability_rates(test, 0.1), flush=True)
