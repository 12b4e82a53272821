"""Rank features by how near they lie to some known ones in one network or several."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.graphs import diffusion
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.method import Context, Returns, preset
from syntrophy.core.network import Network
from syntrophy.core.notes import note
from syntrophy.io.side.members import Named, file_of, sets_of
from syntrophy.io.side.tables import SideTable
from syntrophy.models.propagation.annotations import alike
from syntrophy.models.propagation.sources import Layers, OnNetworks
from syntrophy.models.sets.draws import effect_rows

_MOST_SCORES = 5_000_000
_USUAL_LEAK = 0.15
Graphs = list[sparse.csr_array]


class Spread(NamedTuple):
    """Scores as nodes by sets of seeds, and the networks' weights as networks by sets."""

    scores: Matrix
    shares: Matrix


class Propagation(OnNetworks):
    """A method that spreads labels from known features.

    Parameters
    ----------
    seeds
        The known features: names, or a file with one on each line. A GMT file, a rank of the
        taxonomy or a mapping gives several sets, each with a ranking of its own.
    folds
        The seeds are hidden in this many parts, to see whether the others find them. 0 skips that.
    """

    returns: ClassVar[Returns] = "effects"
    scale_name: ClassVar[str]

    seeds: Named = None
    folds: int = Field(default=5, ge=0, le=100)

    @override
    def side_files(self) -> dict[str, Any]:
        return {name: file_of(getattr(self, name, None)) for name in ("seeds", "negatives")}

    @abstractmethod
    def spread(self, graphs: Graphs, seeds: Mask, against: Mask) -> Spread:
        """Score the nodes for each column of seeds. Those ``against`` belong to none."""

    @override
    def check(self, data: Data) -> None:
        if self.seeds is None:
            raise InputError(
                "Name the known features to start from: --set seeds=NAME,NAME or seeds=FILE.gmt."
            )

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        layers = self.layers(data)
        sets, linked = sets_of(self.seeds, layers.nodes, "seeds"), layers.linked()
        inside = sets.members[:, linked]
        if lost := np.setdiff1d(sets.members.indices, linked).tolist():
            names = listing(layers.nodes["feature"].iloc[lost])
            if not inside.nnz:
                raise InputError(f"No seed has an edge: {names}. Give a network that links them.")
            note(f"Left out {counted(len(lost), 'seed')} with no edge: {names}.")
        used = np.flatnonzero(np.diff(inside.indptr))
        if len(used) * len(linked) > _MOST_SCORES:
            raise InputError(
                f"{len(used):,} sets of seeds times {len(linked):,} nodes are over the limit of "
                f"{_MOST_SCORES:,} scores. Give fewer sets."
            )
        seeds, terms = inside[used].toarray().T > 0, sets.take(used).names
        against = np.zeros(len(layers.nodes), bool)
        if (negatives := getattr(self, "negatives", None)) is not None:
            against[sets_of(negatives, layers.nodes, "negatives").members.indices] = True
        graphs, against, nodes = layers.among(linked), against[linked], layers.nodes.iloc[linked]
        if (both := against & seeds.any(axis=1)).any():
            raise InputError(f"{listing(nodes['feature'][both])} cannot be seed and negative.")
        scores, shares = self.spread(graphs, seeds, against)
        rows = _ranked(nodes, terms, scores, seeds)
        held_out = self._held_out(graphs, seeds, against, context.rng("folds"))
        weights = {"term": np.repeat(terms, len(graphs)), "network": [*layers.weights] * len(terms)}
        details = {
            "validation": pd.DataFrame(
                {"term": terms, "seeds": seeds.sum(axis=0), "held_out_auc": held_out}
            ),
            "network_weights": pd.DataFrame(weights | {"weight": shares.T.ravel()}),
        }
        return EffectsEstimate(rows, details=details, scales={"score": self.scale_name})

    def _held_out(
        self, graphs: Graphs, seeds: Mask, against: Mask, rng: np.random.Generator
    ) -> Vector:
        """Return the chance that a hidden seed outranks an unlabelled node that is no seed."""
        wins, tries = np.zeros((2, seeds.shape[1]))
        if self.folds < 2:
            return tries + np.nan
        order = np.lexsort((rng.random(len(seeds)), np.where(seeds.any(1), seeds.argmax(1), -1)))
        fold = np.argsort(order) % self.folds
        for number in range(self.folds):
            hidden = fold == number
            kept = seeds & ~hidden[:, None]
            testable = kept.any(axis=0) & seeds[hidden].any(axis=0)
            if not testable.any():
                continue
            scores = self.spread(graphs, kept, against).scores.round(12)
            unlabelled = ~against & ~kept.any(axis=1)
            for k in np.flatnonzero(testable):
                own, rest = scores[hidden & seeds[:, k], k], scores[unlabelled & ~seeds[:, k], k]
                rest.sort()
                below = np.searchsorted(rest, own) + np.searchsorted(rest, own, side="right")
                wins[k] += below.sum() / 2
                tries[k] += len(own) * len(rest)
        return wins / np.where(tries > 0, tries, np.nan)


