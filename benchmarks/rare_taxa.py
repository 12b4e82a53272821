"""The experiments of Cougoul et al. (2019), and false edges: ``python -m benchmarks.rare_taxa``."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

import syntrophy as sy
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.measures.testability import untestable_pairs
from syntrophy.prepare.pipeline import prepare
from syntrophy.workflow.presets import choose

CONTEXT = Context(0)
PRESETS = ["sparcc", "cclasso", "rebacca", "ccrepe", "conet", "phi", "fisher"]
PRESETS += ["mutual-information", "mic", "taxon-bray-curtis"]


def community(rng: np.random.Generator, **settings: float) -> tuple[np.ndarray, np.ndarray]:
    """Return counts by the paper's recipe, and the signs of their planted edges."""
    recipe = {"graph": "random", "condition_number": 100, "margins": "negative-binomial"}
    planted = sy.simulate(seed=int(rng.integers(2**31)), **recipe, **settings)
    return planted.study.tables["taxa"].dense(), np.sign(planted.partial_correlations)


def data_of(counts: np.ndarray, name: str) -> Data:
    """Prepare all the columns, even empty ones, as a preset would."""
    samples, taxa = (pd.RangeIndex(size).astype(str) for size in counts.shape)
    counts = counts.copy()
    counts[0, ~counts.any(axis=0)] = counts[~counts.any(axis=1), 0] = 1
    table = sy.Table.of(counts, samples, pd.DataFrame(index=taxa), "counts")
    return prepare(sy.Study({"taxa": table}), choose(name).method, CONTEXT)


def edge_scores(counts: np.ndarray, name: str, forbidden: np.ndarray) -> np.ndarray:
    """Return a signed score of every pair; for the lasso, how many of 50 penalties it survives."""
    data, method = data_of(counts, name), choose(name).method
    if name == "spiec-easi-glasso":
        path = method.path(data, CONTEXT, np.where(forbidden, np.inf, 1.0))
        penalties = path.largest_penalty() * np.geomspace(1, 0.05, 50)
        return sum(np.sign(path.solve(x, precise=False).to_matrix()) for x in penalties)
    scores = method.measure.matrix(data, CONTEXT)
    if name == "conet":
        z = method.measure.changed({"resamples": 20}).z_scores(data, CONTEXT)[1]
        scores = np.zeros(scores.shape)
        scores[np.triu_indices(len(scores), 1)] = z[: method.measure.n_signed].mean(axis=0)
    return scores * ~forbidden


def auc(scores: np.ndarray, signs: np.ndarray, scored: np.ndarray, sign: int) -> float:
    """Return the chance that an edge of this sign outranks a pair without an edge."""
    edges, others = (sign * scores[np.triu(scored & (signs == s), 1)] for s in (sign, 0))
    return stats.mannwhitneyu(edges, others).statistic / len(edges) / len(others)


def filtering(rng: np.random.Generator) -> Iterator[dict]:
    """Compare no filter, the testability filter, and dropping as many pairs by prevalence."""
    counts, signs = community(
        rng, samples=300, features=300, edges=1000, prevalence=5 / 300, prevalence_exponent=-1.5
    )
    untestable, every = untestable_pairs(data_of(counts, "sparcc")), np.ones((300, 300), bool)
    n_common = int((1 + np.sqrt(1 + 4 * ((~untestable).sum() - 300))) / 2)
    common = np.sort(np.argsort(-(counts > 0).sum(axis=0), kind="stable")[:n_common])
    block, among_common = np.ix_(common, common), ~every
    among_common[block] = True
    for name in ("spiec-easi-glasso", "conet"):
        by_prevalence = np.zeros((300, 300))
        by_prevalence[block] = edge_scores(counts[:, common], name, ~every[block])
        for how, scores, kept in (
            ("none", edge_scores(counts, name, ~every), every),
            ("testability", edge_scores(counts, name, untestable), ~untestable),
            ("prevalence", by_prevalence, among_common),
        ):
            yield {"method": name, "filter": how, "removed": np.triu(~kept, 1).sum() / 44_850} | {
                f"AUC {mark}, {which}": auc(scores, signs, pairs, sign)
                for which, pairs in (("kept", kept), ("all", every))
                for mark, sign in (("+", 1), ("-", -1))
            }


def recovery(rng: np.random.Generator) -> Iterator[dict]:
    """Recover 100 edges among 100 taxa of one prevalence from 50 samples."""
    every = np.ones((100, 100), bool)
    for prevalence in (0.05, 0.1, 0.2, 0.5, 1):
        counts, signs = community(rng, samples=50, features=100, prevalence=prevalence)
        for name in ("spiec-easi-glasso", "sparcc", "conet"):
            scores = edge_scores(counts, name, ~every)
            found = {f"AUC {m}": auc(scores, signs, every, s) for m, s in (("+", 1), ("-", -1))}
            yield {"method": name, "prevalence": str(prevalence)} | found


def false_edges(rng: np.random.Generator) -> Iterator[dict]:
    """Count each preset's edges among 100 independent taxa in 150 samples of uneven depth."""
    seed = int(rng.integers(2**31))
    margins = ["log-normal", "zinb", "rare", "structural-zeros", "dominant"]
    studies = {m: sy.simulate(graph="null", margins=m, seed=seed).study for m in margins}
    for name in PRESETS:
        yield {"method": name} | {
            margin: len(sy.fit(study, name, workers=1).edges) for margin, study in studies.items()
        }


def main() -> None:
    """Print the mean results of one experiment."""
    experiments = {run.__name__: run for run in (filtering, recovery, false_edges)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    runs = (experiments[options.experiment](np.random.default_rng(k)) for k in range(options.runs))
    rows = pd.DataFrame([row for run in runs for row in run])
    labels = list(rows.select_dtypes(exclude="number"))
    print(rows.groupby(labels, sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main()
