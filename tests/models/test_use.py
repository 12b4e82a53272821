"""Names, marks, refusals and the report."""

import numpy as np
import pandas as pd
import pytest
from support import study_of

import syntrophy as sy
from syntrophy.report.summary import findings

RNG = np.random.default_rng(0)
SHEET = {
    "diagnosis": np.tile(["CD", "UC", "healthy"], 20),
    "body site": np.repeat(["gut", "oral"], 30),
    "age": RNG.uniform(20, 70, 60),
    "same": "x",
}
COUNTS = RNG.negative_binomial(2, 0.1, (60, 12)) * (RNG.uniform(size=(60, 12)) > 0.3)
COUNTS[30:, 0], COUNTS[:, 1] = 0, COUNTS[:, 1] + 1
STUDY = study_of(COUNTS, metadata=SHEET)


def test_terms_are_readable_and_the_reference_can_be_chosen():
    formula = "diagnosis + `body site` * age"
    usual = sy.fit(STUDY, "nb", formula=formula)
    chosen = sy.fit(STUDY, "nb", formula=formula, settings={"reference": "Healthy"})
    by_column = sy.fit(STUDY, "nb", formula=formula, settings={"reference.diagnosis": "healthy"})
    assert chosen.effects["term"].unique().tolist() == [
        "diagnosis [CD vs healthy]",
        "diagnosis [UC vs healthy]",
        "body site [oral vs gut]",
        "age",
        "body site [oral vs gut]:age",
    ]
    pd.testing.assert_frame_equal(chosen.effects, by_column.effects)
    one, other = (
        result.effects.query("term == @term")[["estimate", "p_value"]].to_numpy()[1:]
        for result, term in (
            (usual, "diagnosis [healthy vs CD]"),
            (chosen, "diagnosis [CD vs healthy]"),
        )
    )
    np.testing.assert_allclose(one * [-1, 1], other, atol=5e-3)
    assert set(usual.tests["df"]) == {2}
    np.testing.assert_allclose(usual.tests["p_value"], chosen.tests["p_value"], atol=5e-3)


@pytest.mark.parametrize("name", ["hurdle-nb", "two-part", "gee"])
def test_fits_without_a_finite_estimate_are_marked_and_keep_their_rows(name):
    scored, wald = (
        sy.fit(STUDY, name, formula="`body site`", settings={"test": test}).effects.set_index(
            ["feature", "part"]
        )
        for test in ("score", "sandwich")
    )
    assert len(scored) == 24
    separated = scored.loc["T0", "zero"]
    assert separated[["status", "converged", "estimate"]].tolist() == ["separated", False, np.inf]
    assert separated["p_value"] < 1e-5  # from the fit without the term, which is sound
    assert np.isnan(wald["p_value"]["T0", "zero"])
    for row in (("T0", "count"), ("T1", "zero")):  # never present in one group; never absent
        assert not scored["converged"][row]
        assert scored.loc[row, ["estimate", "std_error", "p_value", "q_value"]].isna().all()


def test_adjusting_is_a_term_without_rows():
    adjusted = sy.fit(STUDY, "zinb", formula="diagnosis", adjust="age").effects
    listed = sy.fit(STUDY, "zinb", formula="diagnosis + age").effects.query("term != 'age'")
    np.testing.assert_allclose(adjusted["p_value"], listed["p_value"], atol=1e-6)


def test_proportions_give_the_two_part_estimates_of_their_counts():
    shares = study_of(COUNTS / COUNTS.sum(axis=1, keepdims=True), "proportions", SHEET)
    settings = {"offset": "depth", "depth_term": False}
    one, other = (sy.fit(s, "two-part", formula="age", settings=settings) for s in (STUDY, shares))
    pd.testing.assert_frame_equal(one.effects, other.effects)
    with pytest.raises(sy.InputError, match=r"holds proportions\. Use --method two-part"):
        sy.fit(shares, "zinb", formula="age")


@pytest.mark.parametrize("name", ["nb", "two-part", "logistic"])
def test_continuous_values_are_sent_to_the_linear_model(name):
    with pytest.raises(sy.InputError, match="--method linear"):
        sy.fit(study_of(np.sin(COUNTS), "continuous", SHEET), name, formula="age")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nb", {}, "--formula"),
        ("nb", {"formula": "same"}, "one value"),
        ("nb", {"formula": "age + same"}, "one value"),
        ("nb", {"formula": "age - 1"}, "intercept"),
        ("nb", {"formula": "age", "adjust": "age"}, "cannot be estimated"),
        ("nb", {"formula": "C(age)"}, "too many"),
        ("nb", {"formula": "diagnosis", "settings": {"reference": "helthy"}}, "mean 'healthy'"),
        ("gee", {"formula": "age", "settings": {"test": "lr"}}, "no likelihood"),
        ("wilcoxon", {"formula": "diagnosis"}, "--method kruskal"),
        ("t-test", {"formula": "age"}, "--method linear"),
    ],
)
def test_refusals_name_the_mend(name, options, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(STUDY, name, **options)


def test_the_findings_and_figures_name_what_was_found():
    result = sy.fit(STUDY, "hurdle-nb", formula="`body site`")
    assert "1 of 12 features at a false discovery rate of 5%. Lower: T0." in findings(result)[0]
    assert result.plot().axes[0].get_yticklabels()[0].get_text() == "T0"
    (layer,) = result.plot("volcano", term="body site").axes[1].child_axes
    assert [text.get_text() for text in layer.texts] == ["T0"]
    shares = result.plot("zeros").axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(shares[:, 1], 100 * (COUNTS == 0).mean(axis=0))
