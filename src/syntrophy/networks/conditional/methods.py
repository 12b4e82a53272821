"""Graphical models of what external variables leave unexplained."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Data, Terms
from syntrophy.core.errors import InputError, listing
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.measures.correlation import cosines
from syntrophy.networks.closure import opened
from syntrophy.networks.conditional.effects import direct_effects
from syntrophy.networks.conditional.given import linked_features, only_features
from syntrophy.networks.conditional.regressions import (
    ExternalRegression,
    KernelRidge,
    LassoEffects,
    Removed,
)
from syntrophy.networks.graphical.clime import Clime
from syntrophy.networks.graphical.graphical_lasso import GraphicalLasso
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.joint.base import split
from syntrophy.networks.joint.hierarchical import HierarchicalJoint
from syntrophy.networks.scored import OnScores
from syntrophy.prepare.traits import Names

_EXTERNAL = "the given tables"
_MOST_SAMPLES_FOR_KERNEL = 10_000


class Conditional(OnScores):
    """A graphical model of some tables, given the others.

    Parameters
    ----------
    given
        The tables to condition on. By default, all but the first.
    regression
        How their effects are removed: "kernel" or "lasso".
    """

    given: Names | None = None
    regression: ExternalRegression = KernelRidge()

    def modelled(self, data: Data) -> tuple[Data, Indices, Indices]:
        """Return the data with the given tables set aside, the columns kept, and the others."""
        own = linked_features(data, self.given)
        external = {_EXTERNAL: Terms(data.values.compress(~own, axis=1), (), ())}
        inner = replace(only_features(data, own), formulas=external)
        return inner, np.flatnonzero(own), np.flatnonzero(~own)

    @override
    def check(self, data: Data) -> None:
        own = linked_features(data, self.given)
        given = list(data.features["table"][~own].unique())
        if self.match == "pairwise" or self.measure.tag != "pearson":
            raise InputError(f"{self.tag!r} needs the settings match=shared and measure=pearson.")
        if not own.any():
            raise InputError("Every table is in 'given'. Leave out the one to be linked.")
        by_kernel = isinstance(self.regression, KernelRidge)
        if by_kernel and data.n_samples > _MOST_SAMPLES_FOR_KERNEL:
            raise InputError(
                f"Kernel regression takes at most {_MOST_SAMPLES_FOR_KERNEL:,} samples, not "
                f"{data.n_samples:,}. Set regression=lasso."
            )
        if given:
            unlinked = ", whose features get no edges" if by_kernel else ""
            note(f"The network is conditional on the table {listing(given)}{unlinked}.")
        elif not data.covariates.size:
            note("There is nothing to condition on. Give a second table, or use --adjust.")
        super().check(self.modelled(data)[0])

    def _removed(self, data: Data) -> Removed:
        return self.regression.remove(data, data.formulas[_EXTERNAL].values)

    @override
    def correlations(self, data: Data, context: Context) -> Matrix:
        return cosines(opened(self._removed(data).values * data.present.any(axis=0), data))

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        path = super().path(data, context, weights)  # type: ignore[safe-super]
        if isinstance(self.regression, KernelRidge):
            path.information = min(self._removed(part).information for part in self._parts(data))
        return path

    def _parts(self, data: Data) -> list[Data]:
        return [data]

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        return self.placed(super().estimate(self.modelled(data)[0], context), data, context)

    def placed(self, estimate: NetworkEstimate, data: Data, context: Context) -> NetworkEstimate:
        """Return the estimate on the nodes of the whole data, with any sparse effects as edges."""
        inner, kept, others = self.modelled(data)
        graph, columns = estimate.graph, estimate.edge_columns
        ends, values = kept[np.array([graph.source, graph.target])], graph.estimate
        sparse = isinstance(self.regression, LassoEffects)
        if sparse and (effects := self._removed(inner).effects) is not None:
            within = Graph(data.n_features, ends[0], ends[1], values)
            cause, child, sizes = direct_effects(
                data, effects, kept, others, within, context.workers
            )
            ends = np.hstack([ends, np.sort([cause, child], axis=0)])
            values, gap = np.r_[values, sizes], np.full(len(cause), np.nan)
            columns = {name: np.r_[column, gap] for name, column in columns.items()}
        graph = Graph(data.n_features, ends[0], ends[1], values)
        return replace(estimate, graph=graph, edge_columns=columns)


class ConditionalGlasso(Conditional, GraphicalLasso):
    """Estimate partial correlations given other tables, by the graphical lasso of residuals."""

    matrices_per_path = 2

    penalise_diagonal: bool = False


class ConditionalClime(Conditional, Clime):
    """Estimate partial correlations given other tables, by CLIME on residuals."""

    tag = "covariate-adjusted"

    regression: ExternalRegression = LassoEffects()


class JointConditional(Conditional, HierarchicalJoint):
    """Estimate the groups' partial correlations together, given other tables."""

    citation = "Chun, Chen, Li and Zhao (2013), Front Genet 4:294."

    @override
    def _parts(self, data: Data) -> list[Data]:
        return split(data)

    @override
    def fitted_groups(self, parts: Mapping[str, Data], context: Context) -> list[NetworkEstimate]:
        if len(parts) == 1:
            return super().fitted_groups(parts, context)
        inner = {name: self.modelled(part)[0] for name, part in parts.items()}
        fits = zip(super().fitted_groups(inner, context), parts.values(), strict=True)
        return [self.placed(estimate, part, context) for estimate, part in fits]


preset(
    "conditional-glasso",
    ConditionalGlasso(),
    "The first table's network, given smooth effects of the other tables and the covariates.",
    KernelRidge.citation,
)
preset(
    "covariate-adjusted",
    ConditionalClime(),
    "Sparse effects of the other tables on the first, and CLIME on what they leave.",
    LassoEffects.citation,
)
preset(
    "joint-conditional",
    JointConditional(),
    "The hierarchical joint model of the first table, given the others in each group.",
    JointConditional.citation,
)
