"""mLDM and the mixture of graphical lassos."""

import numpy as np
import pytest
from gaussian_support import chain, draw, f1, found, independent_counts, tables
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from support import edge_set

import syntrophy as sy
from syntrophy._solvers.graphical.glasso_mixture import fit_mixture
from syntrophy._solvers.graphical.latent_counts import LatentCounts


def test_mldm_stops_where_the_published_objective_is_flat():
    rng = np.random.default_rng(0)
    m = rng.normal(size=(25, 2))
    counts = 1.0 * rng.poisson(np.exp(2 + draw(chain(0, 3), 25, 4, rng) + m[:, :1] * [1, 0, 0, -1]))
    model = LatentCounts(counts, m, np.full((25, 1), 0.2), None, np.ones((2, 4)))

    assert model.solve(0.2, 0.1, 1e-10)

    def log_rising(start, count):
        # SciPy's density subtracts log-gammas, which leaves too few digits for large parameters.
        return sum(np.log(a + np.arange(k)).sum() for a, k in zip(start, count, strict=True))

    def objective(z, effects, precision):
        alpha = np.exp(z + m @ effects)
        fit = log_rising(alpha.ravel(), counts.ravel())
        fit = (fit - log_rising(alpha.sum(axis=1), counts.sum(axis=1))) / 25
        latent = np.vdot(np.cov(z.T, ddof=0), precision) - np.linalg.slogdet(precision)[1]
        return latent / 2 - fit + 0.1 * np.abs(precision).sum() + 0.1 * np.abs(effects).sum()

    best = [model.logs - m @ model.effects, model.effects, model.fit.to_matrix()]
    assert model.effects.any()
    for part in [0, 1, 2] * 20:
        step = 1e-3 * rng.normal(size=best[part].shape)
        moved = [
            *best[:part],
            best[part] + (step + step.T if part == 2 else step),
            *best[part + 1 :],
        ]
        assert objective(*moved) > objective(*best) - 1e-8
    for level in (-5, -1, 1, 5):
        assert objective(best[0] + level, *best[1:]) > objective(*best) - 1e-8


def test_mldm_tells_ties_among_taxa_from_effects_of_the_environment():
    rng, truth = np.random.default_rng(1), chain(0, 8)
    m, logs = rng.normal(size=(300, 3)), draw(truth, 300, 24, rng)
    logs[:, 20:22] += m[:, :1]
    counts = rng.multinomial(3000, np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True))

    edges = sy.fit(tables(t=(counts, "counts"), m=m), "mldm").edges

    assert f1(edges[edges["target_table"] == "t"], truth) > 0.85
    assert (20, 21) not in found(edges)
    assert found(edges[edges["target_table"] == "m"]) == {(0, 20), (0, 21)}
    with pytest.raises(sy.InputError, match="read counts"):
        sy.fit(tables(m=m), "mldm")


def test_without_a_penalty_the_mixture_is_scikit_learns():
    rng = np.random.default_rng(2)
    x = np.vstack([draw(chain(0, 3), 60, 3, rng), rng.normal(2, 1, (40, 3))])
    oracle = GaussianMixture(2, tol=1e-12, reg_covar=0, max_iter=2000, random_state=0).fit(x)
    start = 0.1 + 0.8 * np.eye(2)[oracle.predict(x)]

    ours = fit_mixture(x, start, 1e-9, min_size=3, min_variance=0, tol=1e-11)

    assert ours.log_likelihood == pytest.approx(100 * oracle.score(x), abs=1e-4)
    np.testing.assert_allclose(ours.membership, oracle.predict_proba(x), atol=1e-3)


def test_mixglasso_finds_the_classes_and_their_networks():
    rng, first, second = np.random.default_rng(3), chain(0, 5), chain(5, 10)
    shift = 2.5 * (np.arange(14) >= 10)
    values = np.vstack([draw(first, 240, 14, rng), draw(second, 160, 14, rng) + shift])

    network = sy.fit(tables(y=values), "mixglasso")

    classes = network.details["membership"].set_index("sample").idxmax(axis=1)
    assert adjusted_rand_score(classes, np.arange(400) >= 240) > 0.9
    assert f1(network.edges.query("cluster_1 != 0"), first) > 0.8
    assert f1(network.edges.query("cluster_2 != 0"), second) > 0.8


@pytest.mark.parametrize("name", ["mldm", "mixglasso"])
def test_depth_makes_no_edges_or_classes(name):
    counts = independent_counts(150, 40, np.random.default_rng(4))

    network = sy.fit(tables(t=(counts, "counts")), name)

    assert network.edges.empty
    assert "cluster_2" not in network.edges


def test_few_of_the_edges_of_mixglasso_are_false():
    simulation = sy.simulate(samples=300, features=80, graph="hub", seed=21)

    ours = edge_set(sy.fit(simulation.study, "mixglasso").edges)

    assert len(ours & edge_set(simulation.edges)) > max(
        0.6 * len(simulation.edges), 0.88 * len(ours)
    )


@pytest.mark.parametrize("margins", ["rare", "dominant"])
def test_the_samples_that_lack_some_taxa_form_no_cluster(margins):
    study = sy.simulate(samples=300, features=40, margins=margins, seed=21).study

    assert "cluster_2" not in sy.fit(study, "mixglasso").details["membership"]
