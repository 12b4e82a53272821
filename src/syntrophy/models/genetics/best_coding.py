"""The best of several codings of X for each pair, with p-values that allow for the choice."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.models.genetics.variants import Coding

_DRAWS, _PAIRS_AT_ONCE = 64, 2000


def best_of(
    scans: dict[str, EffectsEstimate], codings: list[Coding], rng: np.random.Generator
) -> EffectsEstimate:
    """Join one scan for each coding. Each has, in ``effects``, the parts of its pairs in turn."""
    first = next(iter(scans.values()))
    facts, parts = first.details["scan"].iloc[0], len(first.scales)
    tests = pd.concat([own.tests.assign(coding=name) for name, own in scans.items()])
    tests = tests.reset_index(drop=True).sort_values("p_value", kind="stable")
    # A variant's id may be missing or repeated, so all that is known of it tells it apart.
    tests = tests.drop_duplicates([*tests.columns[: list(tests).index("df")]])
    rows = (tests.index.to_numpy()[:, None] * parts + np.arange(parts)).ravel()
    effects = pd.concat(own.effects for own in scans.values()).iloc[rows]
    alike = correlations(codings, tests["frequency"].to_numpy(), facts["males"] / facts["people"])
    joint = least_of(tests["p_value"].to_numpy(), tests["df"].to_numpy(), alike, rng)
    each = least_of(effects["p_value"].to_numpy(), np.ones(len(rows)), alike.repeat(parts, 0), rng)
    return replace(
        first,
        tests=tests.assign(p_value=joint, q_value=benjamini_hochberg(joint, facts["tests"])),
        effects=effects.assign(
            p_value=each,
            q_value=benjamini_hochberg(each, facts["tests"] * parts),
            coding=tests["coding"].to_numpy().repeat(parts),
        ),
    )


def correlations(codings: list[Coding], frequency: Vector, males: float) -> Matrix:
    """Return, for each allele frequency, how the codings correlate within the sexes."""
    f, (heterozygote, male) = frequency[:, None], np.transpose(codings)
    chances = np.hstack([(1 - f) ** 2, 2 * f * (1 - f), f**2])[:, None]
    female = np.column_stack([0 * male, heterozygote, 0 * male + 2])
    female = female - (chances * female).sum(axis=2, keepdims=True)
    shared = (1 - males) * (chances * female) @ female.mT
    shared += males * (f * (1 - f))[..., None] * np.outer(male, male)
    spread = np.sqrt(np.einsum("pkk->pk", shared)).clip(1e-150)
    return shared / spread[:, None] / spread[..., None]


def least_of(p_values: Vector, df: Vector, alike: Matrix, rng: np.random.Generator) -> Vector:
    """Return the chance that any of these correlated chi-square tests, of 1 or 2 df, does as well.

    That is the sum over the tests of p times the mean of one over the number that pass, given that
    this one does (Owen, Maximov and Chertkov 2019). So few draws do, however far out the tail is.
    """
    count, factor = alike.shape[1], np.zeros(len(p_values))
    noise, further = rng.normal(size=(2, count, _DRAWS)), (np.arange(_DRAWS) + 0.5) / _DRAWS
    for start in range(0, len(p_values), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        p, two = np.nan_to_num(p_values[some], nan=1)[:, None, None], df[some, None, None] > 1
        bar, passed = (
            np.where(two, -2 * np.log(tail), special.ndtri(tail / 2) ** 2)
            for tail in (p, p * further)
        )
        for k in range(count):
            ties = alike[some, :, k : k + 1]
            values, vectors = np.linalg.eigh(alike[some] - ties * ties.mT)
            root = vectors * np.sqrt(values.clip(0))[:, None]
            squares = (ties * np.sqrt(passed) + root @ noise[0]) ** 2 + two * (root @ noise[1]) ** 2
            factor[some] += (1 / (squares >= bar).sum(axis=1).clip(1)).mean(axis=1)
    return np.minimum(p_values * factor, 1)
