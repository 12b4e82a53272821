"""Phenotypes' graph and their loci, inferred together."""

import math
from functools import cache
from itertools import combinations
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.dags.chain import members, sample_graphs
from syntrophy._solvers.dags.classes import Pattern
from syntrophy._solvers.dags.scores import Gaussian
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.networks.bayesian.anchored import Genotyped
from syntrophy.networks.bayesian.hill_climb import HillClimb, arc_costs
from syntrophy.networks.bayesian.variables import Variables
from syntrophy.networks.sampled import Sampled, convergence

_MOST_MARKERS, _MOST_LOCI, _MOST_CANDIDATES = 5_000, 5, 12
_GENOME_LEVEL = 0.05
_ORIENTED = 0.9


class Families:
    """The score of a phenotype given some others and the loci found given them, each worked once.

    Sets of parents number the phenotypes. Loci are columns of the data.
    """

    def __init__(
        self, variables: Variables, marker: Mask, alphas: Matrix, lod: float | None
    ) -> None:
        self.phenotypes, self.markers = np.flatnonzero(~marker), np.flatnonzero(marker)
        n = variables.dof + 1
        self._score = Gaussian(variables.corr, n, math.log(n) / 2)
        self._varies = variables.varies[~marker]
        self._cost = arc_costs(variables, alphas, self._score)
        if lod is None:
            level = _GENOME_LEVEL / (len(self.markers) * len(self.phenotypes))
            self._bar = arc_costs(variables, variables.alphas(level), self._score)[:, marker]
        else:
            self._bar = np.full((len(marker), 1), lod * math.log(10) - self._score.weight)
        self.loci = cache(self._loci)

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
        node, given = self.phenotypes[child], self.phenotypes[members(parents)].tolist()
        fit = self._score.local(node, given + self.loci(child, parents))
        return fit - float(self._cost[node, given].sum())

    def _candidates(self) -> Indices:
        """Return each phenotype's likeliest parents, by correlation and partial correlation."""
        corr = self._score.corr[np.ix_(self.phenotypes, self.phenotypes)]
        precision = np.linalg.inv(corr + 0.01 * np.eye(len(corr)))
        sizes = np.abs([corr, precision / np.sqrt(precision.diagonal())])
        rank = (-sizes).argsort(axis=2).argsort(axis=2).min(axis=0)
        np.fill_diagonal(rank, len(corr))
        return rank.argsort(axis=1, kind="stable")[:, : min(_MOST_CANDIDATES, len(corr) - 1)]

    def table(self, max_parents: int) -> tuple[Indices, Matrix]:
        """Return each phenotype's possible sets of parents in a row, and their scores."""
        sets = np.array(
            [
                [sum(some) for k in range(max_parents + 1) for some in combinations(bits, k)]
                for bits in (1 << self._candidates()).tolist()
            ]
        )
        constant = (1 << np.flatnonzero(~self._varies)).sum()
        possible = (sets == 0) | (sets & constant == 0) & self._varies[:, None]
        scores = np.full(sets.shape, -np.inf)
        for child, place in np.argwhere(possible).tolist():
            scores[child, place] = self._local(child, int(sets[child, place]))
        return sets, scores

    def shares(self, drawn: Indices) -> Matrix:
        """Return, for each phenotype, the share of the graphs in which each column is a parent."""
        shares = np.zeros((len(self.phenotypes), len(self._cost)))
        for child, own in enumerate(drawn.T):
            for parents, count in zip(*np.unique(own, return_counts=True), strict=True):
                given = [*self.phenotypes[members(int(parents))], *self.loci(child, int(parents))]
                shares[child, given] += count
        return shares / len(drawn)


class QtlNet(Genotyped, Sampled):
    """Sample graphs of the phenotypes, each with the loci that its parents do not explain.

    A pair is linked if it is so in half of the graphs, and oriented if nine in ten of those agree.

    Parameters
    ----------
    lod
        The LOD score that a locus must reach. By default, that of a 5% chance of any false one.
    max_parents
        The most phenotypes among the parents of one. They come from the 12 most related to it.
    """

    tag = "qtlnet"
    citation = "After Chaibub Neto, Keller, Attie and Yandell (2010), Ann Appl Stat 4:320."
    max_nodes: ClassVar[int] = 30
    chances = HillClimb.chances

    lod: PositiveFloat | None = None
    max_parents: int = Field(default=3, ge=1, le=5)
    chains: int = Field(default=4, ge=2, le=100)
    max_sweeps: int = Field(default=3000, ge=20, le=1_000_000)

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
        families = Families(variables, marker, self.alphas(variables), self.lod)
        table = families.table(self.max_parents)

        def chain(sweeps: int, rng: np.random.Generator) -> tuple[Vector, Matrix]:
            drawn, trace = sample_graphs(*table, sweeps, rng)
            return trace, families.shares(drawn)

        def judge(chains: list[tuple[Vector, Matrix]]) -> Columns:
            return convergence(*map(np.array, zip(*chains, strict=True)))

        chains, verdict = self.run(chain, judge, context)
        share = np.zeros(variables.corr.shape)
        share[~marker] = np.mean([shares for _, shares in chains], axis=0)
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
