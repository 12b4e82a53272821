"""The joint, conditional, mixed and latent graphical models beside their authors' programs.

Unless a case is tuned, both sides solve the same problem at the same penalties.
Ours is timed through ``fit``.
"""

import time
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, UnavailableError, amgut1, counts, run_r, same_edges

_PAIRS = "matrix(colnames(X)[which(as.matrix({}) != 0 & !diag(ncol(X)), arr.ind = TRUE)], ncol = 2)"
_PLAIN = {"continuous": "raw", "transform": "raw", "refit": False, "filter.min_prevalence": 0}
_PENALTY, _SIMILARITY = 0.2, 0.25


def _log_ratios(n_taxa: int = 127) -> pd.DataFrame:
    logs = np.log(_reads(n_taxa) + 1)
    return _standardised(logs.sub(logs.mean(axis=1), axis=0))


def _reads(n_taxa: int) -> pd.DataFrame:
    frame = counts(amgut1()).iloc[:288]
    return frame.iloc[:, np.argsort(-(frame > 0).sum().to_numpy(), kind="stable")[:n_taxa]]


def _standardised(frame: pd.DataFrame) -> pd.DataFrame:
    return (frame - frame.mean()) / frame.std(ddof=0)


def _study(frame: pd.DataFrame) -> tuple[sy.Study, pd.DataFrame]:
    halves = pd.DataFrame({"half": np.repeat(["a", "b"], len(frame) // 2)}, frame.index)
    return sy.read(frame, metadata=halves), frame


def _halves(n_taxa: int = 127) -> tuple[sy.Study, pd.DataFrame]:
    frame = _log_ratios(n_taxa)
    return _study(pd.concat(map(_standardised, (frame.iloc[:144], frame.iloc[144:]))))


def _fit(given: Any, method: str, by: str | None = None, **settings: Any) -> sy.Network:
    network = sy.fit(given[0], method, by=by, settings=settings, workers=1)
    return network.group("a") if by else network


def _jgl(given: Any, link: str) -> Timed:
    call = (
        f"JGL(list(X[1:144, ], X[145:288, ]), '{link}', {_PENALTY}, {_PENALTY * _SIMILARITY}, "
        "return.whole.theta = TRUE)"
    )
    return run_r(["JGL"], call, _PAIRS.format("fit$theta[[1]]"), X=given[1])


def _gglasso(given: Any, link: str) -> Timed:
    try:
        from gglasso.solver.admm_solver import ADMM_MGL
    except ImportError:
        raise UnavailableError("gglasso is not installed") from None
    frame, kind = given[1], "FGL" if link == "fused" else "GGL"
    corr = np.array([np.corrcoef(half.T) for half in np.split(frame.to_numpy(), 2)])

    def solve(matrices: Any) -> Any:
        start = np.array([np.eye(matrices.shape[1])] * 2)
        penalties = _PENALTY, _PENALTY * _SIMILARITY
        return ADMM_MGL(matrices, *penalties, kind, start, tol=1e-7, rtol=1e-5)[0]["Theta"][0]

    solve(corr[:, :5, :5].copy())  # compiles
    started = time.process_time()
    precision = solve(corr)
    seconds = time.process_time() - started
    return Timed(frame.columns.to_numpy()[np.argwhere(np.triu(precision, 1))], seconds, 0)


def _joint(link: str, peer_name: str, peer: Any, jaccard: float) -> Case:
    settings = {"link": link, "penalty": _PENALTY, "similarity_penalty": _SIMILARITY, **_PLAIN}
    ours = partial(_fit, method="joint-glasso", by="half", **settings)
    agree = partial(same_edges, at_least=jaccard)
    return Case(
        f"joint-glasso {link} {peer_name}",
        _halves,
        ours,
        peer_name,
        partial(peer, link=link),
        agree,
    )


def _flare(given: Any) -> Timed:
    # With its default limit on iterations, flare stops before it has met its own bound.
    limits = "prec = 1e-10, max.ite = 1e5"
    call = f"sugm(cor(X), lambda = 0.15, method = 'clime', perturb = FALSE, {limits})"
    return run_r(["flare"], call, _PAIRS.format("fit$icov[[1]]"), X=given[1])


def _linear_programmes(given: Any) -> Timed:
    """Solve each column of CLIME exactly. A pair is an edge if both of its columns hold it."""
    from scipy.optimize import linprog

    corr, started = np.corrcoef(given[1].T), time.process_time()
    p, limits = len(corr), np.block([[corr, -corr], [-corr, corr]])
    parts = np.array([linprog(np.ones(2 * p), limits, 0.15 + np.r_[e, -e]).x for e in np.eye(p)])
    used, seconds = np.abs(parts[:, :p] - parts[:, p:]) > 1e-10, time.process_time() - started
    return Timed(given[1].columns.to_numpy()[np.argwhere(np.triu(used & used.T, 1))], seconds, 0)


def _clime(peer_name: str, peer: Any, jaccard: float) -> Case:
    ours = partial(_fit, method="clime", penalty=0.15, ridge=0, **_PLAIN)
    agree = partial(same_edges, at_least=jaccard)
    return Case(f"clime {peer_name}", lambda: _study(_log_ratios(60)), ours, peer_name, peer, agree)


def _glmnet(given: Any, family: str) -> Timed:
    """Run what XMRF and mgm run for each node, without the rest of their work."""
    call = (
        "sapply(seq_len(ncol(X)), function(j) append(as.numeric(glmnet(X[, -j], X[, j], "
        f"'{family}', lambda = c(0.6, 0.3, 0.15) * sqrt(mean((X[, j] - mean(X[, j]))^2)))"
        "$beta[, 3]), 0, j - 1))"
    )
    return run_r(["glmnet"], call, _PAIRS.format("fit"), X=given[1])


def _field(method: str, family: str, values: Any) -> Case:
    ours = partial(_fit, method=method, penalty=0.15, **_PLAIN)
    peer = partial(_glmnet, family=family)
    return Case(method, lambda: _study(values()), ours, "glmnet", peer, same_edges)


def _mldm(given: Any) -> Timed:
    call = "mLDM(X, matrix(rnorm(2 * nrow(X)), ncol = 2), model_selection_num = 2, verbose = FALSE)"
    return run_r(["mLDM"], call, _PAIRS.format("fit$optimal[[3]]"), X=given[1])


def _xmrf(given: Any) -> Timed:
    call = "XMRF(t(X), 'LPGM', 'star', N = 10, beta = 0.05, nlams = 10, parallel = FALSE)"
    return run_r(["XMRF"], call, _PAIRS.format("fit$network[[fit$opt.index]]"), X=given[1])


def _mgm(given: Any) -> Timed:
    call = (
        "mgm(X, rep('g', ncol(X)), rep(1, ncol(X)), lambdaSel = 'EBIC', lambdaGam = 1, "
        "ruleReg = 'OR', pbar = FALSE, signInfo = FALSE)"
    )
    return run_r(["mgm"], call, _PAIRS.format("fit$pairwise$wadj"), X=given[1])


def _planted() -> tuple[sy.Study, pd.DataFrame, pd.DataFrame]:
    simulation = sy.simulate(samples=300, features=15, seed=31)
    return simulation.study, counts(simulation.study), simulation.edges


def _planted_values() -> tuple[sy.Study, pd.DataFrame, pd.DataFrame]:
    """Return 200 samples of a normal chain of 40 features."""
    values = np.random.default_rng(0).normal(size=(200, 40))
    for k in range(1, 40):
        values[:, k] += 0.5 * values[:, k - 1]
    frame = pd.DataFrame(values).rename(index="S{}".format, columns="V{}".format)
    chain = pd.DataFrame({"source": frame.columns[:-1], "target": frame.columns[1:]})
    return sy.read(frame), frame, chain


def _recovered(method: str, given: Any) -> list[set[frozenset[str]]]:
    """Return the pairs found, and those planted."""
    tables = _fit(given, method).edges, given[2]
    return [set(map(frozenset, edges[["source", "target"]].to_numpy())) for edges in tables]


def _no_more_errors(ours: Any, pairs: Any) -> tuple[bool, str]:
    (found, planted), theirs = ours, set(map(frozenset, pairs))
    a, b = (f"{len(own & planted)} true and {len(own - planted)} false" for own in (found, theirs))
    return len(found ^ planted) <= len(theirs ^ planted), f"of {len(planted)} planted, {a}; it {b}"


def _bdgraph(given: Any) -> Timed:
    call = "select(bdgraph(X, cores = 1, verbose = FALSE))"
    return run_r(["BDgraph"], call, _PAIRS.format("unclass(fit)"), X=given[1])


def _two_kinds() -> tuple[sy.Study, pd.DataFrame]:
    frame = _planted_values()[1]
    frame.iloc[:80, ::4] += 2.5
    return _study(frame)


def _memberships(given: Any) -> Any:
    """Start once from k-means, as the peer does."""
    found = _fit(given, "mixglasso", clusters=(1, 2, 3), starts=1).details["membership"]
    return found.set_index("sample").loc[given[1].index].to_numpy().argmax(axis=1)


def _nethet(given: Any) -> Timed:
    return run_r(["nethet"], "mixglasso(X, 1:3)", "fit$models[[fit$bic.opt]]$comp", X=given[1])


def _same_clusters(ours: Any, theirs: Any) -> tuple[bool, str]:
    from sklearn.metrics import adjusted_rand_score

    index = adjusted_rand_score(ours, theirs)
    return index >= 0.9, f"adjusted Rand index {index:.2f}"


def _weighted_glasso(given: Any) -> Timed:
    setup = f"W <- matrix({_PENALTY}, ncol(X), ncol(X)); W[1:40, 1:40] <- {_PENALTY / 2}"
    call = "glasso(cor(X), W, penalize.diagonal = FALSE)"
    return run_r(["glasso"], call, _PAIRS.format("fit$wi"), setup=setup, repeats=5, X=given[1])


def _with_prior(given: Any) -> sy.Network:
    known = list(combinations(given[1].columns[:40], 2))
    return _fit(given, "prior-glasso", penalty=_PENALTY, known=known, known_weight=0.5, **_PLAIN)


def _fused_in_cvxpy(given: Any) -> Timed:
    """Solve every node's regression in both groups as one convex problem."""
    import cvxpy as cp

    halves, started = np.split(given[1].to_numpy(), 2), time.process_time()
    coef = [cp.Variable((halves[0].shape[1],) * 2) for _ in halves]
    loss = sum(cp.sum_squares(x - x @ b) / (2 * len(x)) for x, b in zip(halves, coef, strict=True))
    size = sum(cp.sum(cp.abs(b)) for b in coef) + _SIMILARITY * cp.sum(cp.abs(coef[0] - coef[1]))
    cp.Problem(cp.Minimize(loss + _PENALTY * size), [cp.diag(b) == 0 for b in coef]).solve()
    pairs = given[1].columns.to_numpy()[np.argwhere(np.abs(coef[0].value) > 1e-4)]
    return Timed(pairs, time.process_time() - started, np.nan)


CASES = [
    Case(
        "prior-glasso",
        lambda: _study(_log_ratios()),
        _with_prior,
        "glasso",
        _weighted_glasso,
        same_edges,
    ),
    Case(
        "joint-mixed",
        partial(_halves, 30),
        partial(
            _fit,
            method="joint-mixed",
            by="half",
            penalty=_PENALTY,
            similarity_penalty=_SIMILARITY,
            **_PLAIN,
        ),
        "cvxpy",
        _fused_in_cvxpy,
        partial(same_edges, at_least=0.95),
    ),
    _joint("fused", "JGL", _jgl, 0.9),  # JGL also fuses the diagonals
    _joint("fused", "gglasso", _gglasso, 0.98),
    _joint("group", "JGL", _jgl, 0.98),
    _joint("group", "gglasso", _gglasso, 0.98),
    _clime("HiGHS", _linear_programmes, 0.98),
    _clime("flare", _flare, 0.9),
    _field("mixed-graphical", "gaussian", _log_ratios),
    _field("ising-field", "binomial", lambda: 1 * (_log_ratios() > 0)),
    _field("poisson-field", "poisson", lambda: np.floor(np.log1p(_reads(127)))),
    Case(
        "mldm same penalty",
        lambda: _study(_reads(15)),
        partial(_fit, method="mldm", penalty=0.2666, refit=False),  # the one that mLDM chooses
        "mLDM",
        _mldm,
        partial(same_edges, at_least=0.9),
    ),
    # From here on each side tunes in its own way, so the edges only overlap.
    Case(
        "poisson-field tuned",
        lambda: _study(np.floor(np.log1p(_reads(20)))),
        partial(
            _fit,
            method="poisson-field",
            penalty={"type": "stars", "subsamples": 10, "penalties": 10},
            **_PLAIN,
        ),
        "XMRF",
        _xmrf,
        partial(same_edges, at_least=0.3),
    ),
    Case(
        "mixed-graphical tuned",
        lambda: _study(_log_ratios(60)),
        partial(_fit, method="mixed-graphical"),
        "mgm",
        _mgm,
        partial(same_edges, at_least=0.3),
    ),
    # Its own tuning cannot choose an empty graph, and ours tests each edge. So the truth judges.
    Case("mldm tuned", _planted, partial(_recovered, "mldm"), "mLDM", _mldm, _no_more_errors),
    Case("mixglasso", _two_kinds, _memberships, "nethet", _nethet, _same_clusters),
    Case(
        "joint-bayesian",
        _planted_values,
        partial(_recovered, "joint-bayesian"),
        "BDgraph",
        _bdgraph,
        _no_more_errors,
    ),
]
