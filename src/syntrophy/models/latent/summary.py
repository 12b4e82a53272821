"""From the draws of the latent variable model to its tables."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.chains import effective_size, rhat

LARGEST_RHAT, FEWEST_DRAWS = 1.05, 100
_TRACED_SWEEPS = 250


class Columns(NamedTuple):
    """The tested columns of a standardised design: where they are, their names and scales."""

    places: list[int]
    names: list[str]
    scales: Vector


class Quantity(NamedTuple):
    """Draws, as chains by sweeps by its features (or by 1), and the columns that name them."""

    draws: Matrix
    labels: dict[str, Any]


def described(draws: Matrix) -> dict[str, Any]:
    """Return each parameter's posterior summary. ``p_value`` is twice the smaller tail."""
    flat = draws.reshape(-1, draws.shape[2])
    (lower, upper), above = np.quantile(flat, [0.025, 0.975], axis=0), (flat > 0).sum(axis=0)
    agreement, size = rhat(draws), effective_size(draws)
    converged = (agreement <= LARGEST_RHAT) & (size >= FEWEST_DRAWS)
    tail = 2 * (1 + np.minimum(above, len(flat) - above)) / (2 + len(flat))
    return {
        "estimate": flat.mean(axis=0),
        "std_error": flat.std(axis=0),
        "low": lower,
        "high": upper,
        "p_value": np.where(converged, tail, np.nan),
        "r_hat": agreement,
        "ess": size.round(),
        "converged": converged,
    }


def table(quantities: list[Quantity]) -> pd.DataFrame:
    """Return a row for each parameter of the quantities."""
    frames = [pd.DataFrame(labels | described(draws)) for draws, labels in quantities]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def on_cluster(draws: dict[tuple[str, str], Matrix], shared: Columns) -> list[Quantity]:
    """Return the effects on each part's latent variable."""
    return [
        Quantity(values[..., [k]] / scale, {"part": part, "term": name})
        for (part, kind), values in draws.items()
        if kind == "effects"
        for k, name, scale in zip(*shared, strict=True)
    ]


def on_taxa(
    draws: dict[tuple[str, str], Matrix], shared: Columns, direct: Columns, features: Indices
) -> Iterator[Quantity]:
    """Yield the effects on each taxon: through the latent variable, then directly."""
    for effect, labels in on_cluster(draws, shared):
        through = effect * draws[labels["part"], "loadings"]
        yield Quantity(through, {"feature": features, **labels, "route": "cluster"})
    for part in (part for part, kind in draws if kind == "direct"):
        for k, name, scale in zip(*direct, strict=True):
            labels = {"feature": features, "part": part, "term": name, "route": "direct"}
            yield Quantity(draws[part, "direct"][..., k] / scale, labels)


def of_taxa(draws: dict[tuple[str, str], Matrix], features: Indices) -> list[Quantity]:
    """Return each taxon's loading, negative binomial size, and SD between subjects."""
    names = {"loadings": "loading", "size": "size", "own_sd": "subject SD"}
    return [
        Quantity(values, {"feature": features, "part": part, "parameter": names[kind]})
        for (part, kind), values in draws.items()
        if kind in names
    ]


def variances(draws: dict[tuple[str, str], Matrix], names: list[str]) -> list[Quantity]:
    """Return the latent variables' variances, relative to that of their noise."""
    return [
        Quantity(values[..., [k]], {"part": part, "parameter": name})
        for (part, kind), values in draws.items()
        if kind == "variances"
        for k, name in enumerate(names)
    ]


def traces(named: dict[str, Matrix]) -> pd.DataFrame:
    """Return evenly spaced sweeps of each chain, for parameters given as chains by sweeps."""
    frames = []
    for name, draws in named.items():
        sweeps = np.unique(np.linspace(0, draws.shape[1] - 1, _TRACED_SWEEPS).astype(int))
        chain, sweep = (grid.ravel() for grid in np.meshgrid(range(len(draws)), sweeps))
        rows = {"chain": chain + 1, "sweep": sweep + 1, "value": draws[chain, sweep]}
        frames.append(pd.DataFrame({"parameter": name, **rows}))
    return pd.concat(frames, ignore_index=True)
