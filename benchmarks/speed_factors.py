"""Factor methods beside their peers, on 200 simulated samples with three planted factors.

Our side is all of ``fit``: preparation, tuning, tests and labelled tables. Where we tune, the peer
tunes with its own routine, or else is fitted on as many folds and settings.
"""

import os
import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, UnavailableError, run_r
from syntrophy.core.study import Design

os.environ["RGL_USE_NULL"] = "TRUE"  # mixOmics loads rgl, which would look for a display
SAMPLES = 200


def simulated(features, names):
    """Return tables that have this many features in all. Each factor moves 4% of them."""
    rng, width = np.random.default_rng(0), features // len(names)
    truth = rng.normal(size=(SAMPLES, 3)) * [2, 1.2, 0.9]
    index, tables = pd.Index([f"S{i}" for i in range(SAMPLES)]), {}
    for name in names:
        values = rng.normal(size=(SAMPLES, width))
        values[:, : 3 * (width // 25)] += truth.repeat(width // 25, axis=1)
        ids = pd.DataFrame(index=[f"{name}{j}" for j in range(width)])
        tables[name] = sy.Table.of(values, index, ids, "continuous")
    y = truth @ [0.5, 1, 1] + rng.normal(size=SAMPLES)
    subject, day = np.divmod(np.arange(SAMPLES), 5)
    sheet = pd.DataFrame({"y": y, "ill": y > 0, "subject": subject, "day": day}, index)
    return sy.Study(tables, sheet)


def in_time(features):
    """Return one table as 40 subjects at 5 times."""
    study = simulated(features, "a")
    return sy.Study(study.tables, study.metadata, Design(subject="subject", time="day"))


def in_r(packages, timed, answer):
    """Return a peer that runs R code on the scaled tables ``a`` and ``b``, and on ``y``."""

    def peer(study):
        frames = {name: table.to_frame() for name, table in study.tables.items()}
        frames = {name: (frame - frame.mean()) / frame.std() for name, frame in frames.items()}
        return run_r(packages, timed, answer, y=study.metadata[["y"]], **frames)

    return peer


def in_python(job):
    """Return a peer that calls ``job`` on the outcome and the tables, which it must scale."""

    def peer(study):
        given, times = [table.dense() for table in study.tables.values()], []
        while len(times) < 2 or sum(times) < 1:  # the first call imports
            started = time.process_time()
            answer = job(study.metadata["y"].to_numpy(), *given)
            times.append(time.process_time() - started)
        return Timed(answer, float(np.median(times[1:])), float("nan"))

    return peer


def _decomposed(name, y, table, **options):
    from sklearn import decomposition, preprocessing

    table = preprocessing.scale(table)
    if name == "NMF":
        table -= table.min(axis=0)
    return getattr(decomposition, name)(random_state=0, **options).fit_transform(table)


def _cross_validated(name, y, *tables):
    from sklearn import cross_decomposition, model_selection

    model, target = getattr(cross_decomposition, name)(4), y if len(tables) == 1 else tables[1]
    for train, test in model_selection.KFold(5).split(y):
        model.fit(tables[0][train], target[train]).transform(tables[0][test])
    return model.fit(tables[0], target).transform(tables[0])


def _sparse_cca(name, levels, y, *tables, **options):
    """Make as many fits of four factors as we do: six levels in five folds, and one more."""
    try:
        from cca_zoo import sparse
    except ImportError:
        raise UnavailableError("cca-zoo is not installed") from None
    tables = [(table - table.mean(axis=0)) / table.std(axis=0) for table in tables]
    model = partial(getattr(sparse, name), 4, random_state=0, **options)
    for fold, level in product(range(5), levels):
        rows = np.arange(SAMPLES) % 5 != fold
        # The tolerance and rounds of our own fits to folds.
        model(alpha=level, tol=0.03, max_iter=20).fit([table[rows] for table in tables])
    return model(alpha=levels[2]).fit(tables).transform(tables)[0]


def _tucker(y, table):
    try:
        from tensorly.decomposition import tucker
    except ImportError:
        raise UnavailableError("tensorly is not installed") from None
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    return table @ tucker(table.reshape(40, 5, -1), [10, 5, 3], tol=1e-10)[1][2]


def same_first_factor(ours, theirs):
    """Judge by how well the peer's scores reproduce our first factor."""
    first = ours.scores["factor_1"].to_numpy()
    if "table_scores" in ours.details and ours.across_tables:
        first = ours.details["table_scores"]["factor_1"].to_numpy()[:SAMPLES]
    theirs = np.c_[np.ones(SAMPLES), np.reshape(theirs, (SAMPLES, -1))[:, :4]]
    r = np.corrcoef(first, theirs @ np.linalg.lstsq(theirs, first)[0])[0, 1]
    return r > 0.9, f"r = {r:.3f}"


_PCA = "pca <- function(x) dudi.pca(x, scannf = FALSE, nf = 4);"
_FOLDS = "for (k in 1:5) for (level in 1:{levels}) {{ rows <- seq_len(200) %% 5 + 1 != k; {fit} }};"
_SPLS = "spls(a[rows, ], b[rows, ], 4, 'canonical', keepX = keep, keepY = keep)"
_KEEP = "round(exp(seq(log(4), log(ncol(a) / 2), length.out = 6)))"
_KCCA = "kcca(a[rows, ], b[rows, ], kpar = list(sigma = 0.5 / ncol(a)), gamma = 10^(2 - level))"
_SKLEARN = "scikit-learn "
# The preset, its tables, its settings, the peer's name, and the peer.
_JOBS = [
    ("pca", "a", {}, _SKLEARN + "PCA", in_python(partial(_decomposed, "PCA", n_components=10))),
    (
        "factor-analysis",
        "a",
        {},
        _SKLEARN + "FactorAnalysis",
        in_python(partial(_decomposed, "FactorAnalysis", n_components=3)),
    ),
    (
        "kernel-pca",
        "a",
        {},
        _SKLEARN + "KernelPCA",
        in_python(partial(_decomposed, "KernelPCA", n_components=10, kernel="rbf")),
    ),
    ("nmf", "a", {}, _SKLEARN + "NMF", in_python(partial(_decomposed, "NMF", n_components=4))),
    (
        "pls",
        "ab",
        {},
        _SKLEARN + "PLSCanonical",
        in_python(partial(_cross_validated, "PLSCanonical")),
    ),
    (
        "opls",
        "a",
        {"outcome": "y"},
        _SKLEARN + "PLSRegression",
        in_python(partial(_cross_validated, "PLSRegression")),
    ),
    ("tucker", None, {}, "tensorly", in_python(_tucker)),
    (
        "mfa",
        "ab",
        {},
        "FactoMineR MFA",
        in_r(
            ["FactoMineR"],
            "MFA(data.frame(a, b), c(ncol(a), ncol(b)), graph = FALSE)",
            "fit$ind$coord",
        ),
    ),
    (
        "multiple-coinertia",
        "ab",
        {},
        "ade4 mcoa",
        in_r(
            ["ade4"],
            "mcoa(ktab.list.df(list(a = data.frame(a), b = data.frame(b))), scannf = FALSE)",
            "as.matrix(fit$SynVar)",
        ),
    ),
    (
        "coinertia",
        "ab",
        {},
        "ade4 coinertia",
        in_r(
            ["ade4"],
            _PCA + "coinertia(pca(a), pca(b), scannf = FALSE)",
            "as.matrix(fit$lX)",
        ),
    ),
    (
        "sparse-cca",
        "ab",
        {},
        "PMA CCA.permute",
        in_r(
            ["PMA"],
            "p <- CCA.permute(a, b, trace = FALSE);"
            "CCA(a, b, penaltyx = p$bestpenaltyx,"
            "penaltyz = p$bestpenaltyz, K = 4, trace = FALSE)",
            "a %*% fit$u",
        ),
    ),
    *(
        (
            f"sparse-cca-{form}",
            "ab",
            {},
            f"cca-zoo {name}",
            in_python(partial(_sparse_cca, name, levels, **options)),
        )
        for form, name, levels, options in [
            ("threshold", "ParkhomenkoCCA", np.linspace(0.35, 0.05, 6), {}),
            ("variance", "IPLSCCA", np.geomspace(0.5, 0.1, 6), {}),
            ("elastic-net", "IPLSCCA", np.geomspace(1, 0.2, 6), {"l1_ratio": 0.5}),
        ]
    ),
    (
        "sparse-pls-refit",
        "a",
        {"outcome": "y"},
        "spls cv.spls",
        in_r(
            ["spls"],
            "capture.output(t <- cv.spls(a, y, 5, 1:3, seq(0.15, 0.9, 0.15), plot.it = FALSE));"
            "spls(a, y, t$K.opt, t$eta.opt)",
            "a[, fit$A] %*% fit$projection",
        ),
    ),
    (
        "sparse-pls",
        "ab",
        {},
        "mixOmics spls",
        in_r(
            ["mixOmics"],
            _FOLDS.format(levels=6, fit=f"keep <- rep({_KEEP}[level], 4); {_SPLS}")
            + f"rows <- TRUE; keep <- rep(ncol(a) %/% 25, 4); {_SPLS}",
            "fit$variates$X",
        ),
    ),
    (
        "sparse-pls-da",
        "a",
        {"outcome": "ill"},
        "mixOmics tune.splsda",
        in_r(
            ["mixOmics"],
            f"ill <- factor(y > 0); t <- tune.splsda(a, ill, 2, {_KEEP}, folds = 5,"
            "progressBar = FALSE); splsda(a, ill, 2, keepX = t$choice.keepX)",
            "fit$variates$X",
        ),
    ),
    (
        "kernel-cca",
        "ab",
        {},
        "kernlab kcca",
        in_r(
            ["kernlab"],
            _FOLDS.format(levels=5, fit=_KCCA) + f"rows <- TRUE; level <- 1; {_KCCA}",
            "kernelMatrix(rbfdot(0.5 / ncol(a)), a) %*% fit@xcoef[, fit@kcor > 0]",
        ),
    ),
    (
        "regularized-cca",
        "ab",
        {},
        "mixOmics rcc",
        in_r(
            ["mixOmics"],
            _FOLDS.format(
                levels=5,
                fit="rcc(a[rows, ], b[rows, ], 4, "
                "lambda1 = 10^(2 - level), lambda2 = 10^(2 - level))",
            )
            + "rcc(a, b, 4, lambda1 = 10, lambda2 = 10)",
            "fit$variates$X",
        ),
    ),
]

CASES = [
    Case(
        f"{method}, {features} features",
        partial(simulated, features, names) if names else partial(in_time, features),
        partial(sy.fit, method=method, settings=settings, workers=1),
        peer_name,
        peer,
        same_first_factor,
    )
    for features in (500, 5000)
    for method, names, settings, peer_name, peer in _JOBS
    if (method, features) != ("regularized-cca", 5000)  # the peer inverts 26 matrices of that size
]
