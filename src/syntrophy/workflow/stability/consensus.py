"""What several networks of one study have in common."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from syntrophy.core.graph import EdgeKind
from syntrophy.core.network import Network
from syntrophy.workflow.comparison.agreement import adjusted_rand
from syntrophy.workflow.labels.network import PAIR, pair_labels

NODE = ["table", "feature"]


def oriented(network: Network, nodes: pd.DataFrame) -> pd.DataFrame:
    """Return the edges with their ends in the order of ``nodes``, so that pairs can be matched."""
    graph = replace(network, nodes=nodes).graph()
    pairs = pd.DataFrame(pair_labels(nodes, graph.source, graph.target))
    return pairs.assign(estimate=graph.estimate, n=network.edges["n"].to_numpy())


def supported(
    every: pd.DataFrame, votes: Mapping[str, float], min_support: float | None, kind: EdgeKind
) -> pd.DataFrame:
    """Return the edges whose commoner sign has enough of the variants' votes, which sum to 1."""
    vote = every["variant"].map(votes).astype(float)
    every = every.assign(vote=vote, negative=every["estimate"] < 0)
    by_sign = every.groupby([*PAIR, "negative"], sort=False, as_index=False)
    edges = by_sign.agg(estimate=("estimate", "median"), n=("n", "min"), support=("vote", "sum"))
    support = edges["support"]
    edges["opposed"] = (edges.groupby(PAIR)["support"].transform("sum") - support).round(12)
    edges["support"] = support = support.round(12)
    enough = support > 0.5 if min_support is None else support >= round(min_support, 12)
    edges = edges[enough & (support > edges["opposed"])].drop(columns="negative")
    closeness = edges["estimate"].abs() if kind == "association" else -edges["estimate"]
    return edges.iloc[np.lexsort((-closeness, -edges["support"]))].reset_index(drop=True)


def agreement(fits: Mapping[str, Network], edges: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Compare each two variants on the nodes that both have."""
    modules, hubs, signs = {}, {}, {}
    for name, network in fits.items():
        nodes, own = list(zip(*(network.nodes[key] for key in NODE), strict=True)), edges[name]
        modules[name] = dict(zip(nodes, network.nodes["module"], strict=True))
        hubs[name] = {node for node, hub in zip(nodes, network.nodes["hub"], strict=True) if hub}
        ends = [zip(own[f"{end}_table"], own[end], strict=True) for end in ("source", "target")]
        signs[name] = dict(zip(zip(*ends, strict=True), own["estimate"] < 0, strict=True))
    rows = []
    for a, b in combinations(fits, 2):
        shared = modules[a].keys() & modules[b].keys()
        one, two = ({pair for pair in signs[name] if shared.issuperset(pair)} for name in (a, b))
        both, order = one & two, sorted(shared)
        partitions = [np.array([modules[name][node] for node in order]) for name in (a, b)]
        rows.append(
            {
                "first": a,
                "second": b,
                "shared_nodes": len(shared),
                "shared_edges": len(both),
                "edge_jaccard": _share(len(both), len(one | two)),
                "same_sign": _share(sum(signs[a][e] == signs[b][e] for e in both), len(both)),
                "hub_jaccard": _share(len(hubs[a] & hubs[b]), len((hubs[a] | hubs[b]) & shared)),
                "module_ari": adjusted_rand(*partitions) if len(shared) > 1 else np.nan,
            }
        )
    return pd.DataFrame(rows)


def _share(part: int, total: int) -> float:
    return part / total if total else np.nan
