"""Counts with a group and an age, for the models of single features."""

from functools import cache

import numpy as np
from support import study_of

import syntrophy as sy
from examples import Example


@cache
def two_groups():
    rng = np.random.default_rng(0)
    counts = sy.simulate(samples=60, features=10, seed=3).study.tables["taxa"].to_frame()
    metadata = {"group": np.tile(["a", "b"], 30), "age": rng.uniform(20, 70, 60)}
    return Example(study_of(counts, metadata=metadata), {"formula": "group"})


NAMES = "linear logistic poisson nb zip zinb hurdle-poisson hurdle-nb two-part gee gls"
NAMES += " best-fit t-test wilcoxon anova kruskal"
EXAMPLES = dict.fromkeys(NAMES.split(), two_groups)
