import subprocess
import sys
from dataclasses import dataclass

import pandas as pd
import pytest

import syntrophy as sy
from syntrophy.core.result import Result, Run
from syntrophy.report import methods
from syntrophy.report.page import render
from syntrophy.report.results import presenter
from syntrophy.report.summary import findings


def cautions(result):
    return " ".join(presenter(result).cautions())


def test_findings_count_what_the_tables_hold(network):
    edges = network.edges
    linked = len({*edges["source"], *edges["target"]})
    assert findings(network)[0] == (
        f"The network links {linked} of 50 taxa by {len(edges)} edges: "
        f"{(edges['estimate'] > 0).sum()} positive and {(edges['estimate'] < 0).sum()} negative."
    )


def test_a_comparison_leads_with_what_differs(comparison):
    first, best = findings(comparison)[0], comparison.differential_edges.iloc[0]
    assert first.startswith(f"{len(comparison.differential_edges)} associations differ")
    assert f"{best['estimate_ill']:+.2f} in “group: ill”" in first


def test_groups_that_were_only_fitted_are_called_untested(two_groups):
    assert "not tested" in " ".join(findings(sy.fit(two_groups, by="group", workers=1)))


def test_empty_and_dense_networks_get_a_reason_and_a_next_step(empty, study):
    assert "no edge" in findings(empty)[0]
    assert "Next," in findings(empty)[-1]
    dense = sy.fit(study, "clr-pearson", settings={"select.at": 0.02}, workers=1)
    assert "too dense" in findings(dense)[-1]
    assert "Next," in findings(dense)[-1]


@pytest.mark.parametrize(
    ("method", "settings", "said"),
    [
        ("direct", {"fdr": 0.1}, "false discovery rate of 10%"),
        ("pearson", {}, "which limits the share of false edges"),
        ("pearson", {"select.correction": "holm"}, "chance of any false edge"),
        ("pearson", {"select.correction": "none"}, "Nothing in this result limits"),
        ("clr-pearson", {}, "by a threshold, which does not limit"),
        ("spiec-easi-mb", {}, "(StARS), which does not limit"),
        ("spiec-easi-mb", {"penalty": 0.2}, "by a penalty, which does not limit"),
    ],
)
def test_only_corrected_tests_are_said_to_limit_false_edges(study, method, settings, said):
    text = cautions(sy.fit(study, method, settings=settings, workers=1))
    assert said in text
    assert "no evidence of independence" in text
    assert "not an interaction" in text
    assert ("one at a time" in text) == ("pearson" in method)


def test_the_methods_paragraph_holds_settings_seed_version_and_citations(study):
    run = sy.fit(
        study, "spiec-easi-mb", settings={"penalty.threshold": 0.07}, seed=9, workers=1
    ).run
    text = methods.paragraph(run)
    for part in ("penalty.threshold = 0.07", "seed was 9", sy.__version__, "Kurtz", "Roeder"):
        assert part in text


def test_bootstrap_and_consensus_say_what_came_back(study):
    result = sy.bootstrap(study, replicates=20, workers=1)
    steady = (result.edges["selection_frequency"] >= 0.8).sum()
    assert f"{steady} of the {len(result.edges)} edges" in " ".join(findings(result))
    assert len(result.plot("intervals", top=5).axes[0].get_yticks()) == 5
    consensus = sy.sensitivity(study, ["direct", "clr-pearson"], workers=1)
    assert "consensus of 2 variants" in " ".join(findings(consensus))
    assert "Agreement is no test" in render(consensus)


def test_a_notebook_shows_studies_and_results_as_escaped_text(study, network_of):
    assert "200 samples" in study._repr_html_()
    html = network_of(2, [(0, 1)], ids=["<b>x</b>", "y"])._repr_html_()
    assert "&lt;b&gt;x" in html
    assert "<b>" not in html


def test_a_type_of_result_without_a_presenter_shows_its_tables():
    @dataclass(frozen=True, eq=False, repr=False, kw_only=True)
    class Scores(Result):
        scores: pd.DataFrame

    result = Scores(run=Run("fit", "new"), scores=pd.DataFrame({"sample": ["S-one"], "x": [1.5]}))
    assert "S-one" in render(result)
    assert "S-one" in result._repr_html_()


def test_the_report_imports_no_plotting_library():
    script = (
        "import sys, syntrophy as sy; from syntrophy.report.page import render;"
        "render(sy.fit(sy.simulate(features=20).study, workers=1));"
        "print(*{'matplotlib', 'bokeh', 'igraph'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_reports_stay_small(large):
    assert len(render(large).encode()) < 10e6
    medium = sy.fit(sy.simulate(samples=300, features=200).study, workers=1)
    assert len(render(medium).encode()) < 3e6


def test_a_command_in_a_sentence_is_set_as_code(empty):
    assert "<code>syntrophy inspect</code>" in sy.summary_html(empty)
