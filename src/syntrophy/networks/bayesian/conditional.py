"""The PC algorithm on what other tables leave unexplained."""

import numpy as np
from typing_extensions import override

from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.bayesian.base import class_network, placed
from syntrophy.networks.bayesian.constraints import Pc
from syntrophy.networks.bayesian.variables import Variables, with_bends
from syntrophy.networks.conditional.effects import direct_effects
from syntrophy.networks.conditional.given import linked_features, only_features
from syntrophy.networks.conditional.regressions import LassoEffects
from syntrophy.prepare.traits import Names


class CovariatePc(Pc):
    """Remove sparse effects of the given tables, and run the PC algorithm on what is left.

    The effects that hold given a feature's neighbours are arcs too, with standardised coefficients.

    Parameters
    ----------
    given
        The tables to condition on. By default, all but the first.
    regression
        The lasso that removes their effects. A larger regression.gamma keeps fewer of them.
    """

    citation = "After Gao and Cui (2015), Bioinformatics 31:3953."

    given: Names | None = None
    regression: LassoEffects = LassoEffects()

    @override
    def n_nodes(self, data: Data) -> int:
        return int(linked_features(data, self.given).sum())

    @override
    def check(self, data: Data) -> None:
        own = linked_features(data, self.given)
        if own.all() or not own.any() or self.test != "gaussian":
            raise InputError(
                "'covariate-pc' needs a table to link, another to condition on, and the Gaussian "
                "test. Otherwise use 'pc', with --adjust for covariates in the metadata."
            )
        note(f"The graph is conditional on {listing(data.features['table'][~own].unique())}.")
        super().check(only_features(data, own))

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        own = linked_features(data, self.given)
        inner = only_features(with_bends(data) if self.robust_test else data, own)
        others = np.flatnonzero(~own & ~data.absent)
        left, _, effects = self.regression.remove(inner, data.values[:, others])
        variables = Variables.of(inner, self.robust_test, context.workers, left)
        pattern = self.pattern(variables, inner, self.knowledge(inner, variables.varies))
        within = placed(class_network(pattern, variables.corr), own)
        if effects is None:
            return within
        effects *= variables.varies[:, None]
        parent, child, sizes = direct_effects(
            data, effects, np.flatnonzero(own), others, within.graph, context.workers
        )
        graph = Graph(
            data.n_features,
            np.r_[within.graph.source, parent],
            np.r_[within.graph.target, child],
            np.r_[within.graph.estimate, sizes],
            directed=True,
        )
        oriented = np.r_[within.edge_columns["oriented"], np.ones(len(child), bool)]
        return NetworkEstimate(graph, {"oriented": oriented})


preset(
    "covariate-pc",
    CovariatePc(),
    "Sparse effects of the other tables on the first, and a Bayesian network of what they leave.",
)
