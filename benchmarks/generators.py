"""Simulated studies with a known network, by name.

``direct`` was tuned on ``COPULAS``. It was not tuned on ``HELD_OUT``, of which only the first is a
Gaussian copula.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

import syntrophy as sy
from benchmarks.harness import public
from syntrophy.simulation import Simulation
from syntrophy.simulation.graphs import latent_normals
from syntrophy.simulation.margins import sequence

Generator = Callable[..., Simulation]


@cache
def _public(path: str) -> sy.Study:
    study = sy.read(public(path))
    (table,) = study.tables.values()
    return study.subset(table.samples[table.depth >= 1000])


def _like(path: str, **scenario) -> Simulation:
    return sy.simulate(like=_public(path), depth=(2_000, 40_000), **scenario)


def _hidden_groups(samples: int, **scenario) -> Simulation:
    return sy.simulate(samples={"a": samples // 2, "b": samples // 2}, shift=1, **scenario)


def _with_abundances(model, **scenario) -> Simulation:
    """Keep a simulation's graph and depths, and sequence another model's abundances."""
    simulation = sy.simulate(**scenario)
    table, rng = simulation.study.tables["taxa"], np.random.default_rng([scenario["seed"], 1])
    abundances = model(simulation.partial_correlations, table.shape[0], rng)
    reads = sequence(abundances, table.depth, rng)
    tables = {"taxa": replace(table, values=reads, depth=reads.sum(axis=1))}
    return replace(simulation, study=replace(simulation.study, tables=tables))


def _noisy_library(partial_correlations, n_samples, rng):
    """Skewed log abundances, with gamma noise from extraction and amplification on top."""
    latent = latent_normals(partial_correlations, n_samples, rng)
    logs = np.sinh(np.arcsinh(latent) + rng.uniform(-0.4, 0.4, latent.shape[1]))
    return np.exp(rng.normal(0, 2, latent.shape[1]) + 1.5 * logs) * rng.gamma(4, size=latent.shape)


def _lotka_volterra(partial_correlations, n_samples, rng, steps=500, step=0.04):
    """Hosts with a stochastic generalised Lotka-Volterra community each, run to stationarity.

    With symmetric interactions the stationary law is a Markov field on the interaction graph.
    """
    n_taxa = len(partial_correlations)
    interactions = partial_correlations - np.eye(n_taxa)
    growth, noise = -interactions.sum(axis=1), 0.4
    logs = np.zeros((n_samples, n_taxa))
    for _ in range(steps):
        logs += step * (growth + np.exp(logs) @ interactions)
        logs += noise * np.sqrt(step) * rng.standard_normal(logs.shape)
    return np.exp(logs + rng.normal(0, 1.5, n_taxa))


def _colonisation(partial_correlations, n_samples, rng, sweeps=40):
    """Let an Ising field decide which taxa are present; their abundances are independent."""
    n_taxa = len(partial_correlations)
    field, state = rng.normal(0, 0.4, n_taxa), rng.choice([-1.0, 1.0], (n_samples, n_taxa))
    for _ in range(sweeps):
        for taxon in range(n_taxa):
            drive = field[taxon] + state @ partial_correlations[taxon]
            state[:, taxon] = np.sign(2 * drive - rng.logistic(size=n_samples))
    return (state > 0) * rng.lognormal(rng.normal(0, 1, n_taxa), 1, state.shape)


COPULAS: dict[str, Generator] = {
    "zinb": partial(sy.simulate, margins="zinb"),
    "like amgut2": partial(_like, "amgut2/counts.tsv"),
    "like kim": partial(_like, "kim_adenomas/genera.counts.tsv"),
    "log-normal": sy.simulate,
    "rare": partial(sy.simulate, margins="rare", depth=(500, 50_000)),
    "structural zeros": partial(sy.simulate, margins="structural-zeros"),
    "dominant": partial(sy.simulate, margins="dominant"),
    "Dirichlet": partial(sy.simulate, margins="dirichlet-multinomial", depth=(200, 50_000)),
    "hidden groups": _hidden_groups,
    "repeated": partial(sy.simulate, repeats=5),
}
HELD_OUT: dict[str, Generator] = {
    "zip": partial(sy.simulate, margins="zip"),
    "noisy library": partial(_with_abundances, _noisy_library),
    "Lotka-Volterra": partial(_with_abundances, _lotka_volterra),
    "colonisation": partial(_with_abundances, _colonisation),
}
