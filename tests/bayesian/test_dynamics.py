import numpy as np
import pytest
from dag_support import arcs_of, study_with
from examples.directed import timed
from scipy import optimize
from support import study_of

import syntrophy as sy
from syntrophy._solvers.regression.signed_steps import stepwise
from syntrophy.core.errors import InputError
from syntrophy.prepare.adjust import unit_columns

SETTINGS = {"continuous": "raw", "products": "mirna:mrna", "lowering": "mirna:mrna", "alpha": 1e-3}


def cell(n=400):
    """A protein p drives the transcript x, less so when methylated; a microRNA m degrades it."""
    rng = np.random.default_rng(0)
    p, m, z = rng.uniform(1, 3, (3, n))
    methylation, x = rng.uniform(size=n), np.full(n, 3.0)
    for t in range(n - 1):
        made = 0.8 * p[t] / (1 + (2 * methylation[t]) ** 2)
        x[t + 1] = x[t] + made - 0.1 * x[t] * m[t] - 0.3 * x[t] + 1 + rng.normal(0, 0.05)
    tables = {"mrna": {"x": x, "z": z}, "protein": {"p": p}, "mirna": {"m": m}}
    return timed(study_with(**tables, methylation={"x": methylation}), 0, np.arange(n))


def test_the_rates_of_a_planted_equation_are_recovered():
    network = sy.fit(cell(), "dynamic", settings=SETTINGS | {"damping": "methylation"})

    slopes = network.edges.set_index("source")["coefficient"]
    assert arcs_of(network) == {"px", "mx"}
    assert [*slopes[["p", "m"]], network.nodes["decay"][0]] == pytest.approx(
        [0.8, -0.1, 0.3], abs=0.015
    )


def test_signs_and_candidates_are_kept_to():
    def arcs(**settings):
        return arcs_of(sy.fit(cell(), "dynamic", settings=SETTINGS | settings))

    assert "mx" not in arcs(raising="mirna:mrna", lowering=())
    assert arcs(allowed=[("m", "mrna:x")]) == {"mx"}


def test_with_no_bar_the_steps_reach_scipys_bounded_least_squares():
    rng = np.random.default_rng(0)
    y, *rows = unit_columns(rng.normal(size=(60, 7))).T
    terms, sign = np.array(rows), np.array([-1.0, 1, 1, -1, -1, 0])
    bounds = np.where(sign > 0, 0, -np.inf), np.where(sign < 0, 0, np.inf)

    chosen, slopes, _ = stepwise(terms, y, sign, np.ones(6, bool), 0, np.full(7, 1e-12))

    expected = optimize.lsq_linear(terms.T, y, bounds, method="bvls").x
    np.testing.assert_allclose(np.bincount(chosen, slopes, 6), expected, atol=1e-9)
    assert len(chosen) < 6


def test_taxa_that_drift_apart_get_hardly_an_arc_and_one_that_follows_another_does():
    false = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        logs = rng.normal(size=(20, 15, 40))
        for t in range(1, 20):
            logs[t] += 0.6 * logs[t - 1]
            logs[t, :, 1] += 0.6 * logs[t - 1, :, 0]
        logs += rng.normal(size=(15, 40)) + np.r_[1, 1, rng.normal(-1, 1.5, 38)]
        shares = np.exp(logs.reshape(300, 40))
        depth = np.exp(rng.uniform(6, 10, (300, 1)))
        study = study_of(rng.poisson(depth * shares / shares.sum(axis=1, keepdims=True)))

        arcs = arcs_of(sy.fit(timed(study, np.arange(300) % 15, np.arange(300) // 15), "dynamic"))

        assert "T0T1" in arcs
        false += len(arcs) - 1
    assert false <= 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"products": "mirna:mrna"}, "some values are negative"),
        ({"raising": "mirna:mrnas"}, "Did you mean 'mirna:mrna'"),
        ({"damping": "protein", "continuous": "raw"}, "from 0 to 1"),
    ],
)
def test_terms_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        sy.fit(cell(), "dynamic", settings=settings)


def test_a_time_course_is_needed():
    with pytest.raises(InputError, match="--time"):
        sy.fit(sy.simulate(samples=30, features=8).study, "dynamic")
