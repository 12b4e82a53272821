"""Penalised linear, logistic and multinomial models, also with a network as the penalty's guide."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import sparse, special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.penalised import Loss, Penalty, Problem, cross_validated, fit_at
from syntrophy._solvers.penalised.walk import PRECISE, ROUGH
from syntrophy.core.errors import InputError
from syntrophy.core.method import preset
from syntrophy.models.prediction.base import Learnt, Predictor
from syntrophy.models.prediction.folds import Fold
from syntrophy.models.prediction.graphs import GraphPredictor, adjacency
from syntrophy.models.prediction.reduce import Components, Screen
from syntrophy.models.prediction.target import Target

_STRENGTHS = 40
_MOST_CELLS = 3 * 10**7
_SCALES = {"gaussian": "change in the outcome", "binomial": "log odds", "multinomial": "log odds"}


class LassoPredictor(Predictor):
    """Predict the outcome by a penalised regression, tuned by an inner cross-validation.

    Parameters
    ----------
    l1_ratio
        1 is the lasso, 0 is ridge regression, and between them lies the elastic net.
    penalty
        A fixed penalty, on glmnet's scale.
    criterion, inner_folds
        Take the penalty of least deviance, or the largest within "1se" of it, over so many folds.
    """

    l1_ratio: float = Field(default=1.0, ge=0, le=1)
    penalty: PositiveFloat | None = None
    criterion: Literal["min", "1se"] = "min"
    inner_folds: int = Field(default=5, ge=2, le=100)

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        return self.regressed(fold.train, fold.test, target, None, rng)

    def regressed(
        self,
        train: Matrix,
        test: Matrix,
        target: Target,
        groups: Indices | None,
        rng: np.random.Generator,
    ) -> Learnt:
        """Fit these columns, with a penalty on the length of each group if there are groups."""
        loss: Loss = "binomial" if target.n_classes == 2 else "multinomial"
        loss = loss if target.n_classes else "gaussian"
        problem = Problem(train, target.values, loss)
        penalty = Penalty(l1_ratio=self.l1_ratio, groups=groups, orthonormal=False)
        if self.penalty is not None:
            fit = fit_at(problem, penalty, self.penalty)
        else:
            # The path of a ridge starts far above where it begins to matter, and its many small
            # coefficients are slow to settle.
            least, tol = (0.01, PRECISE) if self.l1_ratio > 0.05 else (1e-4, ROUGH / 10)
            folds = target.folds(self.inner_folds, rng)
            fit = cross_validated(
                problem,
                penalty,
                folds,
                rule=self.criterion,
                count=_STRENGTHS,
                min_ratio=least,
                tol=tol,
            ).fit
        scores = fit.linear(test)
        if target.n_classes:
            scores = (
                special.expit(scores) if loss == "binomial" else special.softmax(scores, axis=1)
            )
        return Learnt(
            scores,
            fit.coef.T,
            f"{_SCALES[loss]} per standard deviation",
            tuned={"penalty": fit.strength[0]},
            converged=bool(fit.converged.all()),
        )


class GraphGlm(GraphPredictor, LassoPredictor):
    """Predict the outcome by a regression in which a feature enters with its network neighbours."""

    @override
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        count = len(fold.columns)
        closed = (adjacency(fold) + sparse.eye_array(count, format="csr")).sorted_indices()
        if closed.nnz * len(fold.rows) > _MOST_CELLS:
            raise InputError(
                f"A network of {(closed.nnz - count) // 2:,} edges is too dense for this method "
                f"on {len(fold.rows):,} samples. Give a sparser one, or use --method netclass."
            )
        # Every neighbourhood gets its own copy of its members, which makes it a group lasso.
        distinct = dict.fromkeys(map(tuple, np.split(closed.indices, closed.indptr[1:-1])))
        members = np.concatenate(list(distinct))
        groups = np.arange(len(distinct)).repeat([len(own) for own in distinct])
        learnt = self.regressed(fold.train[:, members], fold.test[:, members], target, groups, rng)
        weights = np.zeros((count, target.values.shape[1]))
        assert learnt.weights is not None
        np.add.at(weights, members, learnt.weights)
        return replace(learnt, weights=weights)


_GLMNET = "Friedman, Hastie and Tibshirani (2010), J Stat Softw 33:1."
preset(
    "predict-lasso",
    LassoPredictor(),
    "Predict classes or a number from a few features, with held-out performance.",
    _GLMNET,
)
preset(
    "predict-logistic",
    LassoPredictor(l1_ratio=0),
    "Predict by logistic, multinomial or linear regression on all features, with a ridge.",
    _GLMNET,
)
preset(
    "screen-lasso",
    LassoPredictor(reduce=Screen()),
    "Screen the features by a mixed model in each fold, then predict by the lasso.",
    _GLMNET,
)
preset(
    "reduce-join",
    LassoPredictor(reduce=Components(), l1_ratio=0.5),
    "Reduce each table, join them and predict; compare with each table alone.",
    _GLMNET,
)
preset(
    "graph-glm",
    GraphGlm(),
    "Predict by a sparse regression that selects whole neighbourhoods of a network.",
    "After Yu and Liu (2016), J Am Stat Assoc 111:707.",
)