def _ranked(nodes: pd.DataFrame, terms: list[str], scores: Matrix, seeds: Mask) -> pd.DataFrame:
    """Return each term's nodes from the highest score down, and then its seeds."""
    # Scores lie between 0 and 1, and those that differ only by rounding keep the nodes' order.
    room = 1 << len(nodes).bit_length()
    keys = np.round(1e11 * (2 * seeds - scores)).T.astype(np.int64, order="C") * room
    order = np.sort(keys + np.arange(len(nodes)), axis=1).ravel() & (room - 1)
    term = np.arange(len(terms)).repeat(len(nodes))
    rank = np.tile(np.arange(1.0, len(nodes) + 1), len(terms))
    ids, tables = (pd.Index(nodes[key]).take(order) for key in ("feature", "table"))
    seed, named = seeds[order, term], pd.Index(terms).take(term)
    more = {"q_value": np.nan, "table": tables, "seed": seed}
    rank[seed] = np.nan
    return effect_rows(ids, "score", named, scores[order, term], np.nan, **more, rank=rank)


def _summed(graphs: Graphs, shares: Vector) -> sparse.csr_array:
    parts = [graph * share for graph, share in zip(graphs, shares, strict=True)]
    return sparse.csr_array(sum(parts[1:], parts[0]))


def _equal(graphs: Graphs, n_sets: int) -> tuple[sparse.csr_array, Matrix]:
    """Add the networks, each with the same total weight."""
    totals = np.array([graph.data.sum() or 1 for graph in graphs])
    return _summed(graphs, 1 / totals), np.full((len(graphs), n_sets), 1 / len(graphs))


class RandomWalk(Propagation):
    """Score each node by the time that a walk spends there, if it keeps returning to the seeds.

    Parameters
    ----------
    restart
        The chance of returning at each step.
    """

    scale_name = "share of the walk's time"

    restart: float = Field(default=0.5, ge=0.001, lt=1)

    @override
    def spread(self, graphs: Graphs, seeds: Mask, against: Mask) -> Spread:
        weights, shares = _equal(graphs, seeds.shape[1])
        starts = seeds / np.maximum(seeds.sum(axis=0), 1)
        return Spread(diffusion.restart_walk(weights, starts, self.restart), shares)


class LabelPropagation(Propagation):
    """Give each unlabelled node the weighted mean of its neighbours' labels.

    Parameters
    ----------
    negatives
        Features that are known to belong to none of the sets.
    leak
        The share of a label that is lost at each step. By default none, or 0.15 if there is one
        set and no negatives, since every connected node would then score 1.
    annotations
        In place of networks, a file or DataFrame with a row of numbers for each feature, such as
        its traits. Features are then linked by a Gaussian kernel on the standardised columns.
    width
        The kernel's width, as a multiple of the median distance between features that differ.
    """

    scale_name = "chance that a walk from the node meets a seed of this set first"

    negatives: Named = None
    leak: float | None = Field(default=None, ge=0, lt=1)
    annotations: SideTable = None
    width: float = Field(default=1, gt=0, le=100)

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"annotations": self.annotations}

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.networks and self.annotations is not None:
            raise InputError("Give either networks or annotations, not both.")

    @override
    def with_networks(self, fit: Callable[[Any], Network]) -> Self:
        return super().with_networks(fit) if self.annotations is None else self

    @override
    def layers(self, data: Data) -> Layers:
        if self.annotations is None:
            return super().layers(data)
        return alike(self.annotations, self.width, data)

    @override
    def spread(self, graphs: Graphs, seeds: Mask, against: Mask) -> Spread:
        weights, shares = _equal(graphs, seeds.shape[1])
        leak = self.leak
        if leak is None and seeds.shape[1] == 1 and not against.any():
            leak = _USUAL_LEAK
            note(f"With one set and no negatives, {leak:.0%} of the label is lost at each step.")
        known = seeds.any(axis=1) | against
        return Spread(diffusion.harmonic(weights, seeds.astype(float), known, leak or 0), shares)


