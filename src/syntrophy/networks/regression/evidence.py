"""Tests of one predictor and one response at a time, and the false discovery rate over them."""

from dataclasses import replace

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.measures.corrected import Corrected
from syntrophy.measures.correlation import Pearson
from syntrophy.measures.nulls.tails import null_scores_between, two_sided
from syntrophy.networks.regression.sides import Batch, Sides
from syntrophy.prepare.adjust import unit_columns

_MOST_FOR_ALL_PAIRS = 6000  # features; above this, the scores of pairs without an edge are dropped


def robust_scores(sides: Sides, batch: Batch, corr: Matrix, x: Matrix | None = None) -> Matrix:
    """Return standard normal scores of the correlations of a batch's responses with its ``x``.

    They allow for skewness, for variances that follow depth or subjects, for drifts, and for the
    links that adjusting for size factors can make. For normal values they are nearly the t-test's.
    """
    x, dof, data = batch.x if x is None else x, batch.dof, sides.data
    size = np.minimum(np.abs(corr), 1 - 1e-12)
    stretch = np.sqrt(np.log1p(-size * size) * -(1 - 1.5 / dof)) - size
    # With one side normal, the t-test is exact whatever the other is.
    kurtosis = [len(x) * np.square(unit_columns(side) ** 2).sum(axis=0) for side in (x, batch.y)]
    normal = np.clip(4 - np.minimum.outer(*kurtosis), 0, 1)
    deviates = np.copysign(size + stretch * np.where(stretch > 0, normal, 1), corr)
    if (doubt := sides.size_doubt[sides.responses[batch.columns]]).any():
        deviates /= np.sqrt(1 + dof * np.outer(sides.size_doubt[sides.predictors], doubt))
    if len(drift := sides.drift) and batch.frame.pooled is None:
        shared = drift[:, sides.predictors].T @ drift[:, sides.responses[batch.columns]]
        deviates /= np.sqrt(1 + np.maximum(shared, 0))
    sizes, subjects = batch.frame.of(data.size_factors), batch.frame.codes(data.subjects)
    return null_scores_between(deviates, (x, batch.y), sizes, dof, subjects)


def t_scores(statistic: Matrix, dof: Matrix | float) -> Matrix:
    """Return the standard normal scores with the p-values of Student's t."""
    tail = np.maximum(special.stdtr(dof, -np.abs(statistic)), 1e-300)
    return np.copysign(special.ndtri(tail), statistic)


def beyond_closure(sides: Sides, scores: Matrix) -> Matrix:
    """Lower, in place, the scores of pairs within a composition to what closure cannot explain."""
    data = sides.data
    for block in closed_blocks(data):
        number = data.table_of[block.columns.start]
        ends = [
            np.flatnonzero(data.table_of[s] == number) for s in (sides.predictors, sides.responses)
        ]
        if not all(map(len, ends)):
            continue
        part, measure = data.of_tables(block, block)[0], Corrected(measure=Pearson())
        corr = measure.matrix(part, Context(0))
        limit = np.zeros(corr.shape)
        p_values = np.nan_to_num(measure.p_values(part, corr, Context(0)), nan=1)
        limit[np.triu_indices(len(corr), 1)] = -special.ndtri(np.maximum(p_values / 2, 1e-300))
        start = block.columns.start
        own = np.ix_(sides.predictors[ends[0]] - start, sides.responses[ends[1]] - start)
        limit, cells = np.copysign(limit + limit.T, corr)[own], np.ix_(*ends)
        scores[cells] = np.clip(scores[cells], np.minimum(limit, 0), np.maximum(limit, 0))
    return scores


def marginal_scores(sides: Sides) -> Matrix:
    """Return the robust score of each response on each predictor alone."""
    scores = np.zeros(sides.allowed.shape)
    for batch in sides.batches():
        scores[:, batch.columns] = robust_scores(sides, batch, batch.x.T @ batch.y / len(batch.x))
    return beyond_closure(sides, scores)


def selected_scores(sides: Sides, x: Matrix, coef: Matrix) -> Matrix:
    """Return the robust score of each predictor on what the others' coefficients leave unexplained.

    A predictor unrelated to the response has about a standard normal score, selected or not, so
    correcting for all pairs allows for the selection (after Miller and Breheny 2023). Unlike a
    refit, this spares correlated predictors that share an effect. ``x`` may have further columns.
    """
    p, scores = len(sides.predictors), np.zeros(sides.allowed.shape)
    for batch in sides.batches(x=x):
        own = coef[:, batch.columns]
        fitted = batch.x @ own
        # One factor for each response undoes shrinkage, and the scale of a link function.
        factor = (fitted * batch.y).sum(axis=0) / np.maximum(np.square(fitted).sum(axis=0), 1e-300)
        errors, main = batch.y - factor * fitted, batch.x[:, :p]
        slope = main.T @ errors / len(errors) + factor * own[:p]
        left = np.maximum(batch.dof - np.count_nonzero(own, axis=0), 1)
        spread = np.maximum(np.square(errors).mean(axis=0), 1e-24) * (batch.dof - 1) / left
        corr = slope / np.sqrt(slope**2 + spread)
        scores[:, batch.columns] = robust_scores(sides, batch, corr, main)
    return beyond_closure(sides, scores)


def associated_responses(sides: Sides, fdr: float) -> Mask:
    """Return the responses with which some predictor is associated, at a false discovery rate.

    Each response's tests are pooled by the Cauchy combination
    (Liu and Xie 2020), which holds however the predictors are correlated.
    """
    # Capping p-values keeps one near 1 from cancelling one near 0.
    p_values = np.clip(two_sided(marginal_scores(sides)), 1e-300, 0.99)
    total = np.where(sides.allowed, 1 / np.tan(np.pi * p_values), 0).sum(axis=0)
    combined = np.arctan2(1, total / np.maximum(sides.allowed.sum(axis=0), 1)) / np.pi
    return benjamini_hochberg(combined) <= fdr


def q_values(sides: Sides, scores: Matrix, fdr: float) -> Matrix:
    """Correct within each pair of tables. A q-value above ``fdr`` may be given as NaN."""
    table_of, found = sides.data.table_of, np.full(scores.shape, np.nan)
    rows, columns = table_of[sides.predictors], table_of[sides.responses]
    small = sides.allowed & (np.abs(scores) >= -special.ndtri(fdr / 2))
    for first in np.unique(rows):
        for second in np.unique(columns):
            family = np.outer(rows == first, columns == second)
            n_tests, cells = int(np.count_nonzero(family & sides.allowed)), family & small
            found[cells] = benjamini_hochberg(two_sided(scores[cells]), n_tests)
    return found


def tested_network(
    sides: Sides, estimate: Matrix, scores: Matrix, q: Matrix, kept: Mask, **of: Matrix
) -> NetworkEstimate:
    """Return the arcs that are ``kept``, with their tests and the evidence for all pairs."""
    found = sides.network(estimate, kept, None, **of, p_value=scores, q_value=q)
    columns = {**found.edge_columns, "p_value": two_sided(found.edge_columns["p_value"])}
    if sides.data.n_features > _MOST_FOR_ALL_PAIRS:
        return replace(found, edge_columns=columns)
    return NetworkEstimate(found.graph, columns, sides.spread(estimate), sides.spread(scores))


def positions(among: Indices, wanted: Indices) -> Indices:
    """Return the place of each of ``wanted`` in the sorted ``among``, or -1."""
    place = np.minimum(np.searchsorted(among, wanted), len(among) - 1)
    return np.where(among[place] == wanted, place, -1)
