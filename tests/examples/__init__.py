"""A small study for each preset, on which the contract tests run it.

A preset that needs more than one table of counts lists its own in the ``EXAMPLES`` of a module
here: by name, a function that returns an ``Example``.
"""

import importlib
import pkgutil
from functools import cache
from typing import NamedTuple

import numpy as np
from support import study_of

import syntrophy as sy


class Example(NamedTuple):
    """A study, the keywords for ``fit``, and two features that any network must link."""

    study: sy.Study
    options: dict
    pair: tuple[str, str] = ("A", "B")


@cache
def counts_with_an_obvious_pair():
    counts = sy.simulate(samples=80, features=14, seed=3).study.tables["taxa"].to_frame()
    rng = np.random.default_rng(0)
    shared = rng.lognormal(5, 1, 80) * (rng.uniform(size=80) < 0.6)
    return study_of(counts.assign(A=rng.poisson(shared), B=rng.poisson(shared)))


def example(name):
    for module in pkgutil.iter_modules(__path__):
        listed = importlib.import_module(f"{__name__}.{module.name}").EXAMPLES
        if name in listed:
            return listed[name]()
    return Example(counts_with_an_obvious_pair(), {})
