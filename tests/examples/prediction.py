"""Counts with two groups, for the predictors."""

from examples import Example
from examples.regressions import two_groups


def two_folds():
    return Example(two_groups().study, {"settings": {"outcome": "group", "folds": 2}})


def few_trees():
    return Example(two_groups().study, {"settings": {"outcome": "group", "folds": 2, "trees": 5}})


NAMES = "predict-lasso predict-logistic screen-lasso reduce-join graph-glm omic-kriging"
NAMES += " predict-kernel netclass dcmd predict-knn predict-lda"
EXAMPLES = dict.fromkeys(NAMES.split(), two_folds) | {"predict-forest": few_trees}
