"""Write the simulated table here, and what R's packages find in it. Run from the project's root."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import run_r

HERE = Path(__file__).parent
PEERS = """
s <- data.frame(table[, 1:4]); s$group <- factor(s$group); y <- table[, -(1:4)]; set.seed(1)
tests <- function(...) {
  found <- head(adonis2(..., data = s, permutations = 9999), -2)
  list(statistic = found$F, r2 = found$R2, p_value = found$`Pr(>F)`)
}
shares <- y / rowSums(y); dm <- MGLMreg(y ~ ill + age, s, "DM"); mixture <- dmn(y, 2, seed = 1)
stick <- glmmTMB(cbind(y[, 3], rowSums(y[, -(1:3)])) ~ ill, s, betabinomial, ziformula = ~ill)
list(
  sequential = tests(shares ~ group * age + ill, by = "terms"),
  marginal = tests(log(y + 0.5) - rowMeans(log(y + 0.5)) ~ group + age, by = "margin",
                   method = "euclidean"),
  strata = tests(shares ~ age, strata = s$site),
  dm = list(estimate = unname(dm@coefficients[-1, ]), std_error = unname(dm@SE[-1, ]),
            log_likelihood = dm@logL),
  mixture = list(fit = as.list(goodnessOfFit(mixture)), alpha = unname(fitted(mixture)),
                 cluster = unname(mixture(mixture, assign = TRUE))),
  stick = list(count = fixef(stick)$cond[[2]], zero = fixef(stick)$zi[[2]],
               log_likelihood = -stick$fit$objective)
)
"""

rng, n = np.random.default_rng(0), 60
sheet = pd.DataFrame({"group": np.arange(n) % 3, "ill": rng.integers(2, size=n)})
sheet = sheet.assign(age=rng.normal(size=n).round(2), site=np.arange(n) // 15)
alpha = np.array([12, 6, 5, 1, 0.6, 0.3]) * np.exp(np.outer(sheet["ill"], [1, 0, 1, -1, -1, 0]))
alpha[:, 1] *= np.exp(0.1 * sheet["age"])
shares = rng.gamma(alpha)
shares[:, 2] *= rng.random(n) > 0.25
counts = rng.multinomial(rng.integers(200, 900, n), shares / shares.sum(axis=1, keepdims=True))
table = sheet.join(pd.DataFrame(counts).add_prefix("T")).rename(index="S{}".format)
table.to_csv(HERE / "table.tsv", sep="\t", index_label="sample")
found = run_r(["vegan", "MGLM", "DirichletMultinomial", "glmmTMB"], PEERS, table=table).answer
(HERE / "peers.json").write_text(json.dumps(found) + "\n")
