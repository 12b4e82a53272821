"""Simulate a study whose true network is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from syntrophy._arrays import Matrix
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.simulation.graphs import (
    GraphShape,
    latent_normals,
    partial_correlations,
    random_graph,
)
from syntrophy.simulation.margins import MARGINS, sequence


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated study and the partial correlations planted in it, in the features' order."""

    study: Study
    partial_correlations: Matrix


def simulate(
    *,
    samples: int = 150,
    features: int = 100,
    graph: GraphShape = "band",
    margins: str = "log-normal",
    depth: tuple[int, int] = (2_000, 40_000),
    seed: int = 0,
) -> Simulation:
    """Simulate read counts from a Gaussian copula, with depths log-uniform over a range."""
    rng = np.random.default_rng(seed)
    partial = partial_correlations(random_graph(graph, features, rng), rng)
    abundances = MARGINS[margins](latent_normals(partial, samples, rng), rng)
    depths = depth[0] * (depth[1] / depth[0]) ** rng.uniform(size=samples)
    sample_ids = pd.Index([f"S{number + 1}" for number in range(samples)])
    taxa = pd.DataFrame(index=[f"T{number + 1}" for number in range(features)])
    table = Table.of(sequence(abundances, depths, rng), sample_ids, taxa, "counts")
    return Simulation(Study({"taxa": table}), partial)
