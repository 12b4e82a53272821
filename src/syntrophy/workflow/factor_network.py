"""The network of features that a factor model implies."""

from dataclasses import replace

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.errors import InputError
from syntrophy.core.factors import Factors
from syntrophy.core.network import Network
from syntrophy.workflow.labels.network import pair_labels

_ROWS_AT_ONCE = 256


def factor_network(
    factors: Factors, *, threshold: float = 0.3, top: int = 1000, within: bool | None = None
) -> Network:
    """Link the features whose correlation, as the supported factors reproduce it, is strongest.

    An edge says that two features follow the same factors, not that one acts on the other
    (González et al. 2012). A feature that a sparse method left out gets no edge.

    Parameters
    ----------
    threshold
        The least size of an edge's correlation.
    top
        The most edges to keep.
    within
        Whether to link features of the same table. By default, unless the factors were chosen to
        link tables.
    """
    if not isinstance(factors, Factors):
        raise InputError(f"This needs factors, not a {type(factors).__name__}.")
    if not 0 < threshold <= 1 or top < 1:
        raise InputError("The threshold must be above 0 and at most 1, and top at least 1.")
    names = factors.factors.loc[factors.factors["supported"], "factor"].tolist()
    nodes = factors.loadings.drop(columns=factors.names)
    chosen = np.flatnonzero(factors.loadings[names].ne(0).any(axis=1))
    profiles, links = _model(factors, names)
    across_only = factors.across_tables if within is None else not within
    groups = pd.factorize(nodes["table"])[0][chosen] if across_only else chosen
    source, target, estimate = _strongest(profiles[chosen], links, groups, threshold, top)
    notes = []
    if not names:
        notes.append("No factor is supported by the data, so the network has no edge.")
    if len(estimate) == top:
        notes.append(f"Kept the {top:,} strongest edges, down to {abs(estimate[-1]):.2f}.")
    run = replace(
        factors.run,
        options={**factors.run.options, "threshold": threshold, "top": top},
        steps=(*factors.run.steps, "Link features by the correlation that the factors reproduce."),
        citations=(*factors.run.citations, "González et al. (2012), BioData Min 5:19."),
        notes=(*factors.notes, *notes),
    )
    edges = pair_labels(nodes, chosen[source], chosen[target])
    edges |= {"estimate": estimate, "n": np.full(len(estimate), len(factors.scores))}
    return Network(run=run, edges=pd.DataFrame(edges), nodes=nodes, taxonomy=factors.taxonomy)


def _model(factors: Factors, names: list[str]) -> tuple[Matrix, Matrix]:
    """Return P and L such that PLP' holds the correlations between features."""
    details = factors.details
    if "links" in details:  # the model is itself one of similarities
        links = details["links"].loc[factors.factors["supported"], names]
        return factors.loadings[names].to_numpy(), links.to_numpy()
    if "own_correlations" not in details or not names:
        among = factors.scores[names].corr().fillna(0).to_numpy()
        return details["correlations"][names].to_numpy(), np.linalg.pinv(among, 1e-8)
    # Each feature is fitted by its own table's scores, so an edge is as weak as the link between
    # the tables. The mean of the tables' scores would make it look stronger.
    table, tables = pd.factorize(factors.loadings["table"])
    scores = np.hstack(np.split(details["table_scores"][names].to_numpy(), len(tables)))
    owner, among = np.arange(len(tables)).repeat(len(names)), np.corrcoef(scores.T)
    apart = np.linalg.pinv(among * (owner[:, None] == owner), 1e-8)
    profiles = np.tile(details["own_correlations"][names].to_numpy(), len(tables))
    return profiles * (table[:, None] == owner), apart @ among @ apart


def _strongest(
    profiles: Matrix, links: Matrix, groups: Indices, threshold: float, top: int
) -> tuple[Indices, Indices, Vector]:
    """Return the largest inner products between groups, without holding all of them at once."""
    source = target = np.empty(0, dtype=np.int64)
    estimate = np.empty(0)
    for start in range(0, len(profiles), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        products = profiles[rows] @ links @ profiles[start:].T
        i, j = np.nonzero((np.abs(products) >= threshold) & (groups[rows, None] < groups[start:]))
        source, target = np.r_[source, i + start], np.r_[target, j + start]
        estimate = np.r_[estimate, products[i, j]]
        best = np.argsort(-np.abs(estimate), kind="stable")[:top]
        source, target, estimate = source[best], target[best], estimate[best]
        if len(best) == top:
            threshold = abs(estimate[-1])
    return source, target, estimate
