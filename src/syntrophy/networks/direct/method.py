"""Tests of direct association between censored normal scores."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy._solvers.graphical.lasso import Coefficients
from syntrophy._solvers.graphical.partials import given_neighbours, signed_geometric_mean
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import counted
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.measures.nulls.dependence import (
    gap_profiles,
    serial_profiles,
    size_doubt,
    size_shares,
)
from syntrophy.measures.nulls.tails import NullShape, two_sided
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.direct.selection import Candidates, Family, significant
from syntrophy.networks.direct.structure import Structure, closure_loadings, neighbour_penalty
from syntrophy.networks.direct.zeros import censoring_curvature, discount_random_zeros
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.adjust import residuals
from syntrophy.prepare.depth_aware import DepthAware
from syntrophy.prepare.scores import CensoredScores

# These were set on simulated tables, and confirmed on others; see docs/trust.md.
_MOST_NOISE = 0.95  # of what a feature's neighbours leave unexplained
_CLOSURE_DOUBT = 0.45
_DOUBT_SAMPLES = 100  # in a small study, closure is also fitted poorly
# No model is exact: more samples than this make a partial correlation no more certain.
_MOST_DOF = 1_300
_DOF_PER_SQUARE = 3  # times the squared number of taxa, since among few closure is fitted poorly
_CANDIDATE = 0.05  # the largest p-value of an edge, however great its weight
_LEAST_POWER = 0.01
_USUAL_RATIO = 1.4  # of the two tests' critical values


class _Model(NamedTuple):
    """What the tests need: ``given_neighbours``' arguments, the null, and each feature's power."""

    corr: Matrix
    neighbours: Coefficients
    variance: Vector
    noise: Vector
    curvature: Vector
    doubt: Matrix
    dof: int
    misfit: float
    null: NullShape
    power: Vector


class Direct(NetworkMethod):
    """Test each pair for an association that neither other features nor sequencing explain.

    An edge must pass two tests: the pair is associated at all, and still is given the neighbours
    of each. The estimate is the partial correlation of the two features' scores.

    Parameters
    ----------
    fdr
        The false discovery rate in each table, and between each two: pairs with a q-value up to
        this become edges.
    hidden_factors
        The most factors to remove, where many features evidently move together and no one of them
        is the cause, as when the samples fall into unrecorded groups.
    """

    citation = (
        "Meinshausen and Bühlmann (2006), Ann Stat 34:1436. "
        "Benjamini and Hochberg (1995), J R Stat Soc B 57:289."
    )

    filter: Filter = Filter(min_samples=3)
    transform: Transform = DepthAware()
    continuous: Transform = CensoredScores()
    fdr: float = Field(default=0.05, gt=0, le=1)
    hidden_factors: NonNegativeInt = 3

    @override
    def cost(self, job: Job) -> Cost:
        peak = max(job.bytes_of(6, 3.1), job.bytes_of(9, 2.1))
        return Cost(peak + job.workers * 25_000 * job.features, job.seconds_of(1.2, 180, 200))

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        model = self._fit(data, context.workers)
        pairs, partial, evidence = _test(model, max(_CANDIDATE, self.fdr), context.workers)
        # Many edges within a table must not lower the bar for those between tables.
        families = [Family(first.columns, second.columns) for first, second in data.table_pairs]
        passed, q_values = zip(
            *(significant(pairs.take(f.holds(pairs)), f, model.power, self.fdr) for f in families),
            strict=True,
        )
        source, target, _, p_values = Candidates.joined(passed)
        return NetworkEstimate(
            Graph(len(partial), source, target, partial[source, target]),
            {"p_value": p_values, "q_value": np.concatenate(q_values)},
            association=partial,
            evidence=evidence,
        )

    def _fit(self, data: Data, workers: int) -> _Model:
        values = np.nan_to_num(data.values) if data.may_have_gaps else data.values
        variance = values.var(axis=0)
        adjusted, dof = residuals(data)
        dof = max(dof, 1)
        # In a group that hardly has a taxon, its scores mostly mirror the samples' depths.
        too_rare = data.occurrences < max(self.filter.min_samples, 1)
        adjusted[:, too_rare] = 0
        varies = np.abs(adjusted).max(axis=0) > 1e-9
        closure = closure_loadings(data.blocks, np.where(varies, np.sqrt(variance), np.inf))
        # Drifting samples count for less, or chance would choose neighbours.
        drift = serial_profiles(adjusted, data).mean(axis=1)
        penalty = neighbour_penalty(data.n_features, dof / (1 + drift @ drift))
        structure = Structure(adjusted, closure, dof, workers)
        del adjusted
        structure.find_hidden_factors(penalty, self.hidden_factors)
        structure.settle(penalty)
        scores = structure.scores()

        zero = _zeros(data)
        zero_share, noise = zero.mean(axis=0), np.maximum(1 - variance, 0)
        curvature = censoring_curvature(zero_share)
        if rescored := discount_random_zeros(values, zero, structure.predicted(scores)):
            note("Many zeros look unrelated to abundance, so they were given less weight.")
            # A zero that is doubted but still scored low adds noise as well.
            noise += (1 - rescored.trust**3) * np.maximum(zero_share - noise, 0)
            curvature *= rescored.trust
            gaps = np.isnan(data.values)
            rescored.values[:, too_rare] = 0
            structure.observe(residuals(data, np.where(gaps, np.nan, rescored.values)).values)
            structure.settle(penalty)
            scores = structure.scores()
        if structure.n_hidden:
            note(
                f"Removed {counted(structure.n_hidden, 'hidden factor')} that many features share, "
                "as unrecorded groups of samples would cause. If you know the cause, adjust for it."
            )

        return _Model(
            structure.corr,
            structure.neighbours,
            structure.variance,
            np.minimum(noise, _MOST_NOISE * structure.variance),
            curvature,
            _sequencing_doubt(closure, data, 1 - zero_share) * np.sqrt(dof + _DOUBT_SAMPLES),
            dof,
            max(dof / _most_dof(data) - 1, 0),
            NullShape.of(scores.T, data.size_factors, data.subjects).widened(
                serial_profiles(scores.T, data), gap_profiles(data)
            ),
            np.where(varies, np.sqrt(np.clip(variance, _LEAST_POWER, 1)), _LEAST_POWER),
        )


def _test(model: _Model, level: float, workers: int) -> tuple[Candidates, Matrix, Matrix]:
    """Return the pairs associated at ``level``, and every pair's estimate and evidence."""
    corr, neighbours, variance, noise, curvature, doubt, dof, misfit, null, _ = model
    tested, partial = np.empty(corr.shape), np.empty(corr.shape)
    critical = -special.ndtri(level / 2)

    def doubt_of(rows: slice) -> Matrix:
        return doubt[:, rows].T.copy() @ doubt

    def regress(first: int, stop: int) -> None:
        unsure = doubt_of(slice(first, stop)) + misfit
        given_neighbours(
            first, stop, corr, *neighbours, variance, noise, curvature, unsure, dof, tested, partial
        )

    def average(first: int, stop: int) -> None:
        signed_geometric_mean(first, stop, tested)
        signed_geometric_mean(first, stop, partial)

    def score(first: int, stop: int) -> Candidates:
        rows = slice(first, stop)
        conditional = null.scores(tested[rows], dof, rows)
        marginal = null.scores(corr[rows] / np.sqrt(1 + doubt_of(rows)), dof, rows)
        overall = np.maximum(np.abs(marginal), np.abs(conditional))
        np.minimum(np.maximum(_USUAL_RATIO * conditional, -overall), overall, out=tested[rows])
        source, target = np.divmod(np.flatnonzero(overall >= critical), len(corr))
        upper = source + first < target
        at = source[upper], target[upper]
        return Candidates(at[0] + first, at[1], two_sided(overall[at]), two_sided(conditional[at]))

    by_bands(regress, len(corr), workers)
    by_bands(average, len(corr), workers)
    found = by_bands(score, len(corr), workers)
    return Candidates.joined(found), partial, tested


def _most_dof(data: Data) -> float:
    sizes = (max(block.n_features, block.richness) for block in closed_blocks(data))
    return min([_MOST_DOF, *(_DOF_PER_SQUARE * size**2 for size in sizes)])


def _zeros(data: Data) -> Mask:
    """Return where an abundance was not detected."""
    zero = ~data.present
    for block in data.blocks:
        zero[:, block.columns] &= block.holds_abundances
    return zero


def _sequencing_doubt(closure: Matrix, data: Data, prevalence: Vector) -> Matrix:
    """Return rows whose cross-products are the variance of correlations that sequencing may cause.

    One part is what remains of closure. The other comes from adjusting for size factors, which
    themselves depend on the dominant taxa.
    """
    of_closure = closure * closure / ((closure * closure) @ prevalence)[:, None] * _CLOSURE_DOUBT
    return np.vstack([of_closure, size_doubt(data, size_shares(data, data.values))])


preset(
    "direct",
    Direct(),
    "Direct associations with a controlled false discovery rate. The default.",
)
