"""Models of whole communities, beside vegan, DirichletMultinomial, MGLM and glmmTMB."""

from functools import partial

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, counts, public, run_r


def study_of(name: str, top: int | None = None, **design: str) -> sy.Study:
    """Return a study's genera, or only the most abundant."""
    files = public(f"{name}/genera.counts.tsv"), public(f"{name}/metadata.tsv")
    study = sy.read(files[0], metadata=files[1], **design)
    frame = counts(study)
    kept = frame.sum().nlargest(top or frame.shape[1]).index
    return sy.read(frame[kept], metadata=study.metadata, **design)


def simulated(samples: int) -> sy.Study:
    """Return 200 simulated taxa, with labels drawn at random."""
    frame, rng = counts(sy.simulate(samples=samples, features=200).study), np.random.default_rng(0)
    sheet = {
        "Study.Group": rng.choice(list("abc"), samples),
        "Gender": rng.choice(list("fm"), samples),
    }
    return sy.read(frame, metadata=pd.DataFrame(sheet, frame.index))


def in_r(packages: list[str], timed: str, answer: str, study: sy.Study) -> Timed:
    """Run R on the counts ``y`` and the data frame ``sheet``."""
    sheet = study.metadata.loc[study.samples].filter(["Study.Group", "Gender", "Subject", "Age"])
    codes = sheet.apply(lambda c: c if c.dtype.kind in "if" else pd.factorize(c, sort=True)[0])
    setup = "sheet <- data.frame(codes); sheet$Study.Group <- factor(sheet$Study.Group)"
    return run_r(packages, timed, answer, setup=setup, y=counts(study), codes=codes)


def permanova(name: str, load, formula: str, strata: str = "NULL") -> Case:
    """Return the case of sequential tests on Bray-Curtis dissimilarities, by 999 permutations."""

    def agree(ours: sy.Effects, theirs: list[list[float]]) -> tuple[bool, str]:
        found, (statistic, p_value) = ours.tests[:-1], np.array(theirs)
        gap, apart = np.abs(found["statistic"] / statistic - 1).max(), found["p_value"] - p_value
        close = apart.abs() < 4 * np.sqrt(2 * p_value * (1 - p_value) / 999) + 0.002
        return gap < 1e-8 and close.all(), f"F within {gap:.0e}, p within {apart.abs().max():.3f}"

    call = f"adonis2(y / rowSums(y) ~ {formula}, sheet, by = 'terms', strata = {strata})"
    return Case(
        f"permanova, {name}",
        load,
        partial(
            sy.fit, method="permanova", formula=formula, settings={"order": "sequential"}, workers=1
        ),
        "vegan",
        partial(in_r, ["vegan"], call, "list(head(fit$F, -2), head(fit$`Pr(>F)`, -2))"),
        agree,
        3,
    )


def as_likely(ours: float, theirs: float) -> tuple[bool, str]:
    """Ask that our maximum is no lower than the peer's."""
    return ours > theirs - 0.05, f"log-likelihood {ours - theirs:+.3f} from the peer's"


ALL = {"filter.min_prevalence": 0}
_STICKS = """
left <- t(apply(y, 1, function(row) rev(cumsum(rev(row)))))
sum(sapply(seq_len(ncol(y) - 1), function(j) -glmmTMB(
  cbind(y[, j], left[, j + 1]) ~ Gender, sheet, betabinomial, ziformula = ~Gender)$fit$objective))
"""


def by_share(study: sy.Study) -> sy.Study:
    """Return the study with its taxa in the order in which they break the stick."""
    frame = counts(study)
    order = frame.div(frame.sum(axis=1), axis=0).sum().sort_values(ascending=False).index
    return sy.read(frame[order], metadata=study.metadata)


def likelihood(method: str, formula: str, study: sy.Study, **settings: bool) -> float:
    """Fit and test a regression, and return its log-likelihood."""
    fit = sy.fit(study, method, formula=formula, settings=ALL | settings, workers=1)
    return fit.details["fit"]["log_likelihood"].item()


def mixture(study: sy.Study) -> float:
    """Fit three components, and return the log posterior."""
    settings = ALL | {"clusters": 3, "subsamples": 0, "filter.min_relative_depth": 0}
    return (
        sy.fit(study, "dmm", settings=settings, workers=1).details["choice"]["log_posterior"].item()
    )


kim = partial(study_of, "kim_adenomas")
CASES = [
    permanova("kim_adenomas", kim, "Study.Group + Gender"),
    permanova(
        "kostic_infants",
        partial(study_of, "kostic_infants", subject="Subject"),
        "Age",
        "sheet$Subject",
    ),
    permanova("1,000 simulated samples", partial(simulated, 1000), "Study.Group + Gender"),
    Case(
        "dm, 40 genera of kim_adenomas",
        partial(kim, 40),
        partial(likelihood, "dm", "Study.Group + Gender"),
        "MGLM",
        partial(in_r, ["MGLM"], "MGLMreg(y ~ Study.Group + Gender, sheet, 'DM')", "fit@logL"),
        as_likely,
    ),
    Case(
        "zigdm, 15 genera of kim_adenomas",
        lambda: by_share(kim(15)),
        partial(likelihood, "zigdm", "Gender", dispersion=False),
        "glmmTMB",
        partial(in_r, ["glmmTMB"], _STICKS, "fit"),
        as_likely,
    ),
    Case(
        "dmm, 100 genera of kim_adenomas",
        partial(kim, 100),
        mixture,
        "DirichletMultinomial",
        partial(
            in_r, ["DirichletMultinomial"], "dmn(y, 3, seed = 1)", "-goodnessOfFit(fit)[['NLE']]"
        ),
        as_likely,
    ),
]
