"""Comparing and bootstrapping networks that are directed, or that link two tables."""

from dataclasses import replace

import numpy as np
import pytest
from support import edge_set, study_of

import syntrophy as sy
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.networks import NetworkMethod

GROUPS = {"group": np.repeat(["a", "b"], 100)}
QUICK = {"by": "group", "permutations": 99, "workers": 1}


class Squares(NetworkMethod):
    """Draw an arrow to a feature that follows the square of another."""

    def estimate(self, data, context):
        p = data.n_features
        matrix = np.corrcoef(data.values.T**2, data.values.T)[:p, p:] * (1 - np.eye(p))
        ends = np.nonzero(np.abs(matrix) > 0.5)
        return NetworkEstimate(Graph(p, *ends, matrix[ends], directed=True), association=matrix)


def arrows(edges):
    return set(zip(edges["source"], edges["target"], strict=True))


@pytest.fixture(scope="module")
def directed():
    values = np.random.default_rng(0).uniform(-1, 1, (200, 8))
    values[:, 0] += 6 * (values[:, 5] ** 2 - 1 / 3)
    values[:, 2] += 6 * (values[:, 7] ** 2 - 1 / 3) * np.repeat([1, -1], 100)
    return study_of(values, "continuous", metadata=GROUPS)


def test_a_changed_arrow_is_found_in_its_own_direction(directed):
    comparison = sy.compare(directed, Squares(), **QUICK)
    assert arrows(comparison.differential_edges.query("q_value <= 0.01")) == {("T7", "T2")}
    assert arrows(comparison.group("b").edges) == {("T5", "T0"), ("T7", "T2")}
    nodes = sy.analyze(comparison.differential_network()).nodes.set_index("feature")
    assert nodes.loc["T7", "out_degree"] == nodes.loc["T2", "in_degree"] == 1


def test_an_arrow_is_bootstrapped(directed):
    ((_, edge),) = sy.bootstrap(directed, Squares(), replicates=20, workers=1).edges.iterrows()
    assert (edge.source, edge.target, edge.selection_frequency) == ("T5", "T0", 1)
    assert 0.5 < edge.estimate_low < edge.estimate < edge.estimate_high < 1


def test_a_changed_link_between_tables_with_the_same_ids_is_found():
    rng = np.random.default_rng(0)
    levels, other = rng.normal(size=(2, 200, 12))
    other[:, 1] += 2 * levels[:, 3] * np.repeat([1, -1], 100)
    other[:, 4] += 2 * levels[:, 4]
    study = study_of(rng.poisson(np.exp(4 + levels)), metadata=GROUPS)
    second = study_of(other, "continuous").tables["taxa"]
    study = replace(study, tables={**study.tables, "metabolites": second})
    ends = ["source", "source_table", "target", "target_table"]
    changed = sy.compare(study, **QUICK).differential_edges
    assert changed[ends].to_numpy().tolist() == [["T3", "taxa", "T1", "metabolites"]]
    stable = sy.bootstrap(study, replicates=20, workers=1).edges.query("selection_frequency == 1")
    assert edge_set(stable) == {frozenset(["T4"])}


@pytest.mark.parametrize("verb", [sy.bootstrap, lambda study: sy.compare(study, by="group")])
def test_a_job_too_large_for_memory_is_refused_before_any_fit(verb):
    counts = np.zeros((20, 200_000))
    counts[:3], counts[:, :50] = 1, 5
    study = study_of(counts, metadata={"group": np.tile(["a", "b"], 10)})
    with pytest.raises(sy.InputError, match="min_samples=4 keeps 50 features"):
        verb(study)


class Joint(Squares):
    """Give estimates that depend on how many groups are fitted together."""

    def fitted_groups(self, parts, context):
        fits = super().fitted_groups(parts, context)
        return [replace(fit, evidence=fit.association * len(parts) ** 4) for fit in fits]


def test_two_of_three_groups_are_fitted_like_their_permutations():
    values = np.random.default_rng(0).uniform(-1, 1, (300, 8))
    values[:, 2] += 6 * (values[:, 7] ** 2 - 1 / 3) * np.repeat([1, 1, -1], 100)
    study = study_of(values, "continuous", metadata={"group": np.repeat(["a", "b", "c"], 100)})
    options = QUICK | {"permutations": 19, "fdr": 1}
    edges = sy.compare(study, Joint(), **options).differential_edges
    assert edges.query("contrast == 'a vs b'")["p_value"].median() > 0.3
