"""Nearest centres and neighbours, discriminant analysis, mixtures of counts, and trees."""

from math import isqrt
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.clustering.kmeans import kmeans, membership
from syntrophy._solvers.compositions import mixture
from syntrophy._solvers.compositions.mixture import DirichletMixtures
from syntrophy._solvers.low_rank.axes import leading_axes
from syntrophy._solvers.regression.forest import binned, forest
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import preset
from syntrophy.models.prediction.base import Learnt, Predictor
from syntrophy.models.prediction.folds import Fold
from syntrophy.models.prediction.reduce import Mixture, has_counts
from syntrophy.models.prediction.target import Target

_MOST_NEIGHBOURS, _SMALLEST_LEAF = 50, 5
_SMALLEST_CLUSTER, _ROUGHLY = 10, 0.01
_CHUNK_CELLS = 2**22


class Nearest(Predictor):
    """Predict the outcome from the nearest training samples, or the nearest centre of a class.

    Parameters
    ----------
    rule
        "neighbours" or, for classes, "centre".
    neighbours
        By default, the number with which the training samples best predict each other's outcomes
        across subjects.
    """

    rule: Literal["neighbours", "centre"] = "neighbours"
    neighbours: PositiveInt | None = None

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        train, y = fold.train, target.values
        if self.rule == "centre":
            centres = _centres(train, target, "Set rule=neighbours.")
            return _discriminants(fold.test, centres.T, centres)
        count = self.neighbours
        if count is None:
            most = min(_MOST_NEIGHBOURS, len(y) - np.bincount(target.units).max())
            near = _nearest(train, train, most, target.units)
            means = y[near].cumsum(axis=1) / np.arange(1, most + 1)[:, None]
            count = int(((means - y[:, None]) ** 2).sum(axis=(0, 2)).argmin()) + 1
        near = _nearest(fold.test, train, min(count, len(y)))
        return Learnt(y[near].mean(axis=1), tuned={"neighbours": near.shape[1]})


class Discriminant(Predictor):
    """Predict the class by linear discriminant analysis, with a shrunken covariance.

    Parameters
    ----------
    shrinkage
        Towards a multiple of the identity. By default it is that of Ledoit and Wolf (2004).
    """

    shrinkage: float | None = Field(default=None, gt=0, le=1)

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        centres = _centres(train := fold.train, target, "Use --method predict-logistic.")
        within, (n, p) = train - centres[target.codes], train.shape
        axes = leading_axes(within, n)
        variances, level = axes.sizes**2 / n, max(np.vdot(within, within) / (n * p), 1e-12)
        shrinkage = self.shrinkage
        if shrinkage is None:
            norms, squares = np.einsum("ij,ij->i", within, within), variances @ variances
            noise, spread = (norms @ norms / n - squares) / n, squares - p * level**2
            shrinkage = float(np.clip(noise / max(spread, 1e-300), 1e-6, 1))
        # Outside the samples' own span, the covariance is only what it was shrunk towards.
        floor = shrinkage * level
        change = 1 / ((1 - shrinkage) * variances + floor) - 1 / floor
        weights = centres.T / floor + axes.right @ (change[:, None] * (centres @ axes.right).T)
        return _discriminants(fold.test, weights, centres, {"shrinkage": shrinkage})


