"""The regression solvers beside R's packages, on the genera and metabolites of kim_adenomas.

Both sides get the same prepared matrices and the same folds. Peers that take one response at a
time get a few evenly spaced metabolites, which favours them: we share work among responses.
"""

import time
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, public, run_r
from syntrophy._solvers.penalised import Penalty, Problem, cross_validated
from syntrophy._solvers.regression.contrasts import constrained_lasso
from syntrophy._solvers.regression.forest import binned, importances
from syntrophy._solvers.regression.multitask import Fused, SparseLowRank, SparseRows
from syntrophy._solvers.regression.ridge import Spectrum
from syntrophy.core.method import Context
from syntrophy.core.study import Design
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.workflow.presets import choose

_FOLDS = "rep_len(1:10, nrow(X))"
_GROUPS = "(seq_len(ncol(X)) - 1) %/% 3 + 1"


@cache
def _prepared() -> tuple[Any, Any]:
    files = {"genera": "genera.counts.tsv", "metabolites": "mtb.tsv"}
    study = sy.read({name: public(f"kim_adenomas/{file}") for name, file in files.items()})
    method = choose("lasso").method
    data = prepare(usable_samples(study, method), method, Context(0))
    values = (data.values - data.values.mean(axis=0)) / data.values.std(axis=0)
    return values[:, data.blocks[0].columns], values[:, data.blocks[1].columns]


def _kim(count: int) -> tuple[Any, Any]:
    x, y = _prepared()
    return x, y[:, np.linspace(0, y.shape[1] - 1, count).astype(int)]


def _in_r(package: str, call: str, answer: str, xy: tuple[Any, Any]) -> Timed:
    return run_r([package], call, answer, X=pd.DataFrame(xy[0]), Y=pd.DataFrame(xy[1]))


def _close(ours: Any, theirs: Any, at_least: float = 0.99) -> tuple[bool, str]:
    r = np.corrcoef(np.ravel(ours), np.ravel(theirs))[0, 1]
    return r >= at_least, f"correlation {r:.4f}"


