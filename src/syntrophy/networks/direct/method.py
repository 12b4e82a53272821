"""Tests of direct association between censored normal scores."""

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.partials import given_neighbours
from syntrophy.core.data import Data
from syntrophy.core.errors import counted
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.measures.tails import NullShape, two_sided
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.direct.structure import Structure
from syntrophy.networks.direct.zeros import censoring_curvature, discount_random_zeros
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.adjust import centred_basis, residuals, unit_columns
from syntrophy.prepare.depth_aware import DepthAware
from syntrophy.prepare.scores import CensoredScores

# These were set on simulated tables, and confirmed on others; see docs/trust.md.
_PENALTY, _LEAST_PENALTY = 1.75, 0.05
_MOST_NOISE = 0.85  # of what a feature's neighbours leave unexplained
_CLOSURE_DOUBT, _SIZE_DOUBT = 0.5, 0.5
_SCREEN_FDR = 0.1
_INDIRECT_SHARE = 0.5  # of the false discovery rate, allowed to pairs linked through others
_USUAL_RATIO = 1.4  # of the two tests' critical values


class Direct(NetworkMethod):
    """Test each pair for an association that neither other features nor sequencing explain.

    An edge must pass two tests: the pair is associated at all, and still is given the neighbours
    of each. The estimate is the partial correlation of the two features' scores.

    Parameters
    ----------
    fdr
        The false discovery rate: pairs with a q-value up to this become edges.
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
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        values = np.nan_to_num(data.values) if data.may_have_gaps else data.values
        variance = values.var(axis=0)
        adjusted, dof = residuals(data)
        dof = max(dof, 1)
        varies = np.abs(adjusted).max(axis=0) > 1e-9
        closure = _closure_loadings(data, np.where(varies, np.sqrt(variance), np.inf))
        penalty = max(_PENALTY * np.sqrt(np.log(data.n_features) / dof), _LEAST_PENALTY)
        structure = Structure(adjusted, closure, dof)
        structure.find_hidden_factors(penalty, self.hidden_factors)
        structure.settle(penalty)
        scores = structure.scores()

        zero = _zeros(data)
        zero_share, noise = zero.mean(axis=0), np.maximum(1 - variance, 0)
        curvature = censoring_curvature(zero_share)
        if rescored := discount_random_zeros(values, zero, structure.predicted(scores)):
            note("Many zeros look unrelated to abundance, so they were given less weight.")
            noise += (1 - rescored.trust) * np.maximum(zero_share - noise, 0)
            curvature *= rescored.trust
            gaps = np.isnan(data.values)
            structure.observe(residuals(data, np.where(gaps, np.nan, rescored.values)).values)
            structure.settle(penalty)
            scores = structure.scores()
        if structure.n_hidden:
            note(
                f"Removed {counted(structure.n_hidden, 'hidden factor')} that many features share, "
                "as unrecorded groups of samples would cause. If you know the cause, adjust for it."
            )

        noise = np.minimum(noise, _MOST_NOISE * structure.variance)
        doubt = _sequencing_doubt(closure, values, data.size_factors) * dof
        tested, partial = given_neighbours(
            structure.corr, *structure.neighbours, structure.variance, noise, curvature, doubt, dof
        )
        null = NullShape.of(scores.T, data.size_factors, data.subjects)
        conditional = null.scores(tested, dof)
        marginal = null.scores(structure.corr / np.sqrt(1 + doubt), dof)
        return self._select(partial, conditional, np.maximum(np.abs(marginal), np.abs(conditional)))

    def _select(self, partial: Matrix, conditional: Matrix, overall: Matrix) -> NetworkEstimate:
        """Correct the first test for all pairs, and the second for those that pass the first."""
        n_features, level = len(partial), max(_SCREEN_FDR, self.fdr)
        n_pairs = n_features * (n_features - 1) // 2
        first = two_sided(np.sort(overall[np.triu(overall >= -special.ndtri(level / 2), 1)]))
        passing = np.flatnonzero(first[::-1] * n_pairs <= level * np.arange(1, len(first) + 1))
        n_associated = passing[-1] + 1 if len(passing) else 1
        # No pair with a larger p-value in the second test can pass it.
        pairs = Graph.from_matrix(partial, np.abs(conditional) >= -special.ndtri(self.fdr / 2))
        source, target = pairs.source, pairs.target
        first, second = two_sided(overall[source, target]), two_sided(conditional[source, target])
        joint = np.maximum(first, second * n_associated / max(n_pairs, 1) / _INDIRECT_SHARE)
        q_values = benjamini_hochberg(joint, n_pairs)
        kept = q_values <= self.fdr
        return NetworkEstimate(
            Graph(n_features, source[kept], target[kept], pairs.estimate[kept]),
            {"p_value": second[kept], "q_value": q_values[kept]},
            association=partial,
            evidence=np.clip(_USUAL_RATIO * conditional, -overall, overall),
        )


def _zeros(data: Data) -> Mask:
    """Return where an abundance was not detected."""
    zero = ~data.present
    for block in data.blocks:
        zero[:, block.columns] &= block.holds_abundances
    return zero


def _closure_loadings(data: Data, spread: Vector) -> Matrix:
    """Return, for each compositional table, how its features follow an error in its size factor."""
    loadings = np.zeros((data.n_features, len(data.blocks)))
    for number, block in enumerate(data.blocks):
        sensitivity = getattr(block, "sensitivity", None)
        moved = block.compositional if sensitivity is None else sensitivity
        loadings[block.columns, number] = moved / spread[block.columns]
    return np.ascontiguousarray(loadings[:, loadings.any(axis=0)])


def _sequencing_doubt(closure: Matrix, values: Matrix, size_factors: Matrix) -> Matrix:
    """Return, for each pair, the variance of the correlation that sequencing may still cause.

    One part is what remains of closure. The other comes from adjusting for size factors, which
    themselves depend on the dominant taxa.
    """
    of_closure = closure * closure / (closure * closure).sum(axis=0) * _CLOSURE_DOUBT
    explained = (unit_columns(values - values.mean(axis=0)).T @ centred_basis(size_factors)) ** 2
    # If together they explain more than all of it, they follow the size factor and do not make it.
    explained /= np.maximum(explained.sum(axis=0), 1)
    parts = np.hstack([of_closure, _SIZE_DOUBT * explained / np.maximum(1 - explained, 0.1)])
    return parts @ parts.T.copy()


preset(
    "direct",
    Direct(),
    "Direct associations with a controlled false discovery rate. The default.",
)
