"""Studies with genotypes, regulators or a time course."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from dag_support import study_with

from examples import Example
from syntrophy.core.study import Design


def timed(study, subjects, times):
    metadata = pd.DataFrame({"who": subjects, "day": times}, study.samples)
    return replace(study, metadata=metadata, design=Design(subject="who", time="day"))


def cross(n=300, seed=0):
    """M1 acts on A and, through it, on B and C. M7 acts on D, which C also does."""
    rng = np.random.default_rng(seed)
    markers = rng.binomial(2, 0.5, (10, n))
    markers[2] = np.where(rng.random(n) < 0.85, markers[1], markers[2])
    a, b, c, d, e = rng.normal(size=(5, n))
    a += 1.2 * markers[1]
    b += 0.8 * a
    c += 0.8 * b
    d += 0.5 * c + markers[7]
    return (
        {f"M{k}": row for k, row in enumerate(markers)},
        {"A": a, "B": b, "E": e},
        {"C": c, "D": d},
    )


def regulated(n=200, seed=0, effect=1.6):
    """R1 raises the first eight genes. R2 lowers the next eight, which R3 raises."""
    rng = np.random.default_rng(seed)
    regulators, genes = rng.normal(size=(12, n)), rng.normal(size=(30, n))
    genes[:8] += effect * (regulators[1] > 0)
    genes[8:16] += effect * (1.0 * (regulators[3] > 0) - (regulators[2] > 0))
    return study_with(
        regulators={f"R{k}": row for k, row in enumerate(regulators)},
        genes={f"G{k}": row for k, row in enumerate(genes)},
    )


@cache
def genotyped():
    markers, transcripts, traits = cross(120)
    study = study_with(genotypes=markers, transcripts=transcripts, traits=traits)
    return Example(study, {})


@cache
def modules():
    return Example(regulated(100), {}, ("R1", "G0"))


@cache
def course():
    values = np.random.default_rng(0).normal(size=(80, 4))
    values[1:, 2] += values[:-1, 1]
    study = study_with(values=dict(zip("CABD", values.T, strict=True)))
    return Example(timed(study, np.arange(80) // 20, np.arange(80) % 20), {})


@cache
def conditional():
    markers, transcripts, traits = cross(120)
    return Example(study_with(features=traits | transcripts, genotypes=markers), {})


EXAMPLES = {"genotype-anchored": genotyped, "qtlnet": genotyped, "covariate-pc": conditional}
EXAMPLES |= {"conexic": modules, "lemon-tree": modules, "dynamic": course}
