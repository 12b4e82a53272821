import pytest
from examples import example

import syntrophy as sy
from syntrophy.report.results import presenter


@pytest.mark.parametrize("name", ["sparse-dm", "sparse-lnm"])
def test_a_penalised_model_reports_what_it_selected_and_claims_no_test(name):
    study, options, _ = example(name)

    findings = " ".join(presenter(sy.fit(study, name, **options)).findings())

    assert "selected" in findings
    assert "false discovery" not in findings
