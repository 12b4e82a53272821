"""Whole predictors beside R's packages, on the genera and metabolites of kim_adenomas.

Both sides run five outer folds with tuning inside each, then a fit to all samples. We also filter,
transform and scale in every fold; the peers get one prepared matrix, and our outer folds. The
outcome is a metabolite that is taken out of its table, or its halves or thirds.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, public, run_r
from syntrophy.core.method import Context
from syntrophy.factors.preparation import standardised
from syntrophy.models import LassoPredictor
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.workflow.presets import choose

_NESTED = """{
  held <- matrix(0, nrow(X), 1)
  for (f in 0:5) {
    test <- D[, "fold"] == f; x <- X[!test, ]; y <- D[!test, "y"]
    new <- X[if (f) test else 1:2, ]
    score <- {%s}
    if (f) held[test] <- score
  }
  held
}"""
_GLMNET = """m <- cv.glmnet(x, y, family="{}", alpha={}, nfolds=5, nlambda=40, lambda.min.ratio={})
p <- predict(m, new, s="lambda.min", type="response"); if (length(dim(p)) == 3) p[, 3, 1] else p"""
# The same five mixes of two kernels and nine ridges as ours.
_MIXES = """both <- rbind(x, new); a <- seq_len(nrow(x))
Ks <- lapply(1:2, function(b) {{ z <- both[, T[, 1] == b]; {kernel} }})
best <- Inf
for (share in 0:4 / 4) for (ridge in 10^seq(-2, 2, 0.5)) {{
  K <- share * Ks[[1]] + (1 - share) * Ks[[2]]
  error <- {error}
  if (error < best) {{ best <- error; chosen <- K; r <- ridge }}
}}
{predict}"""
# Equal shares and one cost: with the whole grid, kernlab would fit 1,350 more machines.
_KSVM = """both <- rbind(x, new); a <- seq_len(nrow(x))
K <- Reduce(`+`, lapply(1:2, function(b) {
  z <- both[, T[, 1] == b]; kernelMatrix(rbfdot(1 / (2 * ncol(z))), z)@.Data / 2 }))
m <- ksvm(as.kernelMatrix(K[a, a]), factor(y), C=1)
predict(m, as.kernelMatrix(K[-a, a][, SVindex(m)]), type="decision")"""
_KRIGING = _MIXES.format(
    kernel="tcrossprod(z) / ncol(z)",
    error="""{ P <- chol2inv(chol(K[a, a] + diag(ridge, length(a)))); q <- rowSums(P)
P <- P - tcrossprod(q) / sum(q); sum((P %*% y / diag(P))^2) }""",
    predict="""s <- solve(chosen[a, a] + diag(r, length(a)), cbind(1, y))
mu <- sum(s[, 2]) / sum(s[, 1]); mu + chosen[-a, a] %*% (s[, 2] - mu * s[, 1])""",
)
_PCS = """pc <- lapply(1:2, function(b) prcomp(x[, T[, 1] == b], rank.=20))
new <- do.call(cbind, lapply(1:2, function(b) predict(pc[[b]], new[, T[, 1] == b])))
x <- cbind(pc[[1]]$x, pc[[2]]$x)
"""


@cache
def _study(extra: int) -> sy.Study:
    """Return the study with its outcomes, and ``extra`` simulated measurements that are noise."""
    files = {"genera": "genera.counts.tsv", "metabolites": "mtb.tsv"}
    study = sy.read({name: public(f"kim_adenomas/{file}") for name, file in files.items()})
    frame = study.tables["metabolites"].to_frame()
    z = ((frame - frame.mean()) / frame.std()).fillna(0)
    name = (z.T @ z).abs().sum().idxmax()  # the one that the others say most of
    y = z.pop(name)
    noise = np.random.default_rng(0).normal(size=(len(z), extra))
    z = z.join(pd.DataFrame(noise, z.index).add_prefix("noise"))
    (table,) = sy.read(z).tables.values()
    sheet = pd.DataFrame({"number": y, "two": 1 * (y > y.median())})
    sheet["three"] = pd.qcut(y, 3, labels=False).astype(str)
    return replace(study, tables={**study.tables, "metabolites": table}, metadata=sheet)


def _ours(name: str, outcome: str, settings: dict[str, Any], study: sy.Study) -> Any:
    result = sy.fit(study, name, formula=outcome, settings={"alone": False, **settings}, workers=1)
    return result.details["predictions"]


def _peer(packages: list[str], code: str, outcome: str, study: sy.Study) -> Timed:
    method = choose("pca", {"filter": LassoPredictor().filter}).method
    data = prepare(usable_samples(study, method), method, Context(0))
    rows = _ours("predict-knn", outcome, {}, study)
    design = pd.DataFrame({"fold": rows["fold"], "y": rows["observed"].astype(float)})
    x = pd.DataFrame(np.hstack(standardised(data)[0].values))
    tables = pd.DataFrame(data.table_of + 1)
    return run_r(packages, _NESTED % code, setup="set.seed(1)", X=x, D=design, T=tables)


def _alike(ours: pd.DataFrame, theirs: Any) -> tuple[bool, str]:
    """Compare within folds, since each side may have tuned a fold's scale differently."""
    both = pd.DataFrame({"ours": ours.iloc[:, -1], "theirs": np.ravel(theirs)})
    r = np.mean([own["ours"].corr(own["theirs"]) for _, own in both.groupby(ours["fold"])])
    return r >= 0.9, f"held-out scores correlate {r:.3f}"


def _case(name: str, outcome: str, peer: str, code: str, extra: int = 0, **settings: Any) -> Case:
    return Case(
        f"prediction/{name} {outcome}{' wide' if extra else ''}",
        partial(_study, extra),
        partial(_ours, name, outcome, settings),
        peer,
        partial(_peer, ["stats" if peer == "R" else peer], code, outcome),
        _alike,
    )


CASES = [
    _case("predict-lasso", "number", "glmnet", _GLMNET.format("gaussian", 1, 0.01)),
    _case("predict-lasso", "two", "glmnet", _GLMNET.format("binomial", 1, 0.01)),
    _case("predict-lasso", "three", "glmnet", _GLMNET.format("multinomial", 1, 0.01)),
    _case("predict-lasso", "two", "glmnet", _GLMNET.format("binomial", 1, 0.01), 4400),
    _case("predict-logistic", "two", "glmnet", _GLMNET.format("binomial", 0, 1e-4)),
    _case("reduce-join", "two", "glmnet", _PCS + _GLMNET.format("binomial", 0.5, 0.01)),
    _case("reduce-join", "two", "glmnet", _PCS + _GLMNET.format("binomial", 0.5, 0.01), 4400),
    _case("omic-kriging", "number", "R", _KRIGING),
    _case("omic-kriging", "number", "R", _KRIGING, 4400),
    _case("predict-kernel", "two", "kernlab", _KSVM, machine="svm", table_weights="equal", ridge=1),
    _case(
        "predict-forest",
        "two",
        "ranger",
        """m <- ranger(x=x, y=factor(y), num.trees=200, probability=TRUE, min.node.size=6,
importance="impurity", num.threads=1); predict(m, new)$predictions[, 2]""",
    ),
]
