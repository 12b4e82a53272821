"""Predictors that see samples only through a kernel: kriging, fused kernels and netClass."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.regression.kriging import kriged, left_out_errors
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import preset
from syntrophy.factors.kernels import Kernel
from syntrophy.models.prediction.base import Learnt, Predictor, nothing_learnt
from syntrophy.models.prediction.folds import Fold, Part
from syntrophy.models.prediction.graphs import GraphPredictor, adjacency
from syntrophy.models.prediction.reduce import t_sizes
from syntrophy.models.prediction.target import Target
from syntrophy.prepare.traits import TRAITS

RIDGES = np.geomspace(0.01, 100, 9)
_VAGUE = 1e6  # a share so large that nothing is shrunk: a random effect becomes a fixed one
_LEVEL, _SHUFFLES = 0.05, 199


class KernelPredictor(Predictor):
    """Predict the outcome by a class-weighted support vector machine on the tables' fused kernels.

    Parameters
    ----------
    machine
        "least-squares" or, for classes, the ordinary "svm", whose cost is one over the ridge.
    table_weights, ridge
        The tables' shares of the kernel, and the ridge. Unless "equal" and given, they are those
        that predict best by least squares when each training subject is left out in turn.
    """

    balances: ClassVar[bool] = True
    fixes_traits: ClassVar[bool] = False
    max_samples: ClassVar[int] = 5000

    kernel: Kernel = Kernel()
    machine: Literal["least-squares", "svm"] = "least-squares"
    table_weights: Literal["tuned", "equal"] = "tuned"
    ridge: PositiveFloat | None = None

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if data.n_samples > self.max_samples:
            raise InputError(
                f"A kernel method takes at most {self.max_samples:,} samples, not "
                f"{data.n_samples:,}. Use --method predict-logistic."
            )

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        parts = [part for part in fold.parts if part.train.size]
        names = [fold.data.blocks[part.table].name for part in parts]
        return self.fused(parts, names, target)

    def fused(self, parts: list[Part], names: list[str], target: Target) -> Learnt:
        """Fit the machine to a weighted sum of the parts' kernels, each of mean diagonal 1."""
        kernels = np.array([self.kernel.between(part.train, part.train) for part in parts])
        sizes = np.einsum("bii->b", kernels) / kernels.shape[1]
        balanced = self.balances and target.codes is not None
        y = 2 * target.values - 1 if balanced else target.values
        cases = target.balance() if balanced else np.ones(len(y))
        fixed = np.array([self.fixes_traits and name == TRAITS for name in names])
        tried = mixes(max(int((~fixed).sum()), 1))[: None if self.table_weights == "tuned" else 1]
        shares = np.full((len(tried), len(parts)), _VAGUE)
        shares[:, ~fixed] = tried
        ridges = RIDGES if self.ridge is None else np.array([self.ridge])
        errors = np.zeros((len(shares), len(ridges)))
        for k, own in enumerate(shares if errors.size > 1 else ()):
            kernel = np.tensordot(own / sizes, kernels, 1)
            errors[k] = left_out_errors(kernel, y, cases, ridges, target.units)
        best, step = np.unravel_index(errors.argmin(), errors.shape)
        share, ridge = shares[best], ridges[step]
        by_margin = self.machine == "svm" and balanced
        solver = _support_vectors if by_margin else kriged
        duals, mean = solver(np.tensordot(share / sizes, kernels, 1), y, cases, ridge)
        scores = mean + sum(
            factor * self.kernel.between(part.test, part.train) @ duals
            for factor, part in zip(share / sizes, parts, strict=True)
        )
        tuned = {"ridge": ridge}
        if (~fixed).sum() > 1:
            tuned |= {f"share of {names[k]}": share[k] for k in np.flatnonzero(~fixed)}
        weights = None
        if self.kernel.shape == "linear":
            weights = np.vstack(
                [
                    part.train.T @ duals * (own * len(y) / np.vdot(part.train, part.train))
                    for own, part in zip(share, parts, strict=True)
                ]
            )
        scale = "change in the score per standard deviation"
        return Learnt(scores, weights, scale, balanced, tuned=tuned)


