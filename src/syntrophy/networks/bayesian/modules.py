"""Module networks: features that move together, under regulators that they share."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse, special
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._resample.halves import Halves
from syntrophy._solvers.dags.module_trees import Tree, affinity, grow, two_way_gibbs
from syntrophy._solvers.graphs.adjacency import numbered_by_size
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.bayesian.base import NOT_CAUSAL
from syntrophy.networks.bayesian.variables import Variables, with_bends
from syntrophy.networks.regression.base import Regression
from syntrophy.networks.regression.evidence import associated_responses
from syntrophy.networks.regression.sides import Sides
from syntrophy.networks.scored import with_zeros_drawn
from syntrophy.prepare import Filter

_CUTS = 40  # the best cut of a regulator counts as so many tests (Miller and Siegmund 1982)
_ROUNDS = 10
_GROUPS = 5
_TOGETHER, _AGREED = 1 / 3, 0.8


class ModuleNetwork(Regression):
    """Modules of responses, each with a tree that splits the samples on some predictors.

    Each regulator gets an arc to each member of its module, with their correlation as estimate.

    Parameters
    ----------
    alpha
        The chance that any module gets a first split by chance.
    min_size, max_splits
        The fewest members of a module, and the most splits of its tree.
    subsamples, min_stability
        The trees are grown again on this many half-samples, and a regulator must recur in this
        share of them.
    """

    needs_two_sides: ClassVar[bool] = True
    max_features: ClassVar[int] = 8_000

    filter: Filter = Filter(min_samples=5, min_prevalence=0.1)
    alpha: float = Field(default=0.05, gt=0, le=1)
    min_size: int = Field(default=3, ge=2)
    max_splits: int = Field(default=3, ge=1, le=9)
    subsamples: int = Field(default=20, ge=1, le=10_000)
    min_stability: float = Field(default=0.4, ge=0, le=1)

    @abstractmethod
    def modules(self, y: Matrix, x: Matrix, sides: Sides, context: Context) -> Indices:
        """Return the module of each row of ``y``, from 1 or else 0. Regulators are in ``x``."""

    @override
    def check(self, data: Data) -> None:
        if data.n_features > self.max_features or self.match == "pairwise":
            raise InputError(
                f"{self.tag!r} needs match=shared and at most {self.max_features:,} features; "
                f"there are {data.n_features:,}. Keep fewer with filter.top."
            )
        super().check(data)
        note(NOT_CAUSAL)

    def large(self, labels: Indices) -> Indices:
        """Return the modules of ``min_size`` or more, numbered from 1 by size."""
        part = np.unique(labels, return_inverse=True)[1]
        return numbered_by_size(part, (labels > 0) & (np.bincount(part)[part] >= self.min_size))

    def trees(self, y: Matrix, x: Matrix, module: Indices) -> list[Tree]:
        """Return the tree of each module."""
        critical = float(special.chdtri(1, self.alpha / (len(x) * max(module.max(), 1) * _CUTS)))
        return [grow(y[module == k + 1], x, critical, self.max_splits) for k in range(module.max())]

    @override
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        data = sides.data
        variables = Variables.of(
            with_bends(with_zeros_drawn(data, context)), False, context.workers
        )
        rows = variables.rows * math.sqrt(data.n_samples)
        x, y = rows[sides.predictors], rows[sides.responses]
        module = self.modules(y, x, sides, context)
        trees = self.trees(y, x, module)
        halves = Halves.of(data.n_samples, data.subjects, data.strata)

        def used(own: list[Tree]) -> Mask:
            marks = np.zeros((len(x), len(own) + 1), bool)
            for k, tree in enumerate(own, 1):
                marks[tree.regulators, k] = True
            return marks

        def regrown(_: int, rng: np.random.Generator) -> Mask:
            half = halves.draw(rng)
            x_half, y_half = x[:, half], y[:, half]
            return used(
                [
                    grow(y_half[module == k], x_half, 0, len(tree.cuts)) if tree.cuts else tree
                    for k, tree in enumerate(trees, 1)
                ]
            )

        seed, workers = context.seed_for("halves"), context.workers
        counts = np.zeros((len(x), len(trees) + 1))
        for marks in replicates(regrown, range(self.subsamples), seed=seed, workers=workers):
            counts += marks
        stability = counts / self.subsamples
        kept = used(trees) & (stability >= self.min_stability)
        note(f"Of {counted(len(trees), 'module')}, {kept.any(axis=0).sum():,} got a regulator.")
        number = np.repeat(np.arange(len(trees)) + 1, [len(tree.cuts) for tree in trees])
        regulator = np.array([k for tree in trees for k in tree.regulators], np.int64)
        splits = {
            "module": number,
            "regulator": sides.names(sides.predictors[regulator]),
            "cut": np.array([cut for tree in trees for cut in tree.cuts]),
            "log_bayes_factor": np.array([gain for tree in trees for gain in tree.gains]),
            "stability": stability[regulator, number],
        }
        corr = variables.corr[np.ix_(sides.predictors, sides.responses)]
        details = {"splits": splits} if len(number) else {}
        found = sides.network(corr, kept[:, module], {**details}, stability=stability[:, module])
        modules = np.zeros(data.n_features, np.int64)
        modules[sides.responses] = module
        return replace(found, graph=replace(found.graph, modules=modules))


class Conexic(ModuleNetwork):
    """Group the responses by their best regulator, then grow trees and regroup them in turn."""

    citation = "After Akavia et al. (2010), Cell 143:1005; Segal et al. (2003), Nat Genet 34:166."

    @override
    def modules(self, y: Matrix, x: Matrix, sides: Sides, context: Context) -> Indices:
        products = y @ x.T
        labels = 1 + np.hstack([products, -products]).argmax(axis=1)
        # Grouped by their best regulator, unrelated responses would make its splits look real.
        module = self.large(labels * associated_responses(sides, self.alpha))
        for _ in range(_ROUNDS):
            fits = np.full((module.max() + 1, len(y)), math.log(len(y) * max(module.max(), 1)))
            for k, tree in enumerate(self.trees(y, x, module), 1):
                fits[k] = (
                    affinity(y, np.flatnonzero(module == k), tree.leaf) if tree.cuts else -np.inf
                )
            before, best = module, fits.argmax(axis=0) * y.any(axis=1)
            if np.array_equal(before, module := self.large(best)):
                return module
        if n_wavering := int(np.count_nonzero(module[best != before])):
            note(f"Left out of the modules {counted(n_wavering, 'feature')} that settled in none.")
        return self.large(best * (best == before))


class LemonTree(ModuleNetwork):
    """Find modules by Gibbs sampling of features and samples together, then their regulators.

    Parameters
    ----------
    chains, sweeps
        A module is a set of features that a third of the chains, on average, end with together.
    max_chains
        The chains are doubled, up to this many, until two halves of them give the same modules.
    max_modules
        The most in one chain. By default, twice the square root of the number of responses.
    """

    citation = "After Bonnet, Calzone and Michoel (2015), PLoS Comput Biol 11:e1003983."

    chains: int = Field(default=40, ge=2, le=1000)
    max_chains: int = Field(default=320, ge=2, le=10_000)
    sweeps: int = Field(default=15, ge=2, le=10_000)
    max_modules: int | None = Field(default=None, ge=2, le=1000)

    @override
    def modules(self, y: Matrix, x: Matrix, sides: Sides, context: Context) -> Indices:
        most = self.max_modules or round(2 * math.sqrt(len(y)))
        ends: list[Indices] = []
        settled, wanted = False, self.chains
        while not settled and len(ends) < wanted:
            ends += replicates(
                lambda _, rng: two_way_gibbs(y, most, _GROUPS, self.sweeps, rng)[-1],
                range(len(ends), wanted),
                seed=context.seed_for("chains"),
                workers=context.workers,
            )
            halves = [_times_together(ends[first::2]) for first in (0, 1)]
            module = self.large(_consensus((halves[0] + halves[1]) / len(ends)))
            one, other = (
                self.large(_consensus(times / len(ends[first::2])))
                for first, times in enumerate(halves)
            )
            agreement, n_disputed = _shared_pairs(one, other, module > 0)
            # Among unrelated features, a few pairs come and go however many chains there are.
            settled = agreement >= _AGREED or n_disputed < len(y) / 2
            wanted = min(2 * wanted, self.max_chains)
        note(f"Two halves of {len(ends)} chains agree on {agreement:.0%} of the pairs in modules.")
        if agreement < _AGREED:
            advice = "" if settled else " The chains have not converged: raise max_chains."
            note(f"Only the pairs that both halves agree on were kept.{advice}")
            module = _in_both(one, other)
        return self.large(module * y.any(axis=1))


def _times_together(ends: list[Indices]) -> Vector:
    """Return, for each pair of features above the diagonal, how many chains label it alike."""
    from scipy.spatial.distance import squareform

    size = len(ends[0])
    labels = np.array(ends) + (np.max(ends) + 1) * np.arange(len(ends))[:, None]
    cells = np.tile(np.arange(size), len(ends)), labels.ravel()
    marks = sparse.csr_array((np.ones(labels.size, np.float32), cells))
    return np.asarray(squareform((marks @ marks.T).toarray(), checks=False))


def _consensus(together: Vector) -> Indices:
    """Cluster by average linkage the features that a third of the chains label alike."""
    from scipy.cluster import hierarchy

    if not len(together):
        return np.ones(1, np.int64)
    tree = hierarchy.linkage(1 - together, "average")
    return hierarchy.fcluster(tree, 1 - _TOGETHER, "distance").astype(np.int64)


def _in_both(one: Indices, other: Indices) -> Indices:
    """Return labels that two features share if they share a module in both clusterings."""
    return (one * (other.max() + 1) + other) * ((one > 0) & (other > 0))


def _shared_pairs(one: Indices, other: Indices, among: Mask) -> tuple[float, float]:
    """Return Dice's index of the pairs in modules of two clusterings, and how many differ."""
    both = _in_both(one, other)
    a, b, shared = (special.comb(np.bincount(m[among])[1:], 2).sum() for m in (one, other, both))
    return float(2 * shared / (a + b)) if a + b else 1.0, float(a + b - 2 * shared)


preset(
    "conexic",
    Conexic(),
    "Modules of the last table, each with the regulators in the others that recur.",
)
preset(
    "lemon-tree",
    LemonTree(),
    "Consensus modules of the last table by Gibbs sampling, and then their regulators.",
)
