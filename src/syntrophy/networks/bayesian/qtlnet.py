"""Phenotypes' graph and their loci, inferred together."""

import math
from functools import cache
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._resample.engine import replicates
from syntrophy._solvers.dags.chain import members, sample_graphs
from syntrophy._solvers.dags.classes import Pattern
from syntrophy._solvers.dags.scores import Gaussian
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.networks.bayesian.anchored import Genotyped
from syntrophy.networks.bayesian.hill_climb import arc_costs
from syntrophy.networks.bayesian.variables import Variables
from syntrophy.networks.sampled import convergence

_MOST_MARKERS, _MOST_LOCI = 5_000, 5
_GENOME_LEVEL = 0.05
_ORIENTED = 0.9


class Families:
    """The score of a phenotype given some others and the loci found given them, each worked once.

    Sets of parents number the phenotypes. Loci are columns of the data.
    """

    def __init__(
        self, variables: Variables, marker: Mask, alphas: Matrix, lod: float | None, most: int
    ) -> None:
        self.phenotypes, self.markers = np.flatnonzero(~marker), np.flatnonzero(marker)
        n = variables.dof + 1
        self._score, self._most = Gaussian(variables.corr, n, math.log(n) / 2), most
        self._cost = arc_costs(variables, alphas, self._score)
        if lod is None:
            level = _GENOME_LEVEL / (len(self.markers) * len(self.phenotypes))
            self._bar = arc_costs(variables, variables.alphas(level), self._score)[:, marker]
        else:
            self._bar = np.full((len(marker), 1), lod * math.log(10) - self._score.weight)
        self.loci, self.local = cache(self._loci), cache(self._local)

    def _loci(self, child: int, parents: int) -> list[int]:
        """Scan the markers given the parents, and again given each locus that passes."""
        node, given = self.phenotypes[child], self.phenotypes[members(parents)].tolist()
        loci: list[int] = []
        while len(loci) < _MOST_LOCI:
            gains = self._score.gains(node, given + loci)
            gains[loci] = -np.inf
            excess = gains[self.markers] - self._bar[node]
            if excess.max() <= 0:
                break
            loci.append(int(self.markers[excess.argmax()]))
        return loci

    def _local(self, child: int, parents: int) -> float:
        if parents.bit_count() > self._most:
            return -math.inf
        node, given = self.phenotypes[child], self.phenotypes[members(parents)].tolist()
        fit = self._score.local(node, given + self.loci(child, parents))
        return fit - float(self._cost[node, given].sum())

    def shares(self, drawn: Indices) -> Matrix:
        """Return, for each phenotype, the share of the graphs in which each column is a parent."""
        shares = np.zeros((len(self.phenotypes), len(self._cost)))
        for child, own in enumerate(drawn.T):
            for parents, count in zip(*np.unique(own, return_counts=True), strict=True):
                given = [*self.phenotypes[members(int(parents))], *self.loci(child, int(parents))]
                shares[child, given] += count
        return shares / len(drawn)


class QtlNet(Genotyped):
    """Sample graphs of the phenotypes, each with the loci that its parents do not explain.

    A pair is linked if it is so in half of the graphs, and oriented if nine in ten of those agree.

    Parameters
    ----------
    lod
        The LOD score that a locus must reach. By default, that of a 5% chance of any false one.
    max_parents
        The most phenotypes among the parents of one.
    chains, sweeps
        The number of chains, and of graphs kept from each. A sweep tries each pair about once.
    """

    tag = "qtlnet"
    citation = "After Chaibub Neto, Keller, Attie and Yandell (2010), Ann Appl Stat 4:320."
    max_nodes: ClassVar[int] = 30

    lod: PositiveFloat | None = None
    max_parents: int = Field(default=3, ge=1, le=5)
    chains: int = Field(default=4, ge=2, le=100)
    sweeps: int = Field(default=500, ge=20, le=100_000)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if (n_markers := int(self.is_marker(data).sum())) > _MOST_MARKERS:
            raise InputError(
                f"'qtlnet' takes at most {_MOST_MARKERS:,} markers, not {n_markers:,}. Thin "
                "them, or use 'genotype-anchored'."
            )

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        marker, variables = self.is_marker(data), self.variables(data, context)
        alphas = self.alphas(variables)
        families = Families(variables, marker, alphas, self.lod, self.max_parents)
        varies = variables.varies[~marker]
        allowed = varies & varies[:, None] & ~np.eye(len(varies), dtype=bool)
        chains = list(
            replicates(
                lambda _, rng: sample_graphs(families.local, allowed, self.sweeps, rng),
                range(self.chains),
                seed=context.seed_for("chains"),
                workers=1,  # they share the scores worked out so far
            )
        )
        by_chain = np.array([families.shares(drawn) for drawn, _ in chains])
        traces = np.array([trace for _, trace in chains])
        verdict = convergence(traces, by_chain.reshape(self.chains, -1))
        share = np.zeros(variables.corr.shape)
        share[~marker] = by_chain.mean(axis=0)
        either = share + share.T
        pattern = Pattern(len(share), zip(*np.argwhere(either >= 0.5).T.tolist(), strict=True))
        sure = np.argwhere((either >= 0.5) & (share >= _ORIENTED * either))
        for child, parent in sure[np.argsort(-share[tuple(sure.T)], kind="stable")].tolist():
            pattern.orient([parent], child)
        source, target, oriented = pattern.arcs()
        estimate, linked = pattern.partial_correlations(variables.corr), either[target, source]
        return NetworkEstimate(
            Graph(len(share), source, target, estimate, directed=True),
            {
                "oriented": oriented,
                "probability": linked,
                "direction": share[target, source] / linked,
            },
            details={"convergence": verdict},
        )


preset(
    "qtlnet",
    QtlNet(),
    "The posterior graph of up to 30 phenotypes, with the loci that act on each directly.",
)
