import numpy as np
import pandas as pd
import pytest
from examples.alterations import altered_genes, changed_reactions

import syntrophy as sy
from syntrophy.models.genetics import cnamet


def test_cnamet_finds_the_planted_gene_by_its_formula_and_holds_its_level():
    study, options, _ = altered_genes(600)
    effects = sy.fit(study, "cnamet", **options).effects.set_index("feature")
    y, gains, methylated = (table.to_frame()["G0"] for table in study.tables.values())
    weights = [
        y.groupby(calls).mean().diff().iloc[1] / y.groupby(calls).std().sum()
        for calls in (gains, methylated)
    ]
    overlap = (gains + methylated == 2).sum() / (gains + methylated > 0).sum()
    assert effects["estimate"]["G0"] == pytest.approx((weights[0] - weights[1]) * overlap)
    assert effects["p_value"]["G0"] < 2e-4
    assert 0.02 < (effects["p_value"][1:] <= 0.05).mean() <= 0.08


def test_cnamet_refuses_tables_past_its_limit(monkeypatch):
    monkeypatch.setattr(cnamet, "MAX_CELLS", 1000)
    with pytest.raises(sy.InputError, match="takes 1,000 samples times genes"):
        sy.fit(altered_genes().study, "cnamet")


def route(changes=None, **settings):
    study, options, _ = changed_reactions(**(changes or {}))
    result = sy.fit(study, "flux-path", formula="treated", settings=options["settings"] | settings)
    return " ".join(result.details["path"]["reaction"])


def test_the_path_avoids_what_is_down_then_seeks_what_is_up_then_is_short():
    assert route() == "ab bc tc"
    assert route(reversible=()) == "ab bt"
    assert route(external="waste") == "ax xy yt"
    assert route(external="waste", currency="Y") == "ab bc tc"
    assert route({"up": ("ab", "bc"), "down": ("tc", "bt")}) == "short"
    assert route({"up": (), "down": ()}) == "short"


@pytest.mark.parametrize("cofactor", ["atp_c", "M_nadh_m", "H2O[c]", "C00002"])
def test_no_path_runs_through_a_cofactor(cofactor):
    path = changed_reactions()[1]["settings"]["stoichiometry"]
    matrix = pd.read_csv(path, index_col=0).rename(index={"Y": cofactor})
    assert route(stoichiometry=matrix, external="waste") == "ab bc tc"
    assert route(stoichiometry=matrix, external="waste", currency="") == "ax xy yt"


def test_a_path_that_is_impossible_or_too_large_is_refused():
    with pytest.raises(sy.InputError, match="No path from 'A' to 'P'"):
        route(target="P")
    with pytest.raises(sy.InputError, match="3,001 reactions, and the limit is 3,000"):
        route(stoichiometry=pd.DataFrame(np.ones((2, 3001)), ["A", "T"]).add_prefix("R"))
