import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

import syntrophy as sy
from syntrophy.simulation.margins import MARGINS
from syntrophy.simulation.recovery import recovery

DEEP = (10**8, 10**8)


def logs(simulation, table="taxa"):
    return np.log(simulation.study.tables[table].values + (table == "taxa"))


@pytest.mark.parametrize(
    ("graph", "holds"),
    [
        ("band", lambda g: nx.is_isomorphic(g, nx.path_graph(60))),
        ("hub", lambda g: sorted(d for _, d in g.degree) == [1] * 54 + [9] * 6),
        ("scale-free", lambda g: nx.is_tree(g) and max(d for _, d in g.degree) > 6),
        ("cluster", lambda g: g.size() == 60 and max(map(len, nx.connected_components(g))) <= 10),
        ("random", lambda g: g.size() == 60 and max(map(len, nx.connected_components(g))) > 10),
        ("null", lambda g: g.size() == 0),
    ],
)
def test_graphs_have_their_shape(graph, holds):
    assert holds(nx.from_numpy_array(sy.simulate(features=60, graph=graph).partial_correlations))


def test_data_have_the_planted_correlations_in_each_group():
    simulation = sy.simulate(
        samples={"a": 20_000, "b": 20_000}, features=2, omics={"m": 8}, rewired=2
    )
    for group, partial in simulation.by_group.items():
        rows = (simulation.study.metadata["group"] == group).to_numpy()
        covariance = np.linalg.inv(np.eye(10) - partial)[2:, 2:]
        expected = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        assert_allclose(np.corrcoef(logs(simulation, "m")[rows].T), expected, atol=0.03)


def test_rewiring_reverses_edges_in_the_last_group_alone():
    simulation = sy.simulate(samples={"a": 9, "b": 9, "c": 9}, features=30, graph="hub", rewired=1)
    a, b, c = simulation.by_group.values()
    assert (a == b).all()
    assert 0 < (a != c).sum() == (a * c < 0).sum() <= 18


@pytest.mark.parametrize("name", [name for name in MARGINS if name != "structural-zeros"])
def test_abundance_never_falls_as_the_latent_value_rises(name):
    latent = np.tile(np.linspace(-3, 3, 200)[:, None], 8)
    abundances = MARGINS[name](latent, np.random.default_rng(0))
    assert (np.diff(abundances, axis=0) >= 0).all()
    assert (abundances[-1] > abundances[0]).all()


def test_dirichlet_shares_follow_their_beta_distribution():
    settings = {"margins": "dirichlet-multinomial", "graph": "null", "depth": DEEP}
    table = sy.simulate(samples=2_000, features=3, **settings).study.tables["taxa"]
    first = 30 / (1 + 1 / 2 + 1 / 3)
    assert (
        stats.kstest(table.values[:, 0] / table.depth, stats.beta(first, 30 - first).cdf).pvalue
        > 0.01
    )


def test_subjects_share_the_stated_part_of_the_variance():
    simulation = sy.simulate(
        samples=4_000, repeats=2, between_subjects=0.7, features=2, omics={"m": 3}
    )
    values = logs(simulation, "m")
    assert simulation.study.design.subject == "subject"
    assert np.corrcoef(values[::2, 0], values[1::2, 0])[0, 1] == pytest.approx(0.7, abs=0.04)


def test_an_imitation_has_the_zeros_and_depths_of_its_model():
    model = sy.simulate(samples=400, features=40, margins="zinb", depth=(5_000, 6_000)).study
    table, copy = model.tables["taxa"], sy.simulate(like=model, seed=1).study.tables["taxa"]
    assert set(copy.depth) <= set(table.depth)
    assert np.abs(np.sort(copy.occurrences) - np.sort(table.occurrences)).mean() < 0.04 * 400


def test_settings_that_contradict_each_other_are_refused():
    with pytest.raises(sy.InputError, match="need groups"):
        sy.simulate(rewired=2)


@pytest.mark.parametrize("sign", [0, 1, -1])
def test_recovery_agrees_with_scikit_learn_where_scores_are_tied(sign):
    rng = np.random.default_rng(0)
    truth = rng.choice([-1.0, 0, 1], 500, p=[0.1, 0.8, 0.1])
    evidence = np.round(1.5 * truth + rng.normal(size=500))
    found = evidence * (np.abs(evidence) >= 2)

    scored = recovery(truth, found, evidence, sign)

    planted, selected, score = (sign * x if sign else np.abs(x) for x in (truth, found, evidence))
    assert scored["auc"] == pytest.approx(metrics.roc_auc_score(planted > 0, score))
    assert scored["aupr"] == pytest.approx(metrics.average_precision_score(planted > 0, score))
    assert scored["f1"] == pytest.approx(metrics.f1_score(planted > 0, selected > 0))


def test_evaluate_shows_what_samples_buy_and_which_method_invents_edges():
    study = sy.simulate(features=40).study
    options = {"methods": ["direct", "clr-pearson"], "samples": [40, 300], "replicates": 3}

    result = sy.evaluate(study, workers=1, **options)

    table = result.recovery.query("sign == 'all'").set_index(["method", "samples"])
    assert table.loc[("direct", 300), "recall"] > table.loc[("direct", 40), "recall"] + 0.4
    assert (
        table.loc[("direct", 40), "null_edges"] < 1 < table.loc[("clr-pearson", 40), "null_edges"]
    )
    again = sy.evaluate(study, workers=2, **options).recovery
    assert again.drop(columns="seconds").equals(result.recovery.drop(columns="seconds"))


def test_the_precision_matrix_has_the_edges_and_condition_number_asked_for():
    planted = sy.simulate(features=40, graph="random", edges=90, condition_number=100)
    assert len(planted.edges) == 90
    assert np.linalg.cond(np.eye(40) - planted.partial_correlations) == pytest.approx(100)


def test_unsequenced_counts_are_zero_inflated_negative_binomial():
    settings = {"margins": "negative-binomial", "prevalence": 0.4, "samples": 20_000}
    counts = sy.simulate(features=3, **settings).study.tables["taxa"].values
    cuts = np.array([0, 10, 300, 1_000, 5_000])
    expected = 0.6 + 0.4 * stats.nbinom.cdf(cuts, 0.5, 0.5 / 1000.5)
    assert_allclose((counts[..., None] <= cuts).mean(axis=0), [expected] * 3, atol=0.012)


def test_prevalences_follow_the_power_law():
    settings = {"margins": "negative-binomial", "prevalence": 0.05, "prevalence_exponent": -2}
    table = sy.simulate(samples=1_000, features=400, shape=5, **settings).study.tables["taxa"]
    assert stats.kstest(table.occurrences / 1_000, stats.truncpareto(1, 20, 0, 0.05).cdf)[0] < 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prevalence": 0.5}, "needs margins"),
        ({"edges": 5}, "needs graph"),
        ({"edges": 50, "graph": "random", "features": 5}, "room for 10 edges"),
        ({"margins": "negative-binomial", "depth": (5, 9)}, "not sequenced"),
    ],
)
def test_settings_that_would_have_no_effect_are_refused(settings, message):
    with pytest.raises(sy.InputError, match=message):
        sy.simulate(**settings)
