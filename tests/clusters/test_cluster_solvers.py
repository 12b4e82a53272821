"""The solvers against peers, convex programmes, enumeration and theorems."""

import json
from itertools import product
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from examples.factors import study_of
from scipy import special, stats
from sklearn import cluster, decomposition, metrics

import syntrophy as sy
from syntrophy._solvers.clustering import linked_mixtures as mixtures
from syntrophy._solvers.clustering.biclusters import Biclustering, Ties
from syntrophy._solvers.clustering.classification import climb, likelihood
from syntrophy._solvers.clustering.kmeans import centres, kmeans
from syntrophy._solvers.clustering.maps import cartogram, train
from syntrophy._solvers.low_rank.axes import leading_axes
from syntrophy._solvers.low_rank.sparse_latent import by_groups, flattened, soft, sparse_latent
from syntrophy.clusters.evidence import adjusted_rand
from syntrophy.clusters.fuzzy import fuzzy_scores

SNFTOOL = json.loads((Path(__file__).parents[1] / "data/clusters/snftool.json").read_text())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def minimiser(target, penalty):
    x = cp.Variable(target.shape)
    cp.Problem(cp.Minimize(cp.sum_squares(x - target) / 2 + penalty(x))).solve("CLARABEL")
    return x.value


@pytest.mark.parametrize(("name", "weights"), [("three", {}), ("two", {"c": 0})])
def test_the_fused_network_is_that_of_snftool(name, weights):
    study = study_of({key: np.array(rows) for key, rows in SNFTOOL["tables"].items()})
    settings = {"neighbours": 6, "clusters": 3, "table_weights": weights, "subsamples": 0}

    result = sy.fit(study, "snf", settings=settings)

    theirs = np.zeros((24, 24))
    theirs[np.tril_indices(24, -1)] = SNFTOOL[name]
    graph = result.network().graph()
    assert graph.n_edges >= 24 * 6 / 2
    assert graph.estimate == pytest.approx(theirs[graph.target, graph.source] / theirs.max(), 1e-6)
    if not weights:
        assert metrics.adjusted_rand_score(result.clusters["cluster"], SNFTOOL["spectral"]) == 1


def test_kmeans_and_the_rand_index_are_those_of_scikit_learn(rng):
    points = rng.normal(size=(120, 3)) + 3 * rng.normal(size=(4, 3))[np.arange(120) % 4]
    labels, other = kmeans(points, 4, rng, 100), kmeans(points, 6, rng)

    inertia = ((points - centres(points, labels)[labels]) ** 2).sum()

    assert inertia == pytest.approx(
        cluster.KMeans(4, n_init=30, random_state=0).fit(points).inertia_
    )
    assert adjusted_rand(labels, other) == pytest.approx(metrics.adjusted_rand_score(labels, other))


def test_without_a_penalty_icluster_is_factor_analysis(rng):
    values = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 12)) + rng.normal(size=(200, 12))
    values -= values.mean(axis=0)

    ours = sparse_latent(values, leading_axes(values, 2).left, lambda c: c, 1e-9, 5000)

    theirs = decomposition.FactorAnalysis(2, tol=1e-10, svd_method="lapack").fit(values)
    covariance = ours.loadings.T @ ours.loadings + np.diag(ours.noise)
    assert covariance == pytest.approx(theirs.get_covariance(), abs=1e-4)


@pytest.mark.parametrize("cut", [0.05, 0.7, 30])
def test_the_fused_step_solves_its_programme(rng, cut):
    rows = rng.normal(size=(2, 25)) + np.repeat([0, 3, 0, -2, 0], 5)

    def penalty(x):
        return cut * cp.sum(cp.abs(cp.diff(x, axis=1))) + 0.3 * cp.sum(cp.abs(x))

    assert soft(flattened(rows, cut), 0.3) == pytest.approx(minimiser(rows, penalty), abs=2e-4)


def test_the_step_for_overlapping_groups_solves_its_programme(rng):
    row, cuts = rng.normal(size=6) * [3, 3, 3, 3, 0.1, 0.1], np.array([1.0, 1.5, 2.0])
    members, starts = np.array([0, 1, 2, 2, 3, 3, 4, 5]), np.array([0, 3, 5, 8])
    parts, adding = cp.Variable(8), np.eye(6)[:, members]
    lengths = sum(
        c * cp.norm(parts[a:b]) for c, a, b in zip(cuts, starts, starts[1:], strict=False)
    )
    cp.Problem(cp.Minimize(cp.sum_squares(adding @ parts - row) / 2 + lengths)).solve("CLARABEL")

    ours = by_groups(row[None], members, starts, cuts)[0]

    assert ours == pytest.approx(adding @ parts.value, abs=2e-4)
    assert not ours[4:].any()


def test_biclustering_solves_its_programme_and_fuses_the_blocks(rng):
    rows, columns = np.arange(10) % 2, np.arange(8) % 2
    values = 2.0 * (rows[:, None] == columns) + 0.2 * rng.normal(size=(10, 8))
    a, b = Ties.of(values, 3, np.arange(10)), Ties.of(values.T, 5, np.arange(8))
    problem = Biclustering(a, b)

    def penalty(x):
        down = a.weights @ cp.norm(a.differences() @ x, axis=1) * 8**0.5
        return 0.25 * (down + b.weights @ cp.norm(b.differences() @ x.T, axis=1) * 10**0.5)

    assert problem.solver.solve(values, 0.25)
    assert problem.solver.coef == pytest.approx(minimiser(values, penalty), abs=2e-4)
    assert [own.tolist() for own in problem.groups()] == [rows.tolist(), columns.tolist()]


