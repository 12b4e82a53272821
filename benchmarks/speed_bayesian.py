"""The Bayesian networks beside bnlearn, on simulated graphs with one arc for each node.

Both sides get the same numbers, score and level. Our time is that of the whole of ``fit``.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, counts, run_r, same_edges

AS_BNLEARN = {"continuous": "raw", "robust_test": False, "filter": {"min_prevalence": 0}}
_FRAME = """D <- as.data.frame(X); names(D) <- colnames(X)
D[] <- lapply(D, function(x) if (length(unique(x)) < 6) factor(x) else c(scale(x)))"""


def planted(n_nodes: int, n_discrete: int = 0, n_samples: int = 500, seed: int = 1) -> sy.Study:
    """Return samples of a random graph, whose first nodes have three levels, in random order."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_nodes, n_samples))
    for child in range(1, n_nodes):
        parents = rng.choice(child, min(rng.integers(3), child), replace=False)
        slopes = rng.uniform(0.5, 1, len(parents)) * rng.choice([-1, 1], len(parents))
        values[child] += slopes @ values[parents] / np.sqrt(1.5)
        if child < n_discrete:
            values[child] = np.digitize(values[child], [-0.5, 0.5]) - 1
    values[0] = np.digitize(values[0], [-0.5, 0.5]) - 1 if n_discrete else values[0]
    frame = pd.DataFrame(values[rng.permutation(n_nodes)].T)
    frame = frame.rename(index="S{}".format, columns="V{}".format)
    table = sy.Table.of(frame.to_numpy(), frame.index, frame.T[[]], "continuous")
    return sy.Study({"values": table}, pd.DataFrame())


def _peer(study: sy.Study, call: str, score: str) -> Timed:
    total = f"score(fit, D, type = '{score}')" if score else "NA"
    answer = f"list(arcs = arcs(fit), score = {total})"
    return run_r(["bnlearn"], call, answer, setup=_FRAME, X=counts(study))


def _agree(network: sy.Network, theirs: dict[str, Any], at_least: float) -> tuple[bool, str]:
    close, how = same_edges(network, theirs["arcs"], at_least)
    if theirs["score"] is None:
        return close, how
    lead = network.details["search"]["score"].iloc[0] - theirs["score"]
    return lead > -1e-4 * abs(theirs["score"]), f"{how}; our score is {lead:+.1f}"


def _case(
    name: str, shape: tuple[int, int], call: str, target: float, total: str = "", **settings: Any
) -> Case:
    method = name.split()[0]
    return Case(
        f"{name}, {shape[0]:,} nodes",
        partial(planted, *shape),
        partial(sy.fit, method=method, settings=AS_BNLEARN | settings, workers=1),
        "bnlearn",
        partial(_peer, call=call, score=total),
        partial(_agree, at_least=0.85),
        target,
    )


def _sparse(n_nodes: int) -> Case:
    """Compare at a penalty of 7.57 for each arc, which is our cost at the level 0.0001."""
    call = "hc(D, score = 'bic-g', k = 7.57)"
    return _case("hill-climb sparse", (n_nodes, 0), call, 5, alpha=1e-4)


CASES = [
    _case("hill-climb BIC", (100, 0), "hc(D)", 2, "bic-g", alpha=1),
    _case("hill-climb tabu BIC", (100, 0), "tabu(D)", 2, "bic-g", alpha=1),
    _sparse(500),
    _case("hill-climb discrete", (500, 500), "hc(D)", 5, "bic", alpha=1, score="discrete"),
    _case("hill-climb mixed", (100, 30), "hc(D)", 2, "bic-cg", alpha=1, score="mixed"),
    _case("hill-climb mixed", (500, 150), "hc(D)", 5, "bic-cg", alpha=1, score="mixed"),
    _case("iamb", (500, 0), "iamb(D, alpha = 1e-4)", 5, alpha=1e-4),
    _case("pc", (150, 0), "pc.stable(D, alpha = 1e-4, max.sx = 3)", 2, alpha=1e-4),
    _case("iamb discrete", (500, 500), "iamb(D, alpha = 1e-4)", 5, alpha=1e-4, test="discrete"),
    _case("pc discrete", (100, 100), "pc.stable(D, alpha = 1e-4)", 2, alpha=1e-4, test="discrete"),
]