def _tuned(shape: Any, rule: Any, grouped: bool, xy: tuple[Any, Any], **more: Any) -> Any:
    n, p = xy[0].shape
    penalty = Penalty(shape, groups=np.arange(p) // 3 if grouped else None, **more)
    return cross_validated(
        Problem(*xy), penalty, np.arange(n) % 10, rule=rule, min_ratio=0.01
    ).fit.coef


def _loop(name: str, package: str, call: str, count: int, ours: Any, target: float = 2) -> Case:
    timed = f"lapply(seq_len(ncol(Y)), function(k) {call})"
    peer = partial(_in_r, package, timed, "t(sapply(fit, function(f) as.vector(coef(f))[-1]))")
    return Case(
        name, partial(_kim, count), ours, package, peer, partial(_close, at_least=0.97), target
    )


def _whole(
    name: str, package: str, call: str, count: int, ours: Any, at_least: float = 0.99
) -> Case:
    peer = partial(_in_r, package, call, "fit")
    return Case(name, partial(_kim, count), ours, package, peer, partial(_close, at_least=at_least))


def _reduced_rank(xy: tuple[Any, Any]) -> Any:
    a, v = Spectrum(xy[0]).factors(xy[1], 1.0, 5)
    return a @ v.T


def _sparse_reduced_rank(xy: tuple[Any, Any]) -> Any:
    return SparseLowRank(*xy, Spectrum(xy[0]).factors(xy[1], 1.0, 3)[1]).solve(0.4, 1e-5)


def _slopes(method: str, settings: dict[str, Any], xy: Any, visits: int = 1) -> Any:
    """Return every pair's coefficient. Each ``visits`` rows in turn belong to one subject."""
    x, y = (
        pd.DataFrame(side).rename(index=str).add_prefix(n) for n, side in zip("xy", xy, strict=True)
    )
    tables = {
        n: sy.Table.of(f.to_numpy(), f.index, f.T[[]], "continuous")
        for n, f in {"x": x, "y": y}.items()
    }
    metadata = pd.DataFrame({"id": np.arange(len(x)) // visits}, x.index)
    study = sy.Study(tables, metadata, Design(subject="id" if visits > 1 else None))
    edges = sy.fit(
        study, method, settings={"continuous": "raw", "fdr": 1, **settings}, workers=1
    ).edges
    return edges.pivot(index="source", columns="target", values="coefficient").loc[
        x.columns, y.columns
    ]


def _with_subjects() -> tuple[Any, Any]:
    """Return 20 genera and 10 metabolites, with a simulated intercept for each four rows."""
    x, y = _kim(10)
    return x[:, :20], y + np.random.default_rng(0).normal(size=y.shape)[np.arange(len(y)) // 4]


def _halved() -> tuple[Any, Any]:
    """Return 50 genera, and whether each of 20 metabolites is above its median."""
    x, y = _kim(20)
    return x[:, :50], 1.0 * (y > np.median(y, axis=0))


def _each_pair(slope: str) -> str:
    return f"t(apply(X, 2, function(x) apply(Y, 2, function(y) {slope})))"


def _links(y: Any) -> tuple[Any, Any, Any]:
    corr = y.T @ y / len(y)
    one, other = np.nonzero(np.triu(np.abs(corr) >= 0.4, 1))
    return one, other, corr[one, other] / 2


def _sums(x: Any, size: int) -> Any:
    """Return a constraint on each ``size`` predictors in turn."""
    group = np.arange(x.shape[1]) // size
    return np.eye(group[-1] + 1)[group]


def _log_contrast(xy: tuple[Any, Any], size: int = 10_000) -> Any:
    """Fit without the approximate inverse for intervals, which the peer is not asked for."""
    sums = _sums(xy[0], size)
    return constrained_lasso(*xy, sums, np.eye(len(sums)), len(xy[0]) - 1, 0.1).coef


def _in_cvxpy(fused: bool, xy: tuple[Any, Any], size: int = 10_000) -> Timed:
    import cvxpy as cp

    (x, y), started = xy, time.process_time()
    coef, (one, other, weight) = cp.Variable((x.shape[1], y.shape[1])), _links(y)
    penalty, constraints = cp.norm1(coef), [] if fused else [_sums(x, size).T @ coef == 0]
    if fused:
        penalty += cp.norm1(
            coef[:, one] @ np.diag(np.abs(weight)) - coef[:, other] @ np.diag(weight)
        )
    cp.Problem(
        cp.Minimize(cp.sum_squares(y - x @ coef) / (2 * len(x)) + 0.1 * penalty), constraints
    ).solve()
    return Timed(coef.value, time.process_time() - started, np.nan)


CASES = [
    Case(
        "gflasso",
        partial(_kim, 8),
        lambda xy: Fused(*xy, *_links(xy[1])).solve(0.1, 1e-6),
        "cvxpy",
        partial(_in_cvxpy, True),
        _close,
    ),
    Case(
        "log-contrast", partial(_kim, 8), _log_contrast, "cvxpy", partial(_in_cvxpy, False), _close
    ),
    _loop(
        "lasso",
        "glmnet",
        f"cv.glmnet(X, Y[, k], foldid = {_FOLDS}, lambda.min.ratio = 0.01)",
        24,
        partial(_tuned, "lasso", "1se", False),
        5,
    ),
    _loop(
        "mcp",
        "ncvreg",
        f"cv.ncvreg(X, Y[, k], fold = {_FOLDS}, lambda.min = 0.01)",
        4,
        partial(_tuned, "mcp", "min", False),
    ),
    _loop(
        "group-lasso",
        "grpreg",
        f"cv.grpreg(X, Y[, k], {_GROUPS}, fold = {_FOLDS}, lambda.min = 0.01)",
        4,
        partial(_tuned, "lasso", "min", True),
    ),
    _loop(
        "elastic-net",
        "glmnet",
        f"cv.glmnet(X, Y[, k], alpha = 0.5, foldid = {_FOLDS}, lambda.min.ratio = 0.01)",
        8,
        partial(_tuned, "lasso", "1se", False, l1_ratio=0.5),
    ),
    _loop(
        "block-lasso",
        "glmnet",
        f"cv.glmnet(X, Y[, k], foldid = {_FOLDS}, lambda.min.ratio = 0.01, "
        "penalty.factor = 1 + (seq_len(ncol(X)) > 200))",
        8,
        lambda xy: _tuned(
            "lasso", "1se", False, xy, weights=1.0 + (np.arange(len(xy[0].T)) >= 200)
        ),
    ),
    _loop(
        "scad",
        "ncvreg",
        f"cv.ncvreg(X, Y[, k], penalty = 'SCAD', fold = {_FOLDS}, lambda.min = 0.01)",
        2,
        partial(_tuned, "scad", "min", False),
    ),
    # With a ridge part, grpreg 3.6.0 stops short of the optimum, so it is no peer there.
    *(
        _loop(
            f"group-{name}",
            "grpreg",
            f"cv.grpreg(X, Y[, k], {_GROUPS}, {option}, fold = {_FOLDS}, lambda.min = 0.01)",
            2,
            partial(_tuned, shape, "min", True),
        )
        for name, shape, option in [
            ("mcp", "mcp", "penalty = 'grMCP'"),
            ("scad", "scad", "penalty = 'grSCAD', gamma = 3.7"),
        ]
    ),
    _loop(
        "ridge",
        "glmnet",
        "glmnet(X, Y[, k], alpha = 0, lambda = 1)",
        100,
        lambda xy: Spectrum(xy[0]).ridge(xy[1], 1.0)[0].T,
    ),
    Case(
        "subcomposition",
        partial(_kim, 8),
        partial(_log_contrast, size=10),
        "cvxpy",
        partial(_in_cvxpy, False, size=10),
        _close,
    ),
    _whole(
        "remmap",
        "remMap",
        "remMap(X, Y, 0.08 * nrow(X), 0.16 * nrow(X))$phi",
        100,
        lambda xy: SparseRows(*xy, 2.0).solve(0.08, 1e-6),
    ),
    _whole("reduced-rank", "rrpack", "rrs.fit(Y, X, 5, lambda = nrow(X))$coef", 462, _reduced_rank),
    _whole(
        "sparse-reduced-rank",
        "rrpack",
        "B <- rrs.fit(Y, X, 3, lambda = nrow(X))$coef; V <- svd(B)$v[, 1:3]; "
        "srrr(Y, X, 3, A0 = B %*% V, V0 = V, "
        "modstr = list(nlam = 2, lamA = rep(0.4 * nrow(X), 2)))$coef",
        100,
        _sparse_reduced_rank,
        0.95,
    ),
    _whole(
        "forest",
        "randomForest",
        "c(randomForest(X, Y[, 1], ntree = 500)$importance)",
        1,
        lambda xy: importances(binned(xy[0]), xy[1][:, 0], 500, np.random.default_rng(0)),
        0.9,
    ),
    _whole(
        "pairwise-linear",
        "stats",
        "t(apply(X, 2, function(x) sapply(summary(lm(Y ~ x)), function(s) coef(s)[2, 1])))",
        40,
        partial(_slopes, "pairwise-linear", {"test": "t"}),
    ),
    Case(
        "pairwise-mixed",
        _with_subjects,
        partial(_slopes, "pairwise-mixed", {"test": "t"}, visits=4),
        "lme4",
        partial(
            _in_r,
            "lme4",
            "id <- factor((seq_len(nrow(X)) - 1) %/% 4); "
            "quick <- lmerControl(calc.derivs = FALSE); "
            + _each_pair("fixef(lmer(y ~ x + (1 | id), control = quick))[[2]]"),
            "fit",
        ),
        _close,
    ),
    Case(
        "pairwise-glm",
        _halved,
        partial(_slopes, "pairwise-glm", {"test": "wald"}),
        "stats",
        partial(
            _in_r,
            "stats",
            _each_pair("glm.fit(cbind(1, x), y, family = binomial())$coefficients[[2]]"),
            "fit",
        ),
        _close,
    ),
]
