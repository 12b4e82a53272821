"""How often bootstrap's 95% intervals hold the truth: ``python -m benchmarks.bootstrap_coverage``.

The estimates of counts are drawn towards zero by the noise of sequencing, which no resampling can
see. So the edges' intervals are judged against both the planted values and the method's own
estimates on a much larger study.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

import syntrophy as sy
from syntrophy.core.graph import Graph
from syntrophy.topology import CENTRALITIES, Topology

SCENARIOS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "direct, 150 samples": ("direct", 150, {}),
    "direct, 60 samples": ("direct", 60, {}),
    "direct, 50 subjects x 4": ("direct", 200, {"repeats": 4}),
    "clr-pearson, 150 samples": ("clr-pearson", 150, {}),
}
LARGE = 4_000


def coverage(method: str, samples: int, scenario: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return, for each interval of one simulated study, whether it holds its target."""
    truth = sy.simulate(samples=LARGE, features=60, seed=seed, **scenario)
    study, planted = truth.study, truth.partial_correlations
    network = sy.bootstrap(study.subset(study.samples[:samples]), method, replicates=100, workers=1)
    keep_all = {"fdr": 1} if method == "direct" else {"select.at": 0}
    limit = sy.fit(study, method, settings=keep_all, workers=1)
    ids = study.tables["taxa"].features.index
    edges, nodes = network.edges, network.nodes
    pair = ids.get_indexer(edges["source"]), ids.get_indexer(edges["target"])
    order = pd.Index(limit.nodes["feature"]).get_indexer(ids)
    large = limit.graph().to_matrix()[np.ix_(order, order)]

    def holds(table: pd.DataFrame, name: str, target: Any) -> Any:
        return (table[f"{name}_low"] - 1e-6 <= target) & (target <= table[f"{name}_high"] + 1e-6)

    found = {"edge, large study": holds(edges, "estimate", large[pair])}
    target = Graph.from_matrix(large, np.abs(large) >= 0.3)
    if method == "direct":
        found["edge, planted"] = holds(edges, "estimate", planted[pair])
        target = Graph.from_matrix(planted, planted != 0)
    central = Topology().describe(target).nodes
    rows = ids.get_indexer(nodes["feature"])
    return found | {name: holds(nodes, name, central[name][rows]) for name in CENTRALITIES}


def main(n_studies: int) -> None:
    """Print the coverage in each scenario."""
    rows = {}
    for name, scenario in SCENARIOS.items():
        studies = [coverage(*scenario, seed) for seed in range(n_studies)]
        rows[name] = {key: pd.concat([one[key] for one in studies]).mean() for key in studies[0]}
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
