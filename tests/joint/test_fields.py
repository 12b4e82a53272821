"""The fields that are fitted node by node."""

import cvxpy as cp
import numpy as np
import pytest
from gaussian_support import chain, draw, f1, found, independent_counts, tables
from scipy import special

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.networks.fields.methods import IsingField, PoissonField
from syntrophy.prepare.pipeline import prepare

FIELDS = ["mixed-graphical", "ising-field", "poisson-field"]
TRUTH = chain(0, 8)


@pytest.mark.parametrize("family", ["local", "joint", "truncated", "sublinear", "ising"])
def test_a_node_reaches_the_optimum_that_cvxpy_finds(family):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(0.5 + 0.5 * draw([(0, 1), (1, 2)], 40, 4, rng)))
    method = PoissonField(
        continuous="raw", family=family.replace("ising", "local"), ceiling=4, knee=2
    )
    method = IsingField() if family == "ising" else method
    path = method.path(prepare(tables(y=counts), method, Context(0)), Context(0), None)
    path.solve(0.05, precise=True)

    support, x = np.arange(5 if family == "truncated" else 25), counts
    if family == "ising":
        x = 1.0 * (counts > np.median(counts, axis=0))
    elif family == "truncated":
        x, statistic = np.minimum(counts, 4), support
    elif family == "sublinear":
        statistic = np.r_[0, 1, 2, 2.75, np.full(21, 3.0)]
        x = statistic[counts]
    y, others = x[:, 1], x[:, [0, 2, 3]]
    slopes, intercept = cp.Variable(3), cp.Variable()
    linear = others @ slopes + intercept
    if family in ("truncated", "sublinear"):
        exponents = cp.outer(linear, statistic) - np.tile(special.gammaln(support + 1), (40, 1))
        partition = cp.log_sum_exp(exponents, axis=1)
    else:
        partition = cp.logistic(linear) if family == "ising" else cp.exp(linear)
    cost = 0.05 * y.std() * others.std(axis=0) @ cp.abs(slopes)
    objective = cp.Minimize((cp.sum(partition) - y @ linear) / 40 + cost)
    best = cp.Problem(objective, [slopes <= 0] if family == "joint" else []).solve("CLARABEL")

    ours = path.coefficients()[1, [0, 2, 3]]
    assert ours.any()
    assert family != "joint" or (ours <= 0).all()
    assert cp.Problem(objective, [slopes == ours]).solve("CLARABEL") == pytest.approx(
        best, abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in FIELDS),
        ("poisson-field", {"family": "sublinear", "rule": "both"}),
        ("mixed-graphical", {"penalty": "stars"}),
    ],
)
def test_a_planted_network_is_found(name, settings):
    study = tables(y=draw(TRUTH, 500, 14, np.random.default_rng(1)))

    edges = sy.fit(study, name, settings=settings).edges

    assert f1(edges, TRUTH) > 0.85
    assert edges.query("source == 'y1' and target == 'y2'")["estimate"].item() < -0.2


@pytest.mark.parametrize("name", FIELDS)
def test_depth_covariates_and_subjects_make_no_edges(name):
    rng = np.random.default_rng(1)
    age, subject = rng.normal(size=160), np.arange(160) // 8
    y = np.hstack(
        [rng.normal(size=(160, 8)) + age[:, None], rng.normal(0, 2, (20, 12))[subject]]
    ) + rng.normal(size=(160, 20))
    counts = independent_counts(160, 40, rng), "counts"

    network = sy.fit(tables({"age": age, "who": subject}, "who", t=counts, y=y), name, adjust="age")

    assert network.edges.empty


@pytest.mark.parametrize("name", FIELDS)
def test_edges_that_covariates_or_subjects_would_make_are_removed(name):
    rng = np.random.default_rng(1)
    causes, subject = rng.normal(size=(160, 4)), np.arange(160) // 16
    driven = rng.normal(size=(160, 8)) + 2 * causes.repeat(2, axis=1)
    lasting = rng.normal(size=(160, 12)) + rng.normal(0, 4, (10, 12))[subject]
    sheet = dict(zip("abcd", causes.T, strict=True))

    # An edge costs log 160 + 4 log p, or 13 to 15. Cut at their medians, the four driven pairs
    # correlate by 0.59 and gain 59 each. Subjects widen the chance gain of the other 66 pairs
    # tenfold, so that a fifth of them can pay.
    assert len(sy.fit(tables(y=driven), name).edges) > 3
    assert len(sy.fit(tables(y=lasting), name).edges) > 3
    assert sy.fit(tables(sheet, y=driven), name, adjust="a + b + c + d").edges.empty
    assert sy.fit(tables({"who": subject}, "who", y=lasting), name).edges.empty


def test_categorical_and_binary_nodes_join_continuous_ones():
    rng = np.random.default_rng(2)
    diet, y = rng.integers(3, size=400), rng.normal(size=(400, 5))
    y[:, 0] += 1.5 * (diet == 2)
    y[:20, 1] = np.nan
    gene = rng.uniform(size=(400, 3)) < special.expit(-1.5 * y[:, 2:3] * [0, 1, 0])
    study = tables({"diet": np.array(["a", "b", "c"])[diet]}, y=y, g=(gene, "binary"))

    edges = sy.fit(study, "mixed-graphical", settings={"traits": "diet"}).edges

    strong = edges[edges["estimate"].abs() > 0.2].set_index(["source", "target"])["estimate"]
    assert np.sign(strong).to_dict() == {("y0", "diet=c"): 1, ("y2", "g1"): -1}
    assert found(edges[edges["target_table"] != "traits"]) == {(1, 2)}


@pytest.mark.parametrize("name", ["ising-field", "poisson-field"])
def test_values_that_the_field_cannot_have_are_refused(name):
    with pytest.raises(sy.InputError, match="mixed-graphical"):
        sy.fit(
            tables(y=np.random.default_rng(0).normal(size=(30, 3))),
            name,
            settings={"continuous": "raw"},
        )
