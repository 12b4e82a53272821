"""Simulate a study whose true network is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.errors import InputError
from syntrophy.core.study import Design, Study
from syntrophy.core.table import Table
from syntrophy.simulation.graphs import latent_normals, partial_correlations, random_graph
from syntrophy.simulation.margins import (
    MARGINS,
    margins_like,
    negative_binomial,
    power_law,
    sequence,
)
from syntrophy.simulation.names import simulated_taxa
from syntrophy.simulation.scenario import Scenario

_USUAL_DEPTH = (2_000, 40_000)


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """A simulated study and its truth.

    Attributes
    ----------
    by_group
        The planted partial correlations of each group, with the features of all tables in order.
    """

    study: Study
    scenario: Scenario
    by_group: Mapping[str, Matrix]

    @property
    def partial_correlations(self) -> Matrix:
        """The planted partial correlations of the first, or only, group."""
        return next(iter(self.by_group.values()))

    @property
    def edges(self) -> pd.DataFrame:
        """The planted edges, in the columns of a network's edge table."""
        tables = self.study.tables
        ids = np.concatenate([table.features.index.to_numpy() for table in tables.values()])
        names = np.repeat(list(tables), [table.shape[1] for table in tables.values()])
        source, target = np.nonzero(np.triu(self.partial_correlations))
        ends = {"source": ids[source], "target": ids[target]}
        pairs = pd.DataFrame(ends | {"source_table": names[source], "target_table": names[target]})
        if len(self.by_group) == 1:
            return pairs.assign(estimate=self.partial_correlations[source, target])
        groups = [
            pairs.assign(estimate=partial[source, target], group=name)
            for name, partial in self.by_group.items()
        ]
        return pd.concat(groups, ignore_index=True)

    def __repr__(self) -> str:
        return f"Simulation({self.study!r}, {self.scenario.graph} graph)"


def simulate(*, like: Study | None = None, seed: int = 0, **settings: Any) -> Simulation:
    """Simulate a study with a planted network.

    Parameters
    ----------
    like
        Imitate the first table of abundances in this study: its taxa's distributions, its depths
        and, unless they are given, its numbers of samples and of taxa.
    settings
        Those of ``syntrophy.simulation.Scenario``.
    """
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    model = None if like is None else abundance_table(like)
    if model is not None:
        size = {"samples": model.shape[0], "features": int(np.count_nonzero(model.occurrences))}
        settings = size | settings
    scenario, rng = Scenario(**settings), np.random.default_rng(seed)
    sizes, n_taxa = scenario.group_sizes, scenario.features
    group = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    last = group == group[-1]
    samples = pd.Index([f"S{number + 1}" for number in range(len(group))])
    metadata, design = pd.DataFrame(index=samples), Design()
    if len(sizes) > 1:
        metadata["group"] = np.array(list(sizes))[group]

    linked = random_graph(scenario.graph, scenario.n_nodes, rng, scenario.edges)
    if scenario.edges and linked.sum() < 2 * scenario.edges:
        raise InputError(f"This graph has room for {linked.sum() // 2:,} edges. Ask for fewer.")
    partial = partial_correlations(linked, rng, scenario.condition_number)
    latent = latent_normals(partial, len(group), rng)
    if scenario.repeats > 1 or scenario.paired:
        subject, visit = _subjects(scenario, group)
        share, own = scenario.between_subjects, latent_normals(partial, subject.max() + 1, rng)
        latent = np.sqrt(share) * own[subject] + np.sqrt(1 - share) * latent
        metadata["subject"], metadata["visit"] = [f"P{number + 1}" for number in subject], visit + 1
        design = Design(subject="subject")
    # Negating a variable reverses all its associations and leaves its distribution as it was.
    sign = np.ones(scenario.n_nodes)
    unlinked_last = np.lexsort((rng.uniform(size=n_taxa), ~partial[:n_taxa].any(axis=1)))
    sign[unlinked_last[: scenario.rewired]] = -1
    latent[last] *= sign
    if scenario.shift:
        latent[last] += scenario.shift * rng.choice([-1, 0, 1], len(sign), p=[0.15, 0.7, 0.15])
    if scenario.covariate_effect:
        age, slopes = (
            rng.normal(size=len(group)),
            rng.normal(0, scenario.covariate_effect, len(sign)),
        )
        latent = (latent + np.outer(age, slopes)) / np.sqrt(1 + slopes**2)
        metadata["age"] = np.round(45 + 10 * age, 1)

    reads = _reads(latent[:, :n_taxa], scenario, model, rng)
    tables = {"taxa": Table.of(reads, samples, simulated_taxa(n_taxa, rng), "counts")}
    start = n_taxa
    for name, n_features in scenario.omics.items():
        intensities = MARGINS["log-normal"](latent[:, start : start + n_features], rng)
        features = pd.DataFrame(index=[f"{name}_{number + 1}" for number in range(n_features)])
        tables[name] = Table.of(intensities, samples, features, "continuous")
        start += n_features
    truth = dict.fromkeys(sizes, partial) | {list(sizes)[-1]: partial * np.outer(sign, sign)}
    study = Study(tables, metadata, design, notes=("This study is simulated.",))
    return Simulation(study, scenario, truth)


def abundance_table(study: Study) -> Table:
    """Return the table that a simulation imitates."""
    for table in study.tables.values():
        if table.holds_abundances:
            return table
    raise InputError("Only a table of counts or proportions can be imitated; this study has none.")


def _subjects(scenario: Scenario, group: Indices) -> tuple[Indices, Indices]:
    """Return each sample's subject and visit, counted from 0."""
    place = np.arange(len(group)) - np.searchsorted(group, group)
    subject, visit = np.divmod(place, scenario.repeats)
    return (subject if scenario.paired else np.cumsum(visit == 0) - 1), visit


def _reads(
    latent: Matrix, scenario: Scenario, model: Table | None, rng: np.random.Generator
) -> Matrix:
    if model is None and scenario.margins == "negative-binomial":
        prevalence = np.full(scenario.features, scenario.prevalence)
        if (exponent := scenario.prevalence_exponent) is not None:
            prevalence = power_law(scenario.prevalence, exponent, rng.uniform(size=len(prevalence)))
        return negative_binomial(latent, prevalence, scenario.mean_count, scenario.shape)
    margins = MARGINS[scenario.margins] if model is None else margins_like(model, scenario.features)
    return sequence(margins(latent, rng), _depths(scenario, model, rng), rng)


def _depths(scenario: Scenario, model: Table | None, rng: np.random.Generator) -> Vector:
    depths = []
    for name, size in scenario.group_sizes.items():
        bounds = scenario.depth[name] if isinstance(scenario.depth, dict) else scenario.depth
        if bounds is None and model is not None and model.scale == "counts":
            depths.append(rng.choice(model.depth[model.depth > 0], size))
        else:
            low, high = bounds or _USUAL_DEPTH
            depths.append(low * (high / low) ** rng.uniform(size=size))
    return np.concatenate(depths)
