"""Correlation networks and networks of samples, from counts to a table of edges.

The peers are the shortest R scripts that do each job with the fastest package for it. NetCoMi,
which wraps the same packages, is slower. The presets that correct for depth and closure have no
peer, so they stand beside the classic pipeline, which does less.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import syntrophy as sy
from benchmarks.harness import Case, Timed, amgut1, counts, qiita_500, run_r, same_edges
from syntrophy.prepare import Filter

_CLR = "Z <- log(X + 1); Z <- Z - rowMeans(Z);"
_EDGES = "e <- which(keep, arr.ind=TRUE); data.frame(rownames(R)[e[,1]], rownames(R)[e[,2]], R[e])"
_THRESHOLD = f"keep <- upper.tri(R) & abs(R) >= 0.3; {_EDGES}"
_FDR = f"keep[keep] <- p.adjust(P, 'BH') <= 0.05; {_EDGES}"
_PAIRS = "n <- nrow(X); keep <- upper.tri(R); r <- abs(R[keep]);"
_T_TEST = f"{_PAIRS} P <- 2 * pt(-r * sqrt((n - 2) / (1 - r^2)), n - 2); {_FDR}"
_Z_TEST = f"{_PAIRS} P <- 2 * pnorm(-r * sqrt(9 * n * (n - 1) / (4 * n + 10))); {_FDR}"
_NEAREST = (
    "diag(R) <- Inf; near <- R <= apply(R, 1, function(d) sort.int(d, partial=3)[3]);"
    f"keep <- upper.tri(R) & (near | t(near)); {_EDGES}"
)
_CORRELATIONS = {
    "pearson": ("stats", f"{_CLR} R <- cor(Z); {_T_TEST}"),
    "spearman": ("stats", f"{_CLR} R <- cor(Z, method='spearman'); {_T_TEST}"),
    "kendall": ("pcaPP", f"{_CLR} R <- cor.fk(Z); {_Z_TEST}"),
    "bicor": ("WGCNA", f"{_CLR} R <- bicor(Z); {_T_TEST}"),
}
_OTHERS = {
    "clr-pearson": ("stats", f"{_CLR} R <- cor(Z); {_THRESHOLD}"),
    "rho": ("propr", f"R <- propr(X + 1, metric='rho', ivar='clr', p=0)@matrix; {_THRESHOLD}"),
    "bray-curtis": ("vegan", f"R <- as.matrix(vegdist(X / rowSums(X))); {_NEAREST}"),
}


def wide() -> sy.Study:
    """Return a simulated table of 80 samples and 1,500 taxa, none of them always zero."""
    table = counts(sy.simulate(samples=80, features=1600, graph="cluster", seed=3).study)
    return sy.read(table.loc[:, table.any()].iloc[:, :1500])


def _in_r(package: str, code: str, study: sy.Study) -> Timed:
    table = counts(study)
    repeats = 10 if table.shape[1] < 200 else 1 if package == "pcaPP" else 3
    answer = "unname(as.matrix(fit[, 1:2]))"
    warm_up = f"all <- X; X <- X[, 1:20] + 1; {code}; X <- all"
    return run_r([package], code, answer, setup=warm_up, repeats=repeats, X=table)


def _different_test(network: sy.Network, pairs: Any) -> tuple[bool, str]:
    return True, f"another test: {len(network.edges)} and {len(np.asarray(pairs))} edges"


def _cases(shape: str, load: Callable[[], sy.Study]) -> list[Case]:
    def case(
        name: str, method: str, peer: tuple[str, str], agree: Any, changes: dict[str, Any]
    ) -> Case:
        ours = partial(sy.fit, method=method, settings=changes, workers=1)
        return Case(f"{name}, {shape}", load, ours, peer[0], partial(_in_r, *peer), agree)

    classic, every_sample = {"transform": "clr", "filter.min_samples": 1}, {"filter": Filter()}
    return [
        *(case(f"{m} on clr", m, peer, same_edges, classic) for m, peer in _CORRELATIONS.items()),
        *(case(m, m, peer, _different_test, {}) for m, peer in _CORRELATIONS.items()),
        *(case(m, m, peer, same_edges, every_sample) for m, peer in _OTHERS.items()),
    ]


CASES = [*_cases("127 taxa", amgut1), *_cases("500 taxa", qiita_500), *_cases("80 x 1,500", wide)]
