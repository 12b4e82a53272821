"""Counts with two groups, for the predictors."""

from examples import Example
from examples.regressions import two_groups


def two_folds():
    return Example(two_groups().study, {"settings": {"outcome": "group", "folds": 2}})


NAMES = "predict-lasso predict-logistic screen-lasso reduce-join graph-glm omic-kriging"
NAMES += " predict-kernel netclass dcmd predict-knn predict-lda predict-forest predict-dmm"
EXAMPLES = dict.fromkeys(NAMES.split(), two_folds)
