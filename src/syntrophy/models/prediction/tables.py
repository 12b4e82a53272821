"""The tables of a cross-validated predictor. The first set of tables is all of them together."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Data
from syntrophy.models.prediction.performance import Measure, Predictions, interval
from syntrophy.models.prediction.target import Target

CORRELATION = "correlation with the model's score"
Scored = list[dict[str, Measure]]


def terms(outcome: str, classes: list[str], count: int) -> list[str]:
    """Return what each of ``count`` columns of weights predicts."""
    if len(classes) == 2:
        return [f"{outcome} [{classes[1]} vs {classes[0]}]"]
    return [f"{outcome} [{name}]" for name in classes] if count > 1 else [outcome]


def effects(
    columns: Indices, weights: Matrix, in_folds: list[Matrix | None], names: list[str], done: bool
) -> pd.DataFrame:
    """Return the weights of the model of all samples, and how often the folds agree in sign."""
    table = pd.DataFrame(
        {
            "feature": columns.repeat(len(names)),
            "part": "count",
            "term": np.tile(names, len(columns)),
            "estimate": weights[columns].ravel(),
            **dict.fromkeys(["std_error", "p_value", "q_value"], np.nan),
            "converged": done,
        }
    )
    if all(own is not None for own in in_folds):
        same = np.mean([own * weights > 0 for own in in_folds if own is not None], axis=0)
        table["stability"] = np.where(weights != 0, same, np.nan)[columns].ravel()
    return table


def performance(labels: list[str], scored: Scored, target: Target, null: Matrix) -> pd.DataFrame:
    """Return each measure beside chance. ``null`` is by permutation, set of tables and measure."""
    rows = []
    for k, (label, own) in enumerate(zip(labels, scored, strict=True)):
        for m, (name, measure) in enumerate(own.items()):
            low, high = interval(name, measure, target)
            row = {"tables": label, "measure": name, "estimate": measure.value}
            row |= {"low": low, "high": high, "chance": measure.chance}
            if len(null):
                as_good = np.sum(null[:, k, m] >= measure.value - 1e-12)
                row["p_value"] = (1 + as_good) / (1 + len(null))
            rows.append(row)
    return pd.DataFrame(rows)


def comparison(labels: list[str], scored: Scored, target: Target) -> pd.DataFrame:
    """Return what all tables gain over each alone, on the same samples."""
    rows = []
    for label, own in zip(labels[1:], scored[1:], strict=True):
        for name, alone in own.items():
            both = scored[0][name]
            gain = Measure(both.value - alone.value, 0.0, both.influence - alone.influence)
            low, high = interval("difference", gain, target)
            rows.append(
                {"alone": label, "measure": name, "gain": gain.value, "low": low, "high": high}
            )
    return pd.DataFrame(rows)


def predictions(
    data: Data,
    labels: list[str],
    found: list[Predictions],
    target: Target,
    classes: list[str],
    folds: Indices,
) -> pd.DataFrame:
    """Return each sample's prediction by the model that was fitted without its fold."""
    frames, names = [], np.array(classes, object)
    for label, own in zip(labels, found, strict=True):
        columns = {"sample": data.samples, "tables": label, "fold": folds + 1}
        if target.codes is None:
            columns |= {"observed": target.values[:, 0], "predicted": own.scores[:, 0]}
        else:
            columns |= {"observed": names[target.codes], "predicted": names[own.classes]}
            scored = zip(classes[-own.scores.shape[1] :], own.scores.T, strict=True)
            columns |= {f"score_{name}": score for name, score in scored}
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def tuning(labels: list[str], tuned: Mapping[str, list[Mapping[str, float]]]) -> pd.DataFrame:
    """Return what was chosen in each fold, and for "all" samples."""
    return pd.DataFrame(
        {"tables": label, "fold": fold, "setting": name, "value": float(value)}
        for fold, sets in tuned.items()
        for label, own in zip(labels, sets, strict=False)
        for name, value in own.items()
    )