class OmicKriging(KernelPredictor):
    """Predict the outcome by kriging, with a covariance made of the tables' similarities.

    The mean and any ``traits`` are fixed effects, estimated by generalised least squares.
    """

    balances = False
    fixes_traits = True

    kernel: Kernel = Kernel(shape="linear")
    machine: Literal["least-squares"] = "least-squares"


class NetClass(GraphPredictor, KernelPredictor):
    """Smooth the features' t statistics over a network, and give the highest to a linear machine.

    Parameters
    ----------
    steps, laziness
        The smoother is (laziness * I - L) ** steps, for the normalised Laplacian L.
    top
        The share of features that may be kept, if permuted outcomes seldom score them as high.
    """

    tag = "netclass"

    kernel: Kernel = Kernel(shape="linear")
    machine: Literal["least-squares", "svm"] = "svm"
    table_weights: Literal["equal"] = "equal"
    steps: int = Field(default=2, ge=0, le=20)
    laziness: float = Field(default=2.0, ge=1, le=1000)
    top: float = Field(default=0.1, gt=0, le=1)

    @override
    def check(self, data: Data) -> None:
        GraphPredictor.check(self, data)
        KernelPredictor.check(self, data)

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        train, (scheme, holder) = fold.train, target.relabelling()
        orders = [np.arange(len(train)), *(holder[scheme.draw(rng)] for _ in range(_SHUFFLES))]
        scores = self.smoothed(adjacency(fold), t_sizes(train, target, np.array(orders)).T)
        best = np.argsort(-scores[:, 0], kind="stable")[: int(np.ceil(self.top * len(scores)))]
        kept = np.sort(best[(scores[best] >= scores[best, :1]).mean(axis=1) <= _LEVEL])
        if not len(kept):
            return nothing_learnt(fold, target)
        learnt = self.fused([Part(0, kept, train[:, kept], fold.test[:, kept])], [""], target)
        if learnt.weights is None:
            return learnt
        weights = np.zeros((len(scores), learnt.weights.shape[1]))
        weights[kept] = learnt.weights
        return replace(learnt, weights=weights)

    def smoothed(self, linked: sparse.csr_array, values: Matrix) -> Matrix:
        """Multiply by the random-walk kernel. A feature without edges has a Laplacian of zero."""
        degree = linked.sum(axis=1)[:, None]
        root = 1 / np.sqrt(degree.clip(1))
        for _ in range(self.steps):
            values = (self.laziness - (degree > 0)) * values + root * (linked @ (root * values))
        return values


def mixes(count: int) -> Matrix:
    """Return shares to try: equal, then each table halfway to alone, alone, and left out."""
    equal, alone = np.full((1, count), 1 / count), np.eye(count)
    if count == 1:
        return equal
    without = (1 - alone) / (count - 1)
    return np.vstack([equal, (equal + alone) / 2, alone, without[: count * (count > 2)]])


def _support_vectors(
    kernel: Matrix, y: Matrix, cases: Vector, ridge: float
) -> tuple[Matrix, Vector]:
    """Return what ``kriged`` does, for the hinge loss of each class against the rest."""
    from sklearn.svm import SVC

    duals, offsets = np.zeros(y.shape), np.zeros(y.shape[1])
    for k, side in enumerate(y.T):
        machine = SVC(C=1 / ridge, kernel="precomputed", class_weight="balanced").fit(kernel, side)
        duals[machine.support_, k], offsets[k] = machine.dual_coef_[0], machine.intercept_[0]
    return duals, offsets


preset(
    "omic-kriging",
    OmicKriging(),
    "Predict from how alike samples are in each table; for many small effects.",
    "Wheeler et al. (2014), Genet Epidemiol 38:402.",
)
preset(
    "predict-kernel",
    KernelPredictor(),
    "Predict by a support vector machine on the tables' fused kernels.",
    "Daemen et al. (2009), Genome Med 1:39.",
)
preset(
    "netclass",
    NetClass(),
    "Select features by t statistics smoothed over a network, then predict by a linear machine.",
    "After Cun and Fröhlich (2013), PLoS One 8:e73074.",
)
