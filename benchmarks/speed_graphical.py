"""The penalised graphical methods beside SpiecEasi, SPRING and NetCoMi's gCoda.

Some peers take hours: stop them with ``--limit``. The shortened cases check the answers there. A
shorter path favours the peer, since we never solve the dense end.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

import syntrophy as sy
from benchmarks.harness import Case, Timed, amgut1, counts, public, qiita_500, run_r, same_edges

_PAIRS = "matrix(colnames(X)[which(as.matrix({0}) != 0, arr.ind = TRUE)], ncol = 2)"


def jacobs_250() -> sy.Study:
    """Return the 250 most prevalent genera of 90 people: more taxa than samples."""
    frame = counts(sy.read(public("jacobs_families/genera.counts.tsv")))
    return sy.read(frame.iloc[:, np.argsort(-(frame > 0).sum().to_numpy(), kind="stable")[:250]])


def _spiec_easi(
    study: sy.Study, method: str, penalties: int = 20, min_ratio: float = 0.01, subsamples: int = 20
) -> Timed:
    call = (
        f"spiec.easi(X, method = '{method}', {'r = 2, ' if method == 'slr' else ''}"
        f"nlambda = {penalties}, lambda.min.ratio = {min_ratio}, verbose = FALSE, "
        f"pulsar.params = list(rep.num = {subsamples}, thresh = 0.05, seed = 1))"
    )
    return run_r(["SpiecEasi"], call, _PAIRS.format("getRefit(fit)"), X=counts(study))


def _spring(
    study: sy.Study, penalties: int = 20, min_ratio: float = 0.01, subsamples: int = 20
) -> Timed:
    call = (
        "SPRING(X, lambdaseq = 'data-specific', Rmethod = 'approx', seed = 1, verbose = FALSE, "
        f"nlambda = {penalties}, lambda.min.ratio = {min_ratio}, rep.num = {subsamples})"
    )
    return run_r(["SPRING"], call, _PAIRS.format("fit$fit$refit$stars"), X=counts(study))


def _gcoda(study: sy.Study) -> Timed:
    call = "NetCoMi:::gcoda((X + 1) / rowSums(X + 1), verbose = FALSE)"
    return run_r(["NetCoMi"], call, _PAIRS.format("fit$refit"), X=counts(study))


def _fit(study: sy.Study, method: str, **grid: float) -> sy.Network:
    settings = {f"penalty.{name}": value for name, value in grid.items()}
    return sy.fit(study, method, settings=settings, workers=1)


def _agree(at_least: float, network: sy.Network, pairs: list[list[str]]) -> tuple[bool, str]:
    """Accept a neighbouring penalty too, since the two sides draw different subsamples."""
    agreed, how = same_edges(network, pairs, at_least)
    path, theirs = network.details["path"], len(set(map(frozenset, pairs)))
    beside = path["edges"][abs(path.index - path["chosen"].argmax()) == 1]
    near = beside[abs(beside - theirs) <= 0.01 * theirs]
    if agreed or near.empty:
        return agreed, how
    return True, f"{how}; we have {near.iloc[0]} at the neighbouring penalty"


_PEERS = {  # the peer's name and call, the least Jaccard index, and the target ratio
    "spiec-easi-mb": ("SpiecEasi", partial(_spiec_easi, method="mb"), 0.98, 200),
    "spiec-easi-glasso": ("SpiecEasi", partial(_spiec_easi, method="glasso"), 0.98, 50),
    "spiec-easi-slr": ("SpiecEasi", partial(_spiec_easi, method="slr"), 0.7, 2),
    "spring": ("SPRING", _spring, 0.9, 150),
    "gcoda": ("NetCoMi", _gcoda, 0.9, 2),
}


def _case(method: str, load: Callable[[], sy.Study], **grid: float) -> Case:
    peer_name, peer, jaccard, target = _PEERS[method]
    return Case(
        f"{method} {load.__name__}{', shortened' if grid else ''}",
        load,
        partial(_fit, method=method, **grid),
        peer_name,
        partial(peer, **grid),
        partial(_agree, jaccard),
        target,
    )


CASES = [
    *(_case(method, load) for method in _PEERS for load in (amgut1, qiita_500, jacobs_250)),
    _case("spiec-easi-mb", qiita_500, subsamples=4),
    _case("spring", qiita_500, subsamples=3),
    _case("spring", jacobs_250, penalties=8, min_ratio=0.2, subsamples=3),
    _case("spiec-easi-glasso", qiita_500, penalties=12, min_ratio=0.07, subsamples=4),
    _case("spiec-easi-glasso", jacobs_250, penalties=8, min_ratio=0.2, subsamples=4),
    _case("spiec-easi-slr", amgut1, penalties=10, subsamples=5),
]