def test_moving_samples_reaches_the_best_of_all_partitions(rng):
    points, prior = rng.normal(size=(9, 2)) + 3.0 * (np.arange(9) % 2)[:, None], np.eye(2)
    every = [np.array((0, *rest)) for rest in product((0, 1), repeat=8) if 2 <= sum(rest) <= 7]

    ends = [climb(points, every[k], prior, 2.0) for k in rng.choice(len(every), 8)]

    reached = [likelihood(points, labels, prior, 2.0) for labels in ends]
    assert max(reached) == pytest.approx(max(likelihood(points, own, prior, 2.0) for own in every))
    for labels, value in zip(ends, reached, strict=True):
        moved = [own for own in labels ^ np.eye(9, dtype=int) if 2 <= own.sum() <= 7]
        assert max(likelihood(points, own, prior, 2.0) for own in moved) < value + 1e-9


def test_a_map_unfolds_over_a_square(rng):
    points = rng.random((1500, 2))

    nodes, nearest = train(points, points[:36].reshape(6, 6, 2))

    distances = np.linalg.norm(points[:, None] - nodes.reshape(36, 2), axis=2)
    assert (nearest == distances.argmin(axis=1)).all()
    first, second = (np.array(np.divmod(own, 6)) for own in distances.argsort(axis=1).T[:2])
    assert (np.abs(first - second).max(axis=0) == 1).mean() > 0.97


def test_a_cartogram_of_stripes_moves_each_place_to_its_quantile():
    middles = (np.arange(12) + 0.5) / 12

    places = cartogram(np.tile(1 + 0.8 * np.cos(2 * np.pi * middles)[:, None], (1, 1, 12)))

    across, up = places[0].reshape(12, 12, 2).T
    quantiles = middles + 0.8 * np.sin(2 * np.pi * middles) / (2 * np.pi)
    assert across == pytest.approx(np.tile(quantiles, (12, 1)), abs=0.015)
    assert pytest.approx(np.tile(middles, (12, 1)), abs=1e-5) == up.T


def test_the_fuzzy_score_is_the_centroid_of_the_joined_sets(rng):
    a, b, grid = *rng.uniform(-1.3, 1.3, (2, 40, 1)), np.linspace(-2, 2, 4001)
    rules = [({"a": 2, "b": 0}, 2), ({"a": 0}, 0), ({"b": 1}, 1), ({"b": 2}, 2)]

    def degree(x, level):
        return np.interp(x, [-1, 0, 1], np.eye(3)[level])

    joined = np.zeros((40, len(grid)))
    for needs, follows in rules:
        fired = np.min([degree({"a": a, "b": b}[n], level) for n, level in needs.items()], axis=0)
        joined = np.maximum(joined, np.minimum(fired, 1 - np.abs(grid - follows + 1)))
    centroid = joined @ grid / np.maximum(joined.sum(axis=1), 1e-99)
    assert fuzzy_scores({"a": a, "b": b}, rules)[:, 0] == pytest.approx(centroid, abs=1e-3)


def _evidence(values):
    """Return the log marginal likelihood of one component's values."""
    if values.ndim == 3:
        shapes = mixtures.PSEUDOCOUNT + values.sum(axis=0)
        return special.gammaln(shapes).sum() - special.gammaln(shapes.sum(axis=1)).sum()
    values = values[:, 0]
    n, level = len(values), mixtures.LEVEL + len(values)
    shape, rate = mixtures.SHAPE + n / 2, mixtures.RATE
    rate += (values @ values - values.sum() ** 2 / level) / 2
    return special.gammaln(shape) - shape * np.log(rate) - np.log(level) / 2


@pytest.mark.parametrize("second", [np.c_[[0.9, 0.1, -0.8]], np.eye(3)[[[0, 1], [1, 2], [2, 0]]]])
def test_the_sampler_of_linked_mixtures_matches_enumeration(rng, second):
    tables = [np.c_[[-1.0, -0.6, 1.2]], second]
    quantiles = (np.arange(40) + 0.5) / 40
    share = stats.beta.ppf(quantiles, *[mixtures.CONCENTRATION / 2] * 2)
    p, q, phi = np.meshgrid(share, share, -np.log(quantiles) / mixtures.PHI_RATE, indexing="ij")
    cells = np.array(
        [[p * q * (1 + phi), p * (1 - q)], [(1 - p) * q, (1 - p) * (1 - q) * (1 + phi)]]
    )
    cells /= cells.sum(axis=(0, 1))
    exact = np.zeros(64)
    for state, labels in enumerate(np.array(list(product((0, 1), repeat=6))).reshape(-1, 2, 3)):
        logs = sum(
            _evidence(t[own == k]) for t, own in zip(tables, labels, strict=True) for k in (0, 1)
        )
        exact[state] = cells[labels[0], labels[1]].prod(axis=0).mean() * np.exp(logs)

    start = rng.integers(2, size=(500, 2, 3))
    draws = mixtures.sample_mixtures(tables, start, 2, 200, rng)

    seen = np.bincount(draws.labels.reshape(-1, 6) @ 2 ** np.arange(6)[::-1], minlength=64)
    assert np.abs(seen / seen.sum() - exact / exact.sum()).sum() / 2 < 0.025
