"""Models of whole communities, beside vegan, DirichletMultinomial, MGLM, glmmTMB and JAGS.

No package fits the logistic-normal multinomial as Xia et al. (2013) do, so its baseline is their
Monte Carlo EM in R, with all the samples' chains moved at once.
"""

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


# 30 rounds of 10 Metropolis sweeps over the log-ratios, each followed by the regression ``%s``.
_MONTE_CARLO_EM = """{
  set.seed(1)
  x <- model.matrix(~ Study.Group + Gender, sheet); n <- nrow(y); p <- ncol(y) - 1; N <- rowSums(y)
  z <- log((y[, -1] + 0.5) / (y[, 1] + 0.5)); B <- qr.solve(x, z); S <- cov(z); path <- 0
  for (round in 1:30) {
    P <- solve(S); pull <- (z - x %%*%% B) %%*%% P; total <- 1 + rowSums(exp(z)); m <- 0; sq <- 0
    for (sweep in 1:10) {
      for (j in 1:p) {
        d <- rnorm(n) * 2.4 / sqrt(y[, j + 1] + P[j, j]); new <- total + exp(z[, j]) * expm1(d)
        gain <- y[, j + 1] * d - N * log(new / total) - d * pull[, j] - d^2 * P[j, j] / 2
        take <- log(runif(n)) < gain; d <- d * take; total[take] <- new[take]
        z[, j] <- z[, j] + d; pull <- pull + tcrossprod(d, P[j, ])
      }
      m <- m + z / 10; sq <- sq + crossprod(z - x %%*%% B) / (10 * n)
    }
    S <- sq; B <- %s
    if (round > 20) path <- path + B / 10
  }
  cbind(0, path)[-1, ]
}"""
_GROUP_LASSO = """sapply(coef(glmnet(x[, -1], m, "mgaussian", lambda = 0.1)), as.numeric)"""


def logistic_normal(method: str, regression: str, least: float, **settings: float) -> Case:
    """Return the case of 60 genera, in which effects are compared as centred log-ratios."""

    def agree(ours: sy.Effects, theirs: list[list[float]]) -> tuple[bool, str]:
        pair = ours.effects["estimate"].to_numpy().reshape(-1, 3), np.transpose(theirs)
        r = np.corrcoef(*((own - own.mean(axis=0)).ravel() for own in pair))[0, 1]
        return r >= least, f"effects correlate {r:.3f}"

    formula = "Study.Group + Gender"
    return Case(
        f"{method}, 60 genera of kim_adenomas",
        lambda: by_share(kim(60)),
        partial(sy.fit, method=method, formula=formula, settings=ALL | settings, workers=1),
        "Monte Carlo EM in R",
        partial(in_r, ["glmnet"], _MONTE_CARLO_EM % regression, "fit"),
        agree,
    )


def cluster() -> sy.Study:
    """Return five simulated taxa whose latent variable rises by 1 with ``Gender``."""
    rng, x = np.random.default_rng(0), np.arange(100) % 2
    logs = np.array([5, 3, 4, 6, 2]) + np.outer(x + rng.normal(size=100), [0.9, 0.7, 0.5, 0.6, 0.8])
    frame = pd.DataFrame(rng.poisson(rng.gamma(2, np.exp(logs) / 2))).add_prefix("T")
    frame = frame.add_prefix("S", axis=0)
    return sy.read(frame, metadata=pd.DataFrame({"Gender": x, "Study.Group": 0}, frame.index))


# The same model and priors, run until the effect has as many effective draws as ours.
_JAGS = """{
  code <- "model { a ~ dnorm(0, 0.25); turned <- a * (2 * step(sum(l)) - 1)
    for (j in 1:p) {
      b[j] ~ dnorm(level[j], 1 / 9); l[j] ~ dnorm(0, 1 / 9); r[j] ~ dlnorm(0, 1 / 2.25) }
    for (i in 1:n) { u[i] ~ dnorm(a * x[i], 1)
      for (j in 1:p) { y[i, j] ~ dnegbin(r[j] / (r[j] + exp(b[j] + l[j] * u[i])), r[j]) } } }"
  x <- sheet$Gender - mean(sheet$Gender); s <- sqrt(mean(x^2))
  given <- list(y = y, x = x / s, n = nrow(y), p = ncol(y), level = log(colMeans(y)))
  start <- function(chain) list(
    l = rep(0.5, ncol(y)), u = c(scale(rowMeans(log(y + 1)))), .RNG.name = "base::Super-Duper",
    .RNG.seed = chain)
  m <- jags.model(textConnection(code), given, start, 4, 250, quiet = TRUE)
  a <- NULL
  repeat {
    more <- coda.samples(m, "turned", 100, progress.bar = "none")
    a <- rbind(a, sapply(more, as.numeric) / s)
    if (sum(effectiveSize(a)) >= %d) break
  }
  c(mean(a), sd(a))
}"""


def latent(study: sy.Study) -> pd.Series:
    """Return the row of the effect on the latent variable."""
    settings = {"offset": "none", "max_sweeps": 400}
    return sy.fit(study, "latent-variable", formula="Gender", settings=settings).tests.iloc[0]


def same_posterior(ours: pd.Series, theirs: list[float]) -> tuple[bool, str]:
    """Compare the means and the standard deviations, in units of the latter."""
    gap = np.abs(ours[["estimate", "std_error"]].to_numpy(float) - theirs).max() / theirs[1]
    return gap < 0.25, f"mean and SD within {gap:.2f} SD, {ours['ess']:.0f} effective draws"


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
    logistic_normal("lnm", "qr.solve(x, m)", 0.9),
    logistic_normal("sparse-lnm", _GROUP_LASSO, 0.9, penalty=0.3),
    Case(
        "latent-variable, 5 simulated taxa",
        cluster,
        latent,
        "JAGS",
        lambda study: in_r(["rjags"], _JAGS % latent(study)["ess"], "fit", study),
        same_posterior,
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
