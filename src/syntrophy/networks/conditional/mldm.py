"""mLDM: associations among taxa, and with their environment, from the likelihood of the counts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.graphical.glasso import gaussian_loss
from syntrophy._solvers.graphical.latent_counts import LatentCounts
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.measures.correlation import cosines
from syntrophy.networks.closure import open_residuals
from syntrophy.networks.graphical.criteria import CrossValidation
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.graphical.penalised import Penalised
from syntrophy.networks.graphical.significant import significant
from syntrophy.networks.graphical.tuning import Penalty, Tuning
from syntrophy.networks.scored import STRICT_EBIC, Scored
from syntrophy.prepare import Transform
from syntrophy.prepare.adjust import Subjects, centred_basis, residuals, unit_columns
from syntrophy.prepare.pipeline import PreparedBlock
from syntrophy.prepare.scores import normal_scores
from syntrophy.prepare.sizes import WithSize


class Mldm(Scored, Penalised):
    """Link taxa to each other and to the other tables, in a lognormal Dirichlet-multinomial model.

    The model proposes the graphs. Its latent values are fitted to each graph, so they cannot judge
    it: EBIC and the refit use normal scores of the counts instead.

    Parameters
    ----------
    effect_penalty
        The penalty on the effects of the other tables, where 1 asks of an effect about the
        same correlation as ``penalty`` does of two taxa.
    fdr
        With ``refit``, a proposed edge must be significant at this false discovery rate. The model
        takes in the taxa that vary most first, whether or not they are linked.
    """

    citation = "Yang, Chen and Chen (2017), Cell Syst 4:129."
    matrices_per_path = 4
    max_features = 2_000

    transform: Transform = WithSize()
    penalty: Tuning | Penalty = STRICT_EBIC
    refit: bool = True
    effect_penalty: PositiveFloat = 1
    fdr: float = Field(default=0.05, gt=0, le=1)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        reads = [block for block in data.blocks if block.compositional]
        if (
            len(reads) != 1
            or (data.values[:, reads[0].columns] % 1).any()
            or self.match != "shared"
        ):
            raise InputError(
                "mLDM needs exactly one table of read counts, untransformed, and match=shared. "
                "Otherwise use the method 'covariate-adjusted'."
            )
        if isinstance(self.penalty, CrossValidation):
            raise InputError("mLDM cannot score new samples. Set 'penalty' to 'ebic' or 'stars'.")

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        block = next(block for block in data.blocks if block.compositional)
        own, found = data.table_of == data.blocks.index(block), data.present.any(axis=0)
        taxa, others = np.flatnonzero(own & found), np.flatnonzero(~own & found)
        counts, scores = data.values[:, taxa], data.values * found
        size = 0.0 if block.size_factor is None else data.size_factors[:, [block.size_factor]]
        logs = np.log(np.maximum(counts, 0.999)) - size
        scores[:, taxa] = normal_scores(logs, counts == 0)
        fixed = data.covariates
        if data.subjects is not None and (subjects := Subjects.of(data.subjects)) is not None:
            repeated = np.flatnonzero(subjects.sizes > 1)
            fixed = np.hstack([fixed, subjects.codes[:, None] == repeated])
        n, bare = data.n_samples, replace(data, subjects=None)
        model = LatentCounts(
            counts,
            unit_columns(residuals(bare, data.values[:, others]).values) * np.sqrt(n),
            np.hstack([np.full((n, 1), n**-0.5), centred_basis(fixed)]),
            None if weights is None else weights[np.ix_(taxa, taxa)],
            np.ones((len(others), len(taxa))) if weights is None else weights[np.ix_(others, taxa)],
        )
        sensitivity = np.zeros(data.n_features)
        sensitivity[taxa] = scores[:, taxa].var(axis=0) / np.maximum(logs.std(axis=0), 1e-9)
        assert isinstance(block, PreparedBlock)
        closed = replace(block, sensitivity=sensitivity[block.columns])
        blocks = tuple(closed if other is block else other for other in data.blocks)
        corr = cosines(open_residuals(replace(data, values=scores, blocks=blocks)))
        dof = residuals(data, scores[:, :0]).dof
        tested = partial(significant, corr=corr, dof=dof, fdr=self.fdr)
        return _MldmPath(corr, weights, model, (taxa, others), self.effect_penalty, tested)


class _MldmPath(PenaltyPath):
    def __init__(
        self,
        corr: Matrix,
        weights: Matrix | None,
        model: LatentCounts,
        columns: tuple[Indices, Indices],
        effect_penalty: float,
        tested: Callable[[Graph], Graph],
    ) -> None:
        super().__init__(corr, weights)
        self._model, self._effect_penalty, self._tested = model, effect_penalty, tested
        self._taxa, self._others = columns
        self._graphs: dict[float, Graph] = {}
        cov = np.cov(model.residuals().T)
        self._variance = float(np.quantile(cov.diagonal(), 0.75))
        self._top = float(np.abs(cov - np.diag(cov.diagonal())).max()) or 1.0

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        proposed = self._proposed(penalty, precise)
        if not self.refit:
            return proposed
        kept = self._tested(proposed)
        # Once most of a proposal is noise, tuning sees all of it, and so ends its search.
        spent = proposed.n_edges > 2 * (kept.n_edges + len(self.matrix))
        return proposed if spent and not precise else kept

    def _proposed(self, penalty: float, precise: bool) -> Graph:
        # The latent values drift, so a second visit would not give the graph that was judged.
        if self.refit and penalty in self._graphs:
            return self._graphs[penalty]
        model, tol = self._model, 1e-4 if precise and not self.refit else 3e-4
        alike = penalty / self._variance**0.5 / (self._variance + penalty)
        self.converged = model.solve(penalty, alike * self._effect_penalty, tol)
        assert model.fit is not None
        source, target, tie = model.fit.partial_correlations()
        cause, taxon = np.nonzero(model.effects)
        effect = model.effects[cause, taxon] / model.logs.std(axis=0)[taxon]
        first = np.r_[self._taxa[source], self._others[cause]]
        ends = np.sort([first, self._taxa[np.r_[target, taxon]]], axis=0)
        self._graphs[penalty] = Graph(len(self.matrix), ends[0], ends[1], np.r_[tie, effect])
        return self._graphs[penalty]

    @override
    def loss(self, matrix: Matrix) -> float:
        model = self._model
        assert model.fit is not None
        latent = gaussian_loss(model.fit.to_matrix(), np.cov(model.residuals().T, ddof=0))
        return 2 * model.count_loss(model.logs)[0] / len(model.logs) + latent

    @override
    def largest_penalty(self) -> float:
        return self._top


preset("mldm", Mldm(), "mLDM: taxa linked to each other and to their environment, from raw counts.")
