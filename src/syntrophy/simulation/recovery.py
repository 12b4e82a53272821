"""Score a network against the one that was planted."""

import numpy as np

from syntrophy._arrays import Mask, Vector

SIGNS = {"all": 0, "positive": 1, "negative": -1}


def recovery(truth: Vector, found: Vector, evidence: Vector, sign: int = 0) -> dict[str, float]:
    """Score the edges of one sign, or of any if ``sign`` is 0. Each argument has one value a pair.

    ``truth`` and ``found`` are zero for a pair with no edge; ``evidence`` ranks all pairs. With no
    edge found the precision is NaN, and with none planted all but the precision are.
    """
    planted, selected = (sign * x > 0 if sign else x != 0 for x in (truth, found))
    hits, n_planted, n_selected = (int(x.sum()) for x in (planted & selected, planted, selected))
    auc, aupr = _areas(planted, sign * evidence if sign else np.abs(evidence))
    return {
        "edges": n_selected,
        "precision": hits / n_selected if n_selected else np.nan,
        "recall": hits / n_planted if n_planted else np.nan,
        "f1": 2 * hits / (n_planted + n_selected) if n_planted else np.nan,
        "auc": auc,
        "aupr": aupr,
    }


def _areas(planted: Mask, score: Vector) -> tuple[float, float]:
    """Return the area under the ROC curve, and the average precision; tied pairs enter together."""
    if planted.all() or not planted.any():
        return np.nan, np.nan
    _, level, size = np.unique(-score, return_inverse=True, return_counts=True)
    hits = np.bincount(level, planted)
    misses, found = size - hits, np.cumsum(hits)
    auc = misses @ (found - hits / 2) / (found[-1] * misses.sum())
    return float(auc), float(hits @ (found / np.cumsum(size)) / found[-1])
