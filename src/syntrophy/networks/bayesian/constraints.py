"""Graphs from tests of conditional independence."""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask
from syntrophy._solvers.dags.classes import Pattern
from syntrophy._solvers.dags.independence import MOST_DOF, Tests
from syntrophy._solvers.dags.separation import blankets, oriented, skeleton
from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.networks.bayesian.base import BayesianNetwork, Knowledge, class_network
from syntrophy.networks.bayesian.variables import MOST_LEVELS, Variables, check_categories

_LARGEST_BLANKET = 100


class Pc(BayesianNetwork):
    """Unlink each pair that some neighbours make independent, and direct what that implies.

    The result is an equivalence class, and the estimate a partial correlation.

    Parameters
    ----------
    test
        The t-test of a "gaussian" partial correlation, or the G² test of "discrete" nodes.
    levels
        G² cuts what is no category into this many levels of equal size.
    max_given
        The most nodes that a test is conditional on.
    """

    citation = "Colombo and Maathuis (2014), J Mach Learn Res 15:3921."

    test: Literal["gaussian", "discrete"] = "gaussian"
    levels: int = Field(default=3, ge=2, le=MOST_LEVELS)
    max_given: int = Field(default=3, ge=0, le=10)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.test == "discrete":
            check_categories(data, "test")

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        variables = self.variables(data, context, self.test)
        known = self.knowledge(data, variables.varies)
        return class_network(self.pattern(variables, data, known), variables.corr)

    def pattern(self, variables: Variables, data: Data, known: Knowledge) -> Pattern:
        """Return the equivalence class of the nodes."""
        alphas = self.alphas(variables)
        level = float(alphas.min())
        if self.test == "discrete":
            codes = variables.codes(data, self.levels)
            critical = special.chdtri(np.maximum(np.arange(MOST_DOF + 1), 1), level)
        else:
            codes = np.zeros((0, 1), np.int64)
            critical = variables.critical(level, np.arange(_LARGEST_BLANKET + 1))
        critical[critical <= 0] = 1e-300
        levels, critical = codes.max(axis=1) + 1, critical.astype(np.float64)
        tests = Tests(variables.corr, codes, levels, critical, variables.inflation(alphas))
        linked = self.candidates(tests, variables.dof) & (known.allowed | known.allowed.T)
        most = min(self.max_given, max(variables.dof - 3, 0))
        linked = skeleton(tests, linked | known.required, known.required, most)
        return oriented(tests, linked, known.allowed, most)

    def candidates(self, tests: Tests, dof: int) -> Mask:
        """Return the pairs that the search starts from."""
        return np.ones(tests.corr.shape, bool)


class Iamb(Pc):
    """Grow and shrink each node's Markov blanket, then look for its neighbours inside it.

    The result is an equivalence class, and the estimate a partial correlation.
    """

    citation = "Tsamardinos, Aliferis and Statnikov (2003), Proc FLAIRS 16:376."

    @override
    def candidates(self, tests: Tests, dof: int) -> Mask:
        return blankets(tests, min(_LARGEST_BLANKET, max(dof // 3, 1)))


preset("pc", Pc(), "A Bayesian network from tests of conditional independence, in stable order.")
preset("iamb", Iamb(), "A Bayesian network from the Markov blanket of each node.")
