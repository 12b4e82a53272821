"""The report's cost; and writing and reading networks, beside networkx."""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import Case, Timed, run_program
from syntrophy.io.writing.export_xml import write_gexf, write_graphml
from syntrophy.io.writing.flat_network import flatten
from syntrophy.report.page import render
from syntrophy.topology.layout import positions


class Job(NamedTuple):
    """An analysed network with its layout, the same for networkx, and a folder to write into."""

    network: sy.Network
    places: pd.DataFrame
    graph: Any
    scratch: tempfile.TemporaryDirectory[str]

    def path(self, name: str) -> Path:
        """Return a path in the folder."""
        return Path(self.scratch.name) / name


def _job() -> Job:
    """Make 2,000 nodes and about 50,000 edges."""
    import networkx as nx

    rng = np.random.default_rng(0)
    upper = np.triu(rng.uniform(-1, 1, (2000, 2000)), 1)
    network = sy.analyze(
        sy.read_network(upper + upper.T, threshold=0.975), connectivity=False, graphlets=False
    )
    edges = network.edges
    edges["n"], edges["p_value"], edges["q_value"] = 200, *rng.uniform(size=(2, len(edges)))
    scratch = tempfile.TemporaryDirectory()
    graph = nx.read_graphml(network.export(Path(scratch.name) / "given.graphml"))
    return Job(network, positions(network), graph, scratch)


def _timed(work: Callable[[], Any]) -> Timed:
    started = time.process_time()
    answer = work()
    return Timed(answer, time.process_time() - started, float("nan"))


def _writing(suffix: str, write: Callable[[Any, Path], None]) -> Case:
    def ours(job: Job) -> bytes:
        write(flatten(job.network, job.places), job.path(f"ours.{suffix}"))
        return job.path(f"ours.{suffix}").read_bytes()

    def peer(job: Job) -> Timed:
        import networkx as nx

        path = job.path(f"peer.{suffix}")
        return _timed(lambda: getattr(nx, f"write_{suffix}")(job.graph, path) or path.read_bytes())

    def agree(*files: bytes) -> tuple[bool, str]:
        import networkx as nx

        first, second = (getattr(nx, f"read_{suffix}")(BytesIO(file)) for file in files)
        same = all(
            second[a][b]["estimate"] == value for a, b, value in first.edges(data="estimate")
        )
        return same and first.size() == second.size(), f"{first.size():,} edges"

    return Case(f"write-{suffix}", _job, ours, "networkx", peer, agree)


def _networkx_reads(job: Job) -> Timed:
    import networkx as nx

    return _timed(lambda: nx.read_graphml(job.path("given.graphml")))


def _modular(n_nodes: int, n_edges: int) -> sy.Network:
    """Make an analysed network of modules of 100 nodes."""
    rng = np.random.default_rng(0)
    source = rng.integers(n_nodes, size=2 * n_edges)
    inside = source // 100 * 100 + rng.integers(100, size=len(source))
    target = np.where(rng.random(len(source)) < 0.93, inside, rng.permutation(source))
    pairs = np.unique(np.sort(np.column_stack([source, target])[source != target]), axis=0)
    edges = pd.DataFrame(rng.permutation(pairs)[:n_edges], columns=["source", "target"])
    edges = edges.map("OTU{}".format).assign(estimate=rng.uniform(-1, 1, n_edges), n=200)
    edges["p_value"], edges["q_value"] = rng.uniform(0, 0.05, (2, n_edges))
    return sy.analyze(sy.read_network(edges))


_FRESH_REPORT = """
import sys, time, syntrophy as sy
network = sy.load(sys.argv[1])
network.save("without", report=False)
started = time.process_time()
from syntrophy.report.page import render
size = len(render(network).encode())
print(time.process_time() - started, size)
"""


def _report(n_nodes: int, n_edges: int, seconds: float, megabytes: float) -> Case:
    """Time the report when warm, and as what it adds to a new process that saves a result."""

    def fresh(network: sy.Network) -> Timed:
        with tempfile.TemporaryDirectory() as scratch:
            saved = network.save(Path(scratch, "saved"), report=False)
            process = run_program([sys.executable, "-c", _FRESH_REPORT, saved], Path(scratch))
        spent, size = map(float, process.answer.split())
        return Timed((spent, size / 1e6), spent, process.peak_mb)

    return Case(
        f"report, {n_nodes:,} nodes and {n_edges:,} edges",
        partial(_modular, n_nodes, n_edges),
        lambda network: len(render(network)),
        "the same, added to a new process",
        fresh,
        lambda _, cost: (cost[0] < seconds and cost[1] < megabytes, f"{cost[1]:.2f} MB"),
        target=1,
    )


CASES = [
    _report(200, 1_000, seconds=2, megabytes=3),
    _report(2_000, 10_000, seconds=np.inf, megabytes=10),
    _writing("graphml", write_graphml),
    _writing("gexf", write_gexf),
    Case(
        "read-graphml",
        _job,
        lambda job: sy.read_network(job.path("given.graphml")),
        "networkx",
        _networkx_reads,
        lambda ours, graph: (len(ours.edges) == graph.size(), f"{graph.size():,} edges"),
    ),
]
