"""The genome scan beside geepack, per variant and taxon, on simulated families.

Run as a module, it prints the scan's peak memory for more and more variants.
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, counts, run_r

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from family_support import families, family_study, inherited, taxa, write_plink

_FOLDER = tempfile.TemporaryDirectory()
_TAXA, _PEER_VARIANTS, _PEER_TAXA = 50, 10, 5
_GEEPACK = """t(mapply(function(v, j) {
  d <- data.frame(y = Y[, j], g = G[, v], f = rep(seq_len(nrow(Y) / 4), each = 4))
  zero <- geeglm(I(1 * (y == 0)) ~ g, binomial, d, id = f, corstr = "exchangeable")
  count <- geeglm(log(y) ~ g, gaussian, d[d$y > 0, ], id = f, corstr = "exchangeable")
  c(coef(count)[2], coef(zero)[2])
}, rep(seq_len(ncol(G)), each = ncol(Y)), seq_len(ncol(Y))))"""


def _load(variants: int = 10_000) -> tuple[sy.Study, Path, pd.DataFrame]:
    rng, pedigree = np.random.default_rng(0), families(100)
    dosages = inherited(pedigree, rng.uniform(0.05, 0.5, variants), rng)
    study = family_study(pedigree, taxa(pedigree, rng.uniform(0.2, 0.9, _TAXA), rng))
    chromosomes = np.sort(rng.integers(1, 23, variants))
    return study, write_plink(Path(_FOLDER.name) / "g.bed", pedigree, dosages, chromosomes), dosages


def _ours(given: Any) -> Any:
    sy.fit(given[0], "genome-scan", settings={"genotypes": given[1]}, workers=1)
    return given


def _peer(given: Any) -> Timed:
    """Time a few pairs, and scale that up to all."""
    study, _, dosages = given
    some = {"Y": counts(study).iloc[:, :_PEER_TAXA], "G": dosages.iloc[:, :_PEER_VARIANTS]}
    timed = run_r(["geepack"], _GEEPACK, **some)
    scale = dosages.shape[1] * _TAXA / (_PEER_VARIANTS * _PEER_TAXA)
    return timed._replace(cpu_seconds=timed.cpu_seconds * scale)


def _agree(given: Any, theirs: Any) -> tuple[bool, str]:
    study, _, dosages = given
    some = dosages.iloc[:, :_PEER_VARIANTS]
    table = counts(study).iloc[:, :_PEER_TAXA]
    few = family_study(families(100), table.assign(rest=1), block="family")  # no empty samples
    keys = pd.MultiIndex.from_product([list(some), list(table), ["count", "zero"]])
    gaps = []
    for refit in (_PEER_VARIANTS * (_PEER_TAXA + 1), 0):
        settings = {"genotypes": some, "offset": "none", "refit": refit}
        effects = sy.fit(few, "genome-scan", settings=settings).effects
        ours = effects.set_index(["term", "feature", "part"])["estimate"][keys]
        gaps.append(np.abs(ours.to_numpy() - np.ravel(theirs)).max())
    return gaps[0] < 1e-3, f"slopes within {gaps[0]:.0e} refitted, {gaps[1]:.0e} in one step"


CASES = [
    Case("genome-scan, 400 people, 10,000 x 50", _load, _ours, "geepack", _peer, _agree, target=100)
]

if __name__ == "__main__":
    _ours(_load(1000))
    for size in (10_000, 100_000):
        loaded = _load(size)
        tracemalloc.start()
        _ours(loaded)
        print(f"{size:,} variants: {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB at the peak")
        tracemalloc.stop()
