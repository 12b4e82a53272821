"""The mixed graphical model, and the Poisson and Ising fields."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.table import Table
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.closure import open_values
from syntrophy.networks.fields.nodewise import Nodes, NodewisePath
from syntrophy.networks.fields.scales import PoissonScores, TwoStates
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.graphical.penalised import Penalised
from syntrophy.networks.graphical.tuning import Penalty, Tuning
from syntrophy.networks.scored import STRICT_EBIC, Scored
from syntrophy.prepare import Raw, Transform
from syntrophy.prepare.adjust import Subjects, centred_basis, unit_columns
from syntrophy.prepare.sizes import WithSize
from syntrophy.prepare.traits import TRAITS

FEWEST_IN_STATE = 5  # with fewer, depth alone may separate the two states of a node
_XMRF = "Wan, Allen, Baker, Yang, Ravikumar, Anderson and Liu (2016), BMC Syst Biol 10:69."


class NodewiseField(Scored, Penalised):
    """A Markov random field, fitted by one penalised regression per node.

    Parameters
    ----------
    rule
        Whether "either" regression or "both" must select a pair.
    """

    matrices_per_path = 8
    max_features = 4_000

    penalty: Tuning | Penalty = STRICT_EBIC
    refit: bool = True
    rule: Literal["either", "both"] = "either"

    @abstractmethod
    def nodes(self, data: Data) -> tuple[Matrix, list[Nodes]]:
        """Return the nodes' sufficient statistics, and the kinds of their regressions."""

    @property
    def only_negative(self) -> bool:
        """Whether the field exists only if no association is positive."""
        return False

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        values, families = self.nodes(data)
        # The chance of detecting a feature does not follow the log of the depth in a straight line.
        fixed = np.hstack([data.size_factors, data.size_factors**2, data.covariates])
        found = data.occurrences > 0
        for columns in (nodes.columns for nodes in families if nodes.loss == "binomial"):
            states = [np.sum(values[:, columns] == state, axis=0) for state in (0, 1)]
            found[columns] &= np.minimum(*states) >= FEWEST_IN_STATE
        weights = np.where(found[:, None] & found, 1.0 if weights is None else weights, np.inf)
        return NodewisePath(
            values,
            fixed,
            [nodes for nodes in families if len(nodes.columns)],
            weights,
            _design_effects(values, fixed, data),
            both=self.rule == "both",
            negative=self.only_negative,
        )


def _design_effects(values: Matrix, fixed: Matrix, data: Data) -> Matrix:
    """Return by what factor repeated measures widen the variance of each pair's correlation."""
    if data.subjects is None or (subjects := Subjects.of(data.subjects)) is None:
        return np.ones((data.n_features, data.n_features))
    seen = np.maximum(np.sum(~np.isnan(values), axis=0), 1)
    centred, basis = np.nan_to_num(values - np.nansum(values, axis=0) / seen), centred_basis(fixed)
    unit = unit_columns(centred - basis @ (basis.T @ centred))
    sums = subjects.means(unit) * subjects.sizes[:, None]
    others = subjects.sizes @ (subjects.sizes - 1) / data.n_samples
    intraclass = np.clip((np.sum(sums**2, axis=0) - 1) / others, 0, 1)
    return 1 + others * np.outer(intraclass, intraclass)


class KeepsCodes(NetworkMethod):
    """A method that takes binary tables and traits as they are coded."""

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        coded = table.scale == "binary" or (name == TRAITS and bool(self.traits))
        return Raw() if coded and name not in self.per_table else super().transform_for(name, table)


def binary_columns(data: Data) -> Mask:
    """Return which features have no other values than 0 and 1."""
    return np.all((data.values == 0) | (data.values == 1) | np.isnan(data.values), axis=0)


