"""Set tests and propagation beside limma, igraph, scikit-learn and plain SciPy, on simulated data.

Our time is that of the whole of ``fit``, which also matches names and builds the result's tables.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import syntrophy as sy
from benchmarks.harness import Case, Timed, run_r

DRAWS = 1999
_SETS = "index <- lapply(seq_len(nrow(members)), function(k) members[k, ])"


class Job(NamedTuple):
    """A study of one table, sets of 20 features, and a network with 5 edges for each feature."""

    study: sy.Study
    members: np.ndarray
    sets: dict[str, list[str]]
    network: sy.Network
    weights: sparse.csr_array


def job(n_features: int, n_samples: int = 200) -> Job:
    """Return a job with one set for every five features."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(n_samples, n_features)))
    frame = frame.rename(index="S{}".format, columns="F{}".format)
    table = sy.Table.of(frame.to_numpy(), frame.index, frame.T[[]], "continuous")
    study = sy.Study({"values": table}, pd.DataFrame({"x": np.arange(n_samples) % 2}, frame.index))
    members = np.array([rng.choice(n_features, 20, replace=False) for _ in range(n_features // 5)])
    # The first sets serve as seeds, and scikit-learn gives a node only one label.
    members[:20] = rng.permutation(n_features)[:400].reshape(20, 20)
    sets = {f"set{k}": frame.columns[own].tolist() for k, own in enumerate(members)}
    a = np.arange(n_features).repeat(5)  # most edges stay within one of five blocks
    steps = np.where(rng.random(len(a)) < 0.9, 5, 1) * rng.integers(1, n_features // 5, len(a))
    pairs = np.unique(np.sort(np.column_stack([a, (a + steps) % n_features])), axis=0).T
    weight = rng.uniform(0.2, 1, pairs.shape[1])
    ends = {"source": frame.columns[pairs[0]], "target": frame.columns[pairs[1]]}
    network = sy.read_network(pd.DataFrame(ends | {"estimate": weight}))
    half = sparse.csr_array((weight, tuple(pairs)), shape=(n_features, n_features))
    return Job(study, members, sets, network, sparse.csr_array(half + half.T))


def _in_r(packages: list[str], call: str, given: Job, setup: str = "", repeats: int = 1) -> Timed:
    edges = sparse.triu(given.weights, format="coo")
    return run_r(
        packages,
        call,
        setup=f"{_SETS}; x <- (seq_len(nrow(X)) + 1) %% 2; {setup}",
        repeats=repeats,
        X=given.study.tables["values"].to_frame(),
        members=pd.DataFrame(given.members + 1),
        edges=pd.DataFrame({"a": edges.row + 1, "b": edges.col + 1, "w": edges.data}),
    )


def _here(work: Callable[[Job], Any], given: Job) -> Timed:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        work(job(400))
        started = time.process_time()
        return Timed(work(given), time.process_time() - started, float("nan"))


def _tested(method: str, given: Job) -> Any:
    settings = {"sets": given.sets, "permutations": DRAWS}
    return sy.fit(given.study, method, formula="x", settings=settings, workers=1).effects["p_value"]


def _twenty(given: Job) -> dict[str, list[str]]:
    return dict(list(given.sets.items())[:20])


def _listed(given: Job) -> Any:
    settings = {"sets": given.sets, "hits": _twenty(given)}
    return sy.fit(given.study, "over-representation", settings=settings).effects["p_value"]


def _spread(method: str, given: Job) -> pd.DataFrame:
    settings = {"networks": given.network, "seeds": _twenty(given), "folds": 0}
    return sy.fit(given.study, method, settings=settings, workers=1).effects


def _seeds(given: Job) -> np.ndarray:
    seeds = np.zeros((given.weights.shape[0], 20))
    seeds[given.members[:20], np.arange(20)[:, None]] = 1
    return seeds


def _genemania(given: Job) -> Any:
    from scipy.sparse.linalg import cg

    scale = sparse.diags_array(given.weights.sum(axis=0) ** -0.5)
    weights = scale @ given.weights @ scale
    system = sparse.diags_array(1 + weights.sum(axis=0)) - weights
    return [cg(system, labels, rtol=1e-10)[0] for labels in _seeds(given).T]


def _label_propagation(given: Job) -> Any:
    from sklearn.semi_supervised import LabelPropagation

    seeds = _seeds(given)
    labels = np.where(seeds.any(axis=1), seeds.argmax(axis=1), -1)
    model = LabelPropagation(kernel=lambda *_: given.weights.toarray(), tol=1e-6)
    return model.fit(seeds, labels).label_distributions_.T


def _components(given: Job) -> Any:
    settings = {"networks": given.network, "components": 4}
    result = sy.fit(given.study, "dca", settings=settings, workers=1)
    return np.linalg.norm(result.loadings[result.names], axis=1)


def _mashup(given: Job) -> Any:
    weights = given.weights.toarray()
    steps = weights / weights.sum(axis=1, keepdims=True)
    logs = np.log(0.5 * np.linalg.inv(np.eye(len(steps)) - 0.5 * steps) + 1 / len(steps))
    logs -= logs.mean(axis=0)
    values, vectors = np.linalg.eigh(logs @ logs.T)
    return np.linalg.norm(vectors[:, -4:] * values[-4:] ** 0.25, axis=1)


def _alike(least: float, ours: Any, theirs: Any) -> tuple[bool, str]:
    if isinstance(ours, pd.DataFrame):
        term, node = (ours[key].str.extract(r"(\d+)")[0].astype(int) for key in ("term", "feature"))
        ours, theirs = ours["estimate"], np.array(theirs)[term, node]
    correlation = np.corrcoef(ours, np.ravel(theirs))[0, 1]
    return correlation >= least, f"r = {correlation:.4f}"


_ROAST = (
    f"mroast(t(X), index, cbind(1, x), set.statistic = 'msq', nrot = {DRAWS}, sort = 'none')"
    "$PValue.Mixed"
)
_PHYPER = """c(sapply(index[1:20], function(hits) phyper(
  vapply(index, function(own) sum(own %in% hits), 0) - 1, 20, ncol(X) - 20, 20, FALSE)))"""
_RTOPPER = """{score <- apply(X, 2, function(g) -glm(x ~ g, family = binomial)$deviance)
  sapply(index, geneSetTest, statistics = score, alternative = 'up', type = 't')}"""
_PAGERANK = """lapply(index[1:20], function(own) page_rank(
  g, damping = 0.5, personalized = tabulate(own, ncol(X)), weights = edges[, 3])$vector)"""
_GRAPH = "g <- graph_from_edgelist(edges[, 1:2], FALSE)"

_JOBS: dict[str, tuple[Any, str, Any, float]] = {
    "joint-enrichment": (_tested, "limma mroast", partial(_in_r, ["limma"], _ROAST), 0.98),
    "rtopper": (_tested, "R glm, geneSetTest", partial(_in_r, ["limma"], _RTOPPER), 0.98),
    "over-representation": (
        _listed,
        "R phyper",
        partial(_in_r, ["stats"], _PHYPER, repeats=5),
        0.9999,
    ),
    "random-walk": (
        _spread,
        "igraph page_rank",
        partial(_in_r, ["igraph"], _PAGERANK, setup=_GRAPH, repeats=5),
        0.9999,
    ),
    "label-propagation": (_spread, "scikit-learn", partial(_here, _label_propagation), 0.9999),
    "genemania": (_spread, "SciPy cg", partial(_here, _genemania), 0.9999),
    "dca": (_components, "NumPy inv, eigh", partial(_here, _mashup), 0.9999),
}

CASES = [
    Case(
        f"{method}-{size}",
        partial(job, size),
        partial(ours, method) if ours in (_tested, _spread) else ours,
        peer_name,
        peer,
        partial(_alike, least),
    )
    for method, (ours, peer_name, peer, least) in _JOBS.items()
    for size in (500, 2000 if method == "dca" else 5000)
]