class MixtureClassifier(Predictor):
    """Predict the class whose own mixture of Dirichlet-multinomials makes the counts likeliest.

    The standardised features of a table without counts are taken to be independent and normal.

    Parameters
    ----------
    max_clusters
        The most components of a class's mixture. One more is tried while Laplace's approximation
        of the evidence improves.
    """

    max_clusters: int = Field(default=3, ge=1, le=20)

    @override
    def check(self, data: Data) -> None:
        if not any(block.scale == "counts" for block in data.blocks):
            raise InputError("This method needs a table of counts. Use --method predict-lda.")

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        logs, tuned = np.zeros((len(fold.held), target.n_classes)), {}
        for part in fold.parts:
            centres = _centres(part.train, target, "Use --method predict-logistic.")
            if not (part.train.size and has_counts(fold, part)):
                logs += part.test @ centres.T - (centres**2).sum(axis=1) / 2
                continue
            kept = fold.data.values[:, part.columns]
            rest = (fold.data.depth[:, part.table] - kept.sum(axis=1)).round().clip(0)
            counts = np.vstack([kept.T, rest]) if rest[fold.rows].any() else kept.T
            tested = DirichletMixtures(counts[:, fold.held])
            fits = [
                self._mixture(counts[:, fold.rows[target.codes == k]], rng)
                for k in range(target.n_classes)
            ]
            logs += np.column_stack([tested.log_densities(fit) for fit in fits])
            name = fold.data.blocks[part.table].name
            tuned[f"clusters in {name}"] = float(sum(len(fit.weights) for fit in fits))
        return Learnt(logs @ _contrast(target.n_classes), balanced=True, tuned=tuned)

    def _mixture(self, counts: Matrix, rng: np.random.Generator) -> mixture.Mixture:
        mixtures, n = DirichletMixtures(counts), counts.shape[1]
        best = mixtures.fit(np.ones((1, n)), _ROUGHLY)
        roots = np.ascontiguousarray(np.sqrt(counts / mixtures.depth.clip(1)).T)
        for count in range(2, min(self.max_clusters, n // _SMALLEST_CLUSTER) + 1):
            fit = mixtures.fit(membership(kmeans(roots, count, rng, 2), count).T, _ROUGHLY)
            if not fit.laplace < best.laplace:
                break
            best = fit
        return best


class Trees(Predictor):
    """Predict the outcome by decision trees.

    Parameters
    ----------
    ensemble
        A random "forest", gradient "boosting", or "none" for a single tree.
    trees
        The number of trees in an ensemble. Each split tries the root of the number of features.
    """

    ensemble: Literal["forest", "boosting", "none"] = "forest"
    trees: int = Field(default=200, ge=1, le=10_000)

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        if self.ensemble == "forest":  # of more than two classes, each gets a forest of its own
            bins = binned(np.vstack([fold.train, fold.test]), len(fold.rows))
            grown = [forest(bins, y, self.trees, isqrt(len(bins)), rng) for y in target.values.T]
            gain = np.sum([own for own, _ in grown], axis=0)
            scores = np.column_stack([own for _, own in grown])
        else:
            gain, scores = self._by_scikit_learn(fold, target, int(rng.integers(2**31)))
        shares = gain[:, None] / max(gain.sum(), 1e-300)
        return Learnt(scores, shares, "share of the trees' fall in impurity", linear=False)

    def _by_scikit_learn(self, fold: Fold, target: Target, seed: int) -> tuple[Vector, Matrix]:
        from sklearn import ensemble, tree

        numeric = target.codes is None
        if self.ensemble == "boosting":
            kinds = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
            model = kinds[numeric](n_estimators=self.trees, max_features="sqrt")
        else:
            model = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)[numeric]()
        model.set_params(min_samples_leaf=_SMALLEST_LEAF, random_state=seed)
        model.fit(fold.train, target.values[:, 0] if numeric else target.codes)
        scores = model.predict(fold.test)[:, None] if numeric else model.predict_proba(fold.test)
        return model.feature_importances_, scores[:, -target.values.shape[1] :]


def _centres(train: Matrix, target: Target, instead: str) -> Matrix:
    if target.codes is None:
        raise InputError(f"This method predicts classes, and the outcome is a number. {instead}")
    member = np.eye(target.n_classes)[target.codes]
    return member.T @ train / member.sum(axis=0)[:, None]


def _contrast(count: int) -> Matrix:
    return np.array([[-1.0], [1.0]]) if count == 2 else np.eye(count) - 1 / count


def _discriminants(
    test: Matrix, weights: Matrix, centres: Matrix, tuned: dict[str, float] | None = None
) -> Learnt:
    """Score the classes as if they were equally common, each against the mean of all."""
    offsets = -np.einsum("kj,jk->k", centres, weights) / 2
    contrast = _contrast(len(centres))
    weights, scale = weights @ contrast, "change in the score per standard deviation"
    return Learnt(test @ weights + offsets @ contrast, weights, scale, True, tuned=tuned or {})


def _nearest(samples: Matrix, train: Matrix, count: int, units: Indices | None = None) -> Indices:
    """Return each sample's nearest training samples in order, of other units if those are given."""
    halves, step = np.einsum("ij,ij->i", train, train) / 2, max(_CHUNK_CELLS // len(train), 1)
    nearest = np.empty((len(samples), count), np.int64)
    for start in range(0, len(samples), step):
        rows = slice(start, start + step)
        remoteness = halves - samples[rows] @ train.T
        if units is not None:
            remoteness[units[rows, None] == units] = np.inf
        nearest[rows] = np.argsort(remoteness, axis=1, kind="stable")[:, :count]
    return nearest


preset(
    "dcmd",
    Nearest(rule="centre", reduce=Mixture()),
    "Classify by the nearest class centre under the Poisson-Gamma mixture distance.",
    "Shestopaloff, Dong, Gao and Xu (2021), PLoS Comput Biol 17:e1008799.",
)
preset(
    "predict-dmm",
    MixtureClassifier(),
    "Classify counts by one mixture of Dirichlet-multinomials for each class.",
    "Holmes, Harris and Quince (2012), PLoS One 7:e30126.",
)
preset(
    "predict-knn",
    Nearest(),
    "Predict from the nearest samples.",
    "Cover and Hart (1967), IEEE Trans Inf Theory 13:21.",
)
preset(
    "predict-lda",
    Discriminant(),
    "Classify by linear discriminant analysis with a shrunken covariance.",
    "Ledoit and Wolf (2004), J Multivar Anal 88:365.",
)
preset(
    "predict-forest",
    Trees(),
    "Predict by a random forest, boosted trees or one tree.",
    "Breiman (2001), Mach Learn 45:5.",
)