class MixedGraphical(NodewiseField, KeepsCodes):
    """Link continuous, binary and categorical features, by a fitting regression for each."""

    citation = (
        "Lee and Hastie (2015), J Comput Graph Stat 24:230. "
        "Chen, Witten and Shojaie (2015), Biometrika 102:47."
    )

    @override
    def nodes(self, data: Data) -> tuple[Matrix, list[Nodes]]:
        binary = binary_columns(data)
        families = [Nodes(np.flatnonzero(~binary), "gaussian")]
        for block in data.blocks:
            for variable in np.flatnonzero(np.bincount(block.variables or [0]) > 1):
                columns = block.columns.start + np.flatnonzero(block.variables == variable)
                families.append(Nodes(columns, "multinomial"))
                binary[columns] = False
        return open_values(data), [*families, Nodes(np.flatnonzero(binary), "binomial")]


class IsingField(NodewiseField):
    """Link features whose presences predict each other, in an Ising model."""

    citation = "Ravikumar, Wainwright and Lafferty (2010), Ann Stat 38:1287."

    transform: Transform = WithSize(transform=TwoStates())
    continuous: Transform = TwoStates()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if not np.isin(np.nan_to_num(data.values), (0, 1)).all():
            raise InputError(
                "The Ising model needs values of 0 or 1. Use the transform 'two-states', or the "
                "method 'mixed-graphical'."
            )

    @override
    def nodes(self, data: Data) -> tuple[Matrix, list[Nodes]]:
        return data.values, [Nodes(np.arange(data.n_features), "binomial")]


class PoissonField(NodewiseField):
    """Link counts that predict each other in log-linear regressions.

    Parameters
    ----------
    family
        "local" regressions allow both signs, but form no joint distribution. "joint" does, with
        negative associations only. "truncated" and "sublinear" do so with both signs.
    ceiling
        For "truncated", the count at which larger ones are cut off. For "sublinear", the one at
        which the statistic has levelled off.
    knee
        For "sublinear", the count up to which the statistic is the count itself.
    """

    citation = _XMRF

    transform: Transform = PoissonScores()
    continuous: Transform = PoissonScores()
    family: Literal["local", "joint", "truncated", "sublinear"] = "local"
    ceiling: int = Field(default=10, ge=1, le=500)
    knee: NonNegativeInt = 5

    @property
    @override
    def only_negative(self) -> bool:
        return self.family == "joint"

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        values = np.nan_to_num(data.values)
        if (values < 0).any() or (values % 1).any():
            raise InputError(
                "A Poisson field needs whole numbers from 0 up. Use the transform "
                "'poisson-scores', or the method 'mixed-graphical'."
            )
        if self.family == "sublinear" and self.knee >= self.ceiling:
            raise InputError(f"Set 'knee' below 'ceiling', which is {self.ceiling}.")

    @override
    def nodes(self, data: Data) -> tuple[Matrix, list[Nodes]]:
        columns, values = np.arange(data.n_features), np.maximum(open_values(data), 0)
        if self.family in ("local", "joint"):
            return values, [Nodes(columns, "poisson")]
        # Beyond the ceiling the sublinear statistic is constant, so those counts act as one.
        counts = np.arange(self.ceiling + 1.0)
        base = -special.gammaln(counts + 1)
        if self.family == "sublinear":
            base[-1] = special.logsumexp(-special.gammaln(self.ceiling + np.arange(1, 40)))
        support = np.column_stack([self._statistic(counts), base])
        return self._statistic(values), [Nodes(columns, "tabulated", support)]

    def _statistic(self, counts: Matrix) -> Matrix:
        counts = np.minimum(counts, self.ceiling)
        if self.family == "truncated":
            return counts
        return counts - np.maximum(counts - self.knee, 0) ** 2 / (2 * (self.ceiling - self.knee))


preset(
    "mixed-graphical",
    MixedGraphical(),
    "The mixed graphical model of continuous, binary and categorical features.",
)
preset("ising-field", IsingField(), "The Ising model of presence and absence, given depth.")
preset("poisson-field", PoissonField(), "XMRF: the local Poisson graphical model, given depth.")
