"""Networks between tables, mixed-model residuals and modules, beside the R that does each job."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, run_r, same_edges
from benchmarks.omics_studies import table_of, with_modules
from syntrophy._solvers.regression.mixed import Grouping, fit_mixed
from syntrophy.core.study import Design
from syntrophy.workflow.comparison.agreement import adjusted_rand

_LME4 = """sapply(seq_len(ncol(Y)), function(j) {
  y <- Y[, j]; resid(lmer(y ~ X + (1 | subject), control=quiet, na.action=na.exclude))})"""
_LME4_SETUP = """subject <- factor(S[, 1]); warm <- lmer(Y[, 1] ~ X + (1 | subject))
quiet <- lmerControl(calc.derivs=FALSE, check.conv.singular="ignore")"""
_WGCNA = """
power <- pickSoftThreshold(X, networkType="signed", verbose=0)$powerEstimate
if (is.na(power)) power <- 12
apart <- 1 - TOMsimilarity(adjacency(X, type="signed", power=power), verbose=0)
cut <- cutreeDynamic(fastcluster::hclust(as.dist(apart), "average"), distM=apart, deepSplit=2,
                     pamRespectsDendro=FALSE, minClusterSize=20, verbose=0)
mergeCloseModules(X, cut, cutHeight=0.25, verbose=0)$colors"""
_BIPARTITE = """R <- cor(X, Y, method="spearman"); n <- nrow(X)
P <- 2 * pt(-abs(R) * sqrt((n - 2) / (1 - R^2)), n - 2)
e <- which(matrix(p.adjust(P, "BH"), nrow(R)) <= 0.05, arr.ind=TRUE)
cbind(rownames(R)[e[, 1]], colnames(R)[e[, 2]])"""
_FIRST_ORDER = """R <- cor(X, method="spearman"); best <- abs(R)
for (z in seq_len(ncol(R))) {
  r <- R[, z]; r[abs(r) >= 0.9] <- NA
  best <- pmax(best, abs(R - tcrossprod(r)) / tcrossprod(sqrt(1 - r^2)), na.rm=TRUE)}
max(best[upper.tri(best)])"""
_LOCAL = """n <- nrow(X); pair <- which(upper.tri(diag(ncol(X))), arr.ind=TRUE)
score <- function(Z) {
  a <- t(Z)[pair[, 1], ]; b <- t(Z)[pair[, 2], ]; best <- 0
  for (d in -1:1) {
    up <- down <- 0
    for (t in max(1, 1 - d):min(n, n - d)) {
      x <- a[, t] * b[, t + d]; up <- pmax(up + x, 0); down <- pmax(down - x, 0)
      best <- pmax(best, up, down)}}
  best / (n - 1)}
Z <- scale(X); null <- replicate(100, score(apply(Z, 2, sample))); max(score(Z))"""
PLAIN = {"continuous": "raw", "min_membership": -1}


def repeated_measures() -> dict[str, pd.DataFrame]:
    """Return 500 responses of 50 subjects in 300 samples, a fifth with gaps, and 4 covariates."""
    rng = np.random.default_rng(0)
    subject = rng.integers(50, size=300)
    responses = rng.normal(size=(50, 500))[subject] * rng.random(500) + rng.normal(size=(300, 500))
    responses[:, :100][rng.random((300, 100)) < 0.1] = np.nan
    arrays = {"Y": responses, "X": rng.normal(size=(300, 4)), "S": subject}
    return {name: pd.DataFrame(array) for name, array in arrays.items()}


def _residuals(given: dict[str, pd.DataFrame]) -> np.ndarray:
    y, x, subject = (given[name].to_numpy() for name in "YXS")
    return fit_mixed(y, x, Grouping(subject[:, 0])).residuals


def _close(ours: Any, theirs: Any) -> tuple[bool, str]:
    gap = np.nanmax(np.abs(ours - np.array(theirs, float)))
    return gap < 1e-3, f"within {gap:.0e}"


def one_table(samples: int, features: int, modules: int) -> sy.Study:
    """Return a simulated table with modules."""
    return sy.Study({"X": table_of(with_modules(samples, features, modules), "x")})


def time_series(samples: int, features: int) -> sy.Study:
    """Return a simulated table whose samples are one series."""
    study = one_table(samples, features, 12)
    days = pd.DataFrame({"day": range(samples)}, study.samples)
    return replace(study, metadata=days, design=Design(time="day"))


def two_tables(samples: int, narrow: int, wide: int) -> sy.Study:
    """Return two simulated tables that share some modules."""
    values = with_modules(samples, narrow + wide, 200)
    return sy.Study(
        {"X": table_of(values[:, :narrow], "x"), "Y": table_of(values[:, narrow:], "y")}
    )


def _in_r(package: str, code: str, study: sy.Study) -> Timed:
    return run_r([package], code, **{name: t.to_frame() for name, t in study.tables.items()})


def _same_modules(network: sy.Network, labels: Any) -> tuple[bool, str]:
    ours, theirs = network.nodes["module"].to_numpy(), np.array(labels, np.int64)
    index = adjusted_rand(ours, theirs)
    return index > 0.95, f"{ours.max()} and {len(set(labels) - {0})} modules, Rand {index:.3f}"


def _same_largest(network: sy.Network, largest: float) -> tuple[bool, str]:
    return _close(network.edges["estimate"].abs().max(), largest)


def _fit(method: str, **settings: Any) -> Any:
    return partial(sy.fit, method=method, settings=settings, workers=1)


CASES = [
    Case(
        "mixed-model residuals, 300 x 500",
        repeated_measures,
        _residuals,
        "lme4",
        lambda given: run_r(["lme4"], _LME4, setup=_LME4_SETUP, **given),
        _close,
        target=50,
    ),
    *(
        Case(
            f"wgcna, 100 x {features:,}",
            partial(one_table, 100, features, 12),
            _fit("wgcna", **PLAIN),
            "WGCNA",
            partial(_in_r, "WGCNA", _WGCNA),
            _same_modules,
        )
        for features in (1000, 5000)
    ),
    *(
        Case(
            f"bipartite, {narrow:,} x {wide:,} features",
            partial(two_tables, 200, narrow, wide),
            _fit("bipartite", robust_test=False),
            "stats",
            partial(_in_r, "stats", _BIPARTITE),
            same_edges,
        )
        for narrow, wide in ((300, 500), (1000, 20_000))
    ),
    Case(
        "local-similarity, 60 x 100",
        partial(time_series, 60, 100),
        _fit("local-similarity", continuous="raw"),
        "stats",
        partial(_in_r, "stats", _LOCAL),
        _same_largest,
    ),
    Case(
        "mf-pccor, 100 x 500",
        partial(one_table, 100, 500, 12),
        _fit("mf-pccor"),
        "stats",
        partial(_in_r, "stats", _FIRST_ORDER),
        _same_largest,
    ),
]