class Genemania(Propagation):
    """Weigh the networks by how well they join the seeds, and smooth the labels over their sum.

    Parameters
    ----------
    negatives
        Features that are known to belong to none of the sets. By default all but the seeds.
    ridge
        How far the networks' weights are drawn towards being equal, as a multiple of the
        information that the seeds hold on a network.
    """

    scale_name = "smoothed label, from 0 to 1"

    negatives: Named = None
    ridge: NonNegativeFloat = 0.1

    @override
    def spread(self, graphs: Graphs, seeds: Mask, against: Mask) -> Spread:
        graphs = [diffusion.normalised(graph) for graph in graphs]
        negative = np.broadcast_to(against[:, None], seeds.shape) if against.any() else ~seeds
        # Unlabelled nodes start at the mean label. Ours run from 0, the authors' from -1.
        usual = seeds.sum(axis=0) / (seeds | negative).sum(axis=0)
        labels = np.where(seeds | negative, seeds, usual)
        if len(graphs) == 1:
            return Spread(diffusion.smoothed(graphs[0], labels), np.ones((1, seeds.shape[1])))
        shares = np.empty((len(graphs), seeds.shape[1]))
        for k in range(seeds.shape[1]):
            shares[:, k] = network_weights(graphs, seeds[:, k], negative[:, k], self.ridge)
            labels[:, [k]] = diffusion.smoothed(_summed(graphs, shares[:, k]), labels[:, [k]])
        return Spread(labels, shares)


def network_weights(graphs: Graphs, positive: Mask, negative: Mask, ridge: float) -> Vector:
    """Regress whether a pair with a seed has two on its edges; drop negative weights and refit."""
    count, seeds = len(graphs), np.flatnonzero(positive)
    alike, unlike = len(seeds) * (len(seeds) - 1) / 2, len(seeds) * int(negative.sum())
    equal = np.full(count, 1 / count)
    if not alike or not unlike:
        return equal
    pairs = sparse.vstack([graph[seeds].reshape((1, -1)) for graph in graphs], format="coo")
    seen, column = np.unique(pairs.col, return_inverse=True)
    edges = sparse.csr_array((pairs.data, (pairs.row, column)), shape=(count, len(seen)))
    both = 0.5 * positive[seen % len(positive)]  # a pair of seeds is met from either end
    once = both + negative[seen % len(positive)]
    sums, total = edges @ once, alike + unlike
    gram = (edges.multiply(once) @ edges.T).toarray() - np.outer(sums, sums) / total
    along = edges @ both - sums * alike / total
    kept = np.flatnonzero(np.diag(gram) > 0)
    while len(kept):
        own = gram[np.ix_(kept, kept)]
        penalty = (ridge + 1e-12) * np.trace(own) / len(kept)
        prior = max(along[kept].sum() / own.sum(), 0)  # the best weight that all could share
        slopes = np.linalg.solve(own + penalty * np.eye(len(kept)), along[kept] + penalty * prior)
        if (slopes > 0).all():
            return np.bincount(kept, slopes / slopes.sum(), count).astype(float)
        kept = kept[slopes > 0]
    return equal


preset(
    "genemania",
    Genemania(),
    "Ranks features by their nearness to known ones, weighing several networks by their use.",
    "Mostafavi et al. (2008), Genome Biol 9:S4.",
)
preset(
    "label-propagation",
    LabelPropagation(),
    "Spreads the labels of known features over a network to the others.",
    "Zhu, Ghahramani and Lafferty (2003), Proc ICML 20:912.",
)
preset(
    "random-walk",
    RandomWalk(),
    "Ranks features by a walk over a network that keeps returning to known ones.",
    "Köhler et al. (2008), Am J Hum Genet 82:949.",
)
