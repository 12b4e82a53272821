"""The models of single taxa beside pscl, glmmTMB, geepack and nlme.

The peers fit each model once. Our time also covers the preparation, the fits without each term
and the score tests. glmmTMB is slow enough that both sides fit every third taxon.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, counts, public, run_r

_AS_THE_PEERS = {"offset": "depth", "depth_term": False}


def _load(name: str, terms: list[str], every: int = 1, subject: bool = False) -> sy.Study:
    """Return the genera in a tenth of the samples; the rest stay for the depth, in one column."""
    whole = sy.read(public(f"{name}/genera.counts.tsv"), metadata=public(f"{name}/metadata.tsv"))
    frame = counts(whole)
    kept = frame.loc[:, (frame > 0).mean() >= 0.1].iloc[:, ::every]
    kept = kept.assign(rest=frame.sum(axis=1) - kept.sum(axis=1))
    kept.columns = [f"t{k}" for k in range(kept.shape[1])]
    columns = pd.get_dummies(whole.metadata[terms], drop_first=True).astype(float)
    sheet = whole.metadata[[*terms, "Subject"]]
    if "Age" in terms:  # in years, which the peers' optimisers need
        sheet = sheet.assign(Age=columns["Age"] / 365)
    return sy.read(kept, metadata=sheet, subject="Subject" if subject else None)


def _terms(study: sy.Study) -> list[str]:
    return [name for name in study.metadata if name != "Subject"]


def _ours(study: sy.Study, model: str, **settings: Any) -> sy.Effects:
    formula = " + ".join(_terms(study))
    return sy.fit(study, model, formula=formula, settings=_AS_THE_PEERS | settings, workers=1)


def _peer(study: sy.Study, package: str, call: str, answer: str) -> Timed:
    """Fit every taxon; the answer is a likelihood or error, the first slope, and success."""
    order = np.argsort(study.column("Subject").to_numpy(), kind="stable")
    frame, sheet = counts(study).iloc[order], study.metadata.iloc[order]
    design = [pd.get_dummies(sheet[[name]], drop_first=True) for name in _terms(study)]
    return run_r(
        [package],
        f"lapply(seq_len(ncol(Y)), function(j) {{ d$y <- Y[, j]; try({call}, TRUE) }})",
        f"lapply(fit, function(f) if (inherits(f, 'try-error')) c(NA, NA, 0) else c({answer}))",
        setup="options(warn = -1); d <- data.frame(o = log(rowSums(Y)), s = S[, 1]); d$X <- X",
        Y=frame,
        X=pd.concat(design, axis=1).astype(float),
        S=pd.DataFrame({"s": pd.factorize(sheet["Subject"])[0]}, frame.index),
    )


def _first(result: sy.Effects) -> pd.DataFrame:
    return result.effects[result.effects["part"] == "count"].drop_duplicates("feature")


def _as_likely(result: sy.Effects, answer: Any) -> tuple[bool, str]:
    theirs, slope, fitted = np.array(answer, float).T
    gain, first = result.features["log_likelihood"].to_numpy() - theirs, _first(result)
    lower = int((~(gain > -1e-4) & (fitted > 0)).sum())
    interior = (np.abs(gain) < 1e-4) & (first["status"] == "ok").to_numpy()
    gap = (np.abs(first["estimate"] - slope) / first["std_error"])[interior].max()
    ours = int(result.features["converged"].sum())
    said = f"converged {ours} and {fitted.sum():.0f}; likelihood lower in {lower}, higher in "
    said += f"{(gain > 1e-3).sum()}; slopes within {gap:.0e} errors"
    return not lower and ours >= fitted.sum() and gap < 0.02, said


def _same_slopes(result: sy.Effects, answer: Any) -> tuple[bool, str]:
    error, slope, fitted = np.array(answer, float).T
    first = _first(result)[fitted > 0]
    gap = (np.abs(first["estimate"] - slope[fitted > 0]) / first["std_error"]).quantile(0.95)
    ratio = np.abs(first["std_error"] / error[fitted > 0] - 1).quantile(0.95)
    said = f"in 95% of {len(first)}, slopes within {gap:.0e} errors and errors within {ratio:.0e}"
    return max(gap, ratio) < 0.01, said


_KIM = partial(_load, "kim_adenomas", ["Study.Group"])
_KOSTIC = partial(_load, "kostic_infants", ["Study.Group", "Age"])
_PSCL = {"zinb": "zeroinfl", "hurdle-nb": "hurdle"}
_TMB = {"zinb": "nbinom2", "hurdle-nb": "truncated_nbinom2"}
_ALL_LOGS = "transform(d, y = log(pmax(y / exp(o), min((y / exp(o))[y > 0]) / 2)))"

CASES = [
    *(
        Case(
            f"{model}, {name}",
            load,
            partial(_ours, model=model),
            "pscl",
            partial(
                _peer,
                package="pscl",
                call=f"{function}(y ~ X + offset(o) | X, d, dist = 'negbin')",
                answer="f$loglik, coef(f)[2], f$converged",
            ),
            _as_likely,
            10,
        )
        for model, function in _PSCL.items()
        for name, load in (("kim_adenomas", _KIM), ("kostic_infants", _KOSTIC))
    ),
    *(
        Case(
            f"{model} with subjects, kostic_infants",
            partial(_KOSTIC, every=3, subject=True),
            partial(_ours, model=model),
            "glmmTMB",
            partial(
                _peer,
                package="glmmTMB",
                call=f"glmmTMB(y ~ X + offset(o) + (1|s), d, {family}, ~X + (1|s))",
                answer="-f$fit$objective, fixef(f)$cond[2], !f$fit$convergence && f$sdr$pdHess",
            ),
            _as_likely,
            20,
        )
        for model, family in _TMB.items()
    ),
    Case(
        "gee of counts, kostic_infants",
        partial(_KOSTIC, subject=True),
        partial(_ours, model="gee", family="poisson", zeros="none", test="sandwich"),
        "geepack",
        partial(
            _peer,
            package="geepack",
            call="geeglm(y ~ X + offset(o), poisson, d, id = s, corstr = 'exchangeable')",
            answer="sqrt(f$geese$vbeta[2, 2]), coef(f)[2], !f$geese$error",
        ),
        _same_slopes,
    ),
    Case(
        "gls, kostic_infants",
        partial(_KOSTIC, subject=True),
        partial(_ours, model="gls", test="wald"),
        "nlme",
        partial(
            _peer,
            package="nlme",
            call=f"gls(y ~ X, {_ALL_LOGS}, correlation = corCompSymm(form = ~1|s))",
            answer="sqrt(vcov(f)[2, 2]), coef(f)[2], 1",
        ),
        _same_slopes,
    ),
]
