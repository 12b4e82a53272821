"""Cluster methods beside their peers, on 200 simulated samples in three planted clusters.

Our side is all of ``fit``: preparation, the choice among 2 to 8 clusters, tests and labelled
tables. Where the name ends in "stable", both sides also cluster 20 subsamples anew.
"""

from functools import partial

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, run_r
from syntrophy.clusters.evidence import adjusted_rand

SAMPLES = 200
TRUTH = np.arange(SAMPLES) % 3


def simulated(features):
    """Return two tables that have this many features in all. Each cluster raises 4% of them."""
    rng, width = np.random.default_rng(0), features // 2
    index, tables = pd.Index([f"S{i}" for i in range(SAMPLES)]), {}
    for name in "ab":
        values = rng.normal(size=(SAMPLES, width))
        values[:, : 3 * (width // 25)] += 2 * np.eye(3)[TRUTH].repeat(width // 25, axis=1)
        ids = pd.DataFrame(index=[f"{name}{j}" for j in range(width)])
        tables[name] = sy.Table.of(values, index, ids, "continuous")
    return sy.Study(tables, pd.DataFrame(index=index))


def in_r(packages, function, subsamples, study):
    """Time an R function of the tables ``a`` and ``b`` and the counts ``k``, which gives labels."""
    timed = f"""
        found <- cluster(scale(a), scale(b), 2:8)
        for (r in seq_len({subsamples})) {{
            rows <- sample(200, 160); cluster(scale(a[rows, ]), scale(b[rows, ]), 3)
        }}
        found"""
    frames = {name: table.to_frame() for name, table in study.tables.items()}
    setup = f"set.seed(1); cluster <- function(a, b, k) {{ {function} }}"
    return run_r(packages, timed, "as.integer(fit)", setup=setup, **frames)


def same_clusters(ours, theirs):
    """Judge by the adjusted Rand index with the truth, of which ours must be no lower."""
    mine = adjusted_rand(ours.clusters["cluster"].to_numpy(), TRUTH)
    peer = adjusted_rand(np.array(theirs), TRUTH)
    return mine >= max(peer - 0.02, 0.9), f"adjusted Rand {mine:.2f} and {peer:.2f}"


_SCORES = """
    x <- cbind(a, b); axes <- eigen(tcrossprod(x), symmetric = TRUE)
    x <- axes$vectors[, 1:2] %*% diag(sqrt(axes$values[1:2]));"""
_SNF = """
    fused <- SNF(lapply(list(a, b), function(x) affinityMatrix(sqrt(pmax(dist2(x, x), 0)))))
    if (length(k) > 1) k <- estimateNumberOfClustersGivenGraph(fused, k)[[1]]
    spectralClustering(fused, k)"""
_SOM = """
    map <- som(x, somgrid(8, 8), mode = "batch", rlen = 16)
    x <- getCodes(map)[map$unit.classif, ]
    lapply(k, function(count) kmeans(x, count, nstart = 10)$cluster)[[which(k == 3)]]"""
_BICLUSTERS = """
    x <- cbind(a, b); x <- x[, order(-rowSums(crossprod(x, svd(x, 2, 0)$u)^2))[1:60]]
    x <- t(x) / norm(x, "f"); w <- gkn_weights(x)
    path <- cobra_validate(x, w$E_row, w$E_col, w$w_row, w$w_col, 10^seq(0, 3, length.out = 7))
    path$groups_col[[which.min(path$validation_error)]]$cluster"""
_ICLUSTER = "iCluster2(list(a, b), 3, list(0.3, 0.3), verbose = FALSE)$clusters"
# As many fits as we make: for each count, three penalties on four halves.
_TUNING = """
    for (count in k) for (penalty in c(0.2, 0.3, 0.5)) for (half in 1:4) {
        rows <- sample(200, 100)
        iCluster2(list(a[rows, ], b[rows, ]), count, list(penalty, penalty), verbose = FALSE)
    };"""
# By method: the peer, its code, and the numbers of subsamples to time.
_PEERS = {
    "snf": ("SNFtool", _SNF, (0, 20)),
    "likelihood-clustering": (
        "mclust",
        _SCORES + "Mclust(x, k, 'VVV', verbose = FALSE)$classification",
        (0, 20),
    ),
    "som": ("kohonen", _SCORES + _SOM, (0, 20)),
    "convex-biclustering": ("cvxbiclustr", _BICLUSTERS, (0,)),
}

CASES = [
    Case(
        f"{method} {features}" + " stable" * bool(subsamples),
        partial(simulated, features),
        partial(sy.fit, method=method, settings={"subsamples": subsamples}, workers=1),
        package,
        partial(in_r, [package], code, subsamples),
        same_clusters,
    )
    for method, (package, code, timed) in _PEERS.items()
    for features in (500, 5000)
    for subsamples in timed
]
CASES += [
    Case(
        f"icluster {features} {kind}",
        partial(simulated, features),
        partial(sy.fit, method="icluster", settings={"subsamples": 0, **given}, workers=1),
        "iCluster",
        partial(in_r, ["iCluster"], code, 0),
        same_clusters,
    )
    for features, kind, given, code in [
        (500, "tuned", {}, _TUNING + _ICLUSTER),
        *((size, "one fit", {"clusters": 3, "penalty": 2.5}, _ICLUSTER) for size in (500, 5000)),
    ]
]
