"""Set tests and propagation beside limma, igraph, scikit-learn and plain SciPy, on simulated data.

Our time is that of the whole of ``fit``. The peers of lists and of propagation also start from the
names of the edges' ends and of the seeds, and end with bare matrices of scores.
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
_NAMES = """named <- lapply(index, function(k) colnames(X)[k])
names(named) <- paste0("set", seq_along(index) - 1)
links <- data.frame(a = colnames(X)[edges[, 1]], b = colnames(X)[edges[, 2]],
  weight = edges[, 3])"""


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


def _in_r(
    packages: list[str], call: str, given: Job, answer: str = "fit", repeats: int = 1
) -> Timed:
    edges = sparse.triu(given.weights, format="coo")
    return run_r(
        packages,
        call,
        answer,
        setup=f"{_SETS}; {_NAMES}; x <- (seq_len(nrow(X)) + 1) %% 2",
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


def _from_names(spread: Callable[..., Any], given: Job) -> Any:
    """Give the weights and the seeds to ``spread``, and rank the scores that it returns."""
    edges, names = given.network.edges, given.study.tables["values"].features.index
    ends = tuple(names.get_indexer(edges[end]) for end in ("source", "target"))
    half = sparse.csr_array((edges["estimate"], ends), shape=(len(names), len(names)))
    seeds = np.zeros((len(names), 20))
    seeds[names.get_indexer(np.ravel([*_twenty(given).values()])), np.arange(20).repeat(20)] = 1
    scores = spread(half + half.T, seeds)
    return {"scores": scores, "order": np.argsort(-scores)}


def _genemania(weights: sparse.csr_array, seeds: np.ndarray) -> Any:
    from scipy.sparse.linalg import cg

    scale = sparse.diags_array(weights.sum(axis=0) ** -0.5)
    weights = scale @ weights @ scale
    system = sparse.diags_array(1 + weights.sum(axis=0)) - weights
    return np.array([cg(system, labels, rtol=1e-10)[0] for labels in seeds.T])


def _label_propagation(weights: sparse.csr_array, seeds: np.ndarray) -> Any:
    from sklearn.semi_supervised import LabelPropagation

    labels = np.where(seeds.any(axis=1), seeds.argmax(axis=1), -1)
    steps = sparse.csr_matrix(sparse.diags_array(1 / weights.sum(axis=1)) @ weights)
    model = LabelPropagation(kernel=lambda *_: steps, tol=1e-6)
    return model.fit(seeds, labels).label_distributions_.T


def _components(given: Job) -> Any:
    settings = {"networks": given.network, "components": 4}
    result = sy.fit(given.study, "dca", settings=settings, workers=1)
    return np.linalg.norm(result.loadings[result.names], axis=1)


def _mashup(given: Job) -> Any:
    from scipy.sparse.linalg import eigsh

    weights = given.weights.toarray()
    steps = weights / weights.sum(axis=1, keepdims=True)
    logs = np.log(0.5 * np.linalg.inv(np.eye(len(steps)) - 0.5 * steps) + 1 / len(steps))
    logs -= logs.mean(axis=0)
    values, vectors = eigsh(logs @ logs.T, 4)
    return np.linalg.norm(vectors * values**0.25, axis=1)


def _alike(least: float, ours: Any, theirs: Any) -> tuple[bool, str]:
    if isinstance(ours, pd.DataFrame):
        term, node = (ours[key].str.extract(r"(\d+)")[0].astype(int) for key in ("term", "feature"))
        scores = theirs["scores"] if isinstance(theirs, dict) else theirs
        ours, theirs = ours["estimate"], np.array(scores)[term, node]
    correlation = np.corrcoef(ours, np.ravel(theirs))[0, 1]
    return correlation >= least, f"r = {correlation:.4f}"


_ROAST = (
    f"mroast(t(X), index, cbind(1, x), set.statistic = 'msq', nrot = {DRAWS}, sort = 'none')"
    "$PValue.Mixed"
)
_PHYPER = """{member <- unlist(named, use.names = FALSE)
  set <- rep(seq_along(named), lengths(named))
  found <- sapply(named[1:20], function(hits) tabulate(set[member %in% hits], length(named)))
  p <- c(phyper(found - 1, 20, ncol(X) - 20, 20, FALSE)); list(p = p, q = p.adjust(p, "BH"))}"""
_RTOPPER = """{score <- apply(X, 2, function(g) -glm(x ~ g, family = binomial)$deviance)
  sapply(index, geneSetTest, statistics = score, alternative = 'up', type = 't')}"""
_PAGERANK = """{g <- graph_from_data_frame(links, FALSE, colnames(X))
  scores <- lapply(unname(named[1:20]), function(own) unname(
    page_rank(g, damping = 0.5, personalized = colnames(X) %in% own)$vector))
  list(scores = scores, order = lapply(scores, order, decreasing = TRUE))}"""
_JOBS: dict[str, tuple[Any, str, Any, float]] = {
    "joint-enrichment": (_tested, "limma mroast", partial(_in_r, ["limma"], _ROAST), 0.98),
    "rtopper": (_tested, "R glm, geneSetTest", partial(_in_r, ["limma"], _RTOPPER), 0.98),
    "over-representation": (
        _listed,
        "R phyper",
        partial(_in_r, ["stats"], _PHYPER, answer="fit$p", repeats=5),
        0.9999,
    ),
    "random-walk": (
        _spread,
        "igraph page_rank",
        partial(_in_r, ["igraph"], _PAGERANK, repeats=5),
        0.9999,
    ),
    "label-propagation": (
        _spread,
        "scikit-learn",
        partial(_here, partial(_from_names, _label_propagation)),
        0.9999,
    ),
    "genemania": (_spread, "SciPy cg", partial(_here, partial(_from_names, _genemania)), 0.9999),
    "dca": (_components, "NumPy inv, SciPy eigsh", partial(_here, _mashup), 0.9999),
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
