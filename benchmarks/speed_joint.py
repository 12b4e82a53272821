"""The joint, conditional, mixed and latent graphical models beside their authors' programs.

Unless a case is tuned, both sides solve the same problem at the same penalties.
Ours is timed through ``fit``.
"""

import time
from functools import partial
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


def _halves() -> tuple[sy.Study, pd.DataFrame]:
    frame = _log_ratios()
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


CASES = [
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
    Case(
        "mldm",
        lambda: _study(_reads(15)),
        partial(_fit, method="mldm"),
        "mLDM",
        _mldm,
        partial(same_edges, at_least=0.3),
    ),
]
