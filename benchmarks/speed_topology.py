"""Describing one network: beside NetCoMi, and beside igraph where NetCoMi would take hours."""

import time
from functools import partial

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, counts, public, run_r
from syntrophy.core.graph import Graph
from syntrophy.topology import CENTRALITIES, Description, Topology
from syntrophy.topology.igraph_bridge import to_igraph
from syntrophy.topology.ties import distances

LIKE_NETCOMI = Topology(
    netcomi_conventions=True, degree="share", scope="largest", hubs="eigenvector"
)


def amgut2(n_edges: int) -> Graph:
    """Return the strongest correlations of centred log-ratios among amgut2's 138 taxa."""
    logs = np.log(counts(sy.read(public("amgut2/counts.tsv"))).to_numpy() + 1)
    corr = np.corrcoef((logs - logs.mean(axis=1, keepdims=True)).T)
    cut = np.sort(np.abs(np.triu(corr, 1)), axis=None)[-n_edges]
    return Graph.from_matrix(corr, np.abs(corr) >= cut)


def random_graph(n_nodes: int, n_edges: int) -> Graph:
    """Return about so many edges between nodes drawn at random."""
    rng = np.random.default_rng(0)
    ends = np.unique(np.sort(rng.integers(n_nodes, size=(n_edges, 2))), axis=0)
    source, target = ends[ends[:, 0] < ends[:, 1]].T.copy()
    estimate = rng.uniform(0.3, 0.8, len(source)) * rng.choice([-1, 1], len(source))
    return Graph(n_nodes, source, target, estimate)


def netcomi(graph: Graph, repeats: int) -> Timed:
    """Time netAnalyze with its defaults, less the heat map."""
    names = [f"T{number}" for number in range(graph.n_nodes)]
    return run_r(
        ["NetCoMi"],
        "netAnalyze(net, gcmHeat = FALSE, verbose = 0)",
        "with(fit$centralities, lapply(list(degree1, between1, close1, eigenv1), unname))",
        setup='net <- netConstruct(r, dataType = "correlation", sparsMethod = "none", verbose = 0)',
        repeats=repeats,
        r=pd.DataFrame(graph.to_matrix() + np.eye(graph.n_nodes), names, names),
    )


def same_centralities(ours: Description, theirs: list[list[float]]) -> tuple[bool, str]:
    """Compare all four centralities."""
    gap = np.abs(np.array([ours.nodes[name] for name in CENTRALITIES]) - theirs).max()
    return gap < 1e-7, f"centralities within {gap:.0e}"


def igraph_part(graph: Graph) -> Timed:
    """Time what igraph has of the job, which leaves out natural connectivity and graphlets."""
    peer, length = to_igraph(graph), distances(graph).estimate
    lengths, weights = length.tolist(), (1 - length).tolist()
    started = time.process_time()
    betweenness = peer.betweenness(weights=lengths)
    peer.harmonic_centrality(weights=lengths)
    peer.average_path_length(weights=lengths)
    peer.transitivity_local_undirected(weights=weights)
    peer.community_fastgreedy(weights).as_clustering()
    return Timed(betweenness, time.process_time() - started, np.nan)


def same_betweenness(ours: Description, theirs: list[float]) -> tuple[bool, str]:
    """Compare the counts of shortest paths."""
    gap = np.abs(ours.nodes["betweenness"] - theirs).max()
    return gap < 1e-6, f"betweenness within {gap:.0e}"


CASES = [
    *(
        Case(
            f"topology-amgut2-{n_edges}-edges",
            partial(amgut2, n_edges),
            LIKE_NETCOMI.describe,
            "NetCoMi",
            partial(netcomi, repeats=5),
            same_centralities,
            target=25,
        )
        for n_edges in (100, 400, 700)
    ),
    *(
        Case(
            f"topology-{n_nodes}-nodes",
            partial(random_graph, n_nodes, n_edges),
            Topology(scope="all", normalize=False).describe,
            "igraph",
            igraph_part,
            same_betweenness,
        )
        for n_nodes, n_edges in [(138, 400), (2_000, 10_000)]
    ),
]
