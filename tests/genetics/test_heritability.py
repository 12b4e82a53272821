import numpy as np
import pandas as pd
import pytest
from family_support import families, family_study, inherited, taxa
from scipy import optimize
from support import study_of

import syntrophy as sy
from syntrophy.io.side.relatives import read_kinship, read_pedigree
from syntrophy.models.genetics.kinship import of_pedigree


def related(pedigree):
    ids = pd.Index(pedigree["id"])
    return pd.DataFrame(of_pedigree(read_pedigree(pedigree), ids), ids, ids)


def fit(study, **settings):
    return sy.fit(study, "heritability", settings={"permutations": 500} | settings, workers=1)


def test_a_row_of_totals_is_nobody(tmp_path):
    path = tmp_path / "pedigree.csv"
    for last in ("Total,,", "TOTAL,2,2", "Grand total,2,2"):
        path.write_text(f"id,father,mother\na,0,0\nb,0,0\nc,a,b\n{last}\n")
        assert read_pedigree(path).index.tolist() == ["a", "b", "c"]
    path.write_text("id,father,mother\nc,Sum,b\nSum,x,y\n")
    assert read_pedigree(path).index.tolist() == ["c", "Sum"]


def test_kinship_has_the_textbook_values_in_any_order_of_rows():
    rows = ["inbred a b", "a p q", "b p q", "half p 0", "niece a x", "twin p q"]
    pedigree = pd.DataFrame(map(str.split, rows), columns=["id", "father", "mother"])
    shared = related(pedigree.assign(mztwin=["", "1", "", "", "", "1"]))
    assert shared["a"][["b", "half", "niece", "twin"]].tolist() == [0.5, 0.25, 0.5, 1]
    assert shared.loc["b", "niece"] == 0.25
    assert shared.loc["inbred", "inbred"] == 1.25


def test_the_estimate_maximises_the_restricted_likelihood_from_either_source():
    rng, pedigree = np.random.default_rng(0), families(20)
    shared, n = related(pedigree), len(pedigree)
    y = rng.multivariate_normal(np.zeros(n), shared + np.eye(n))
    study = study_of(pd.DataFrame({"y": y}, shared.index), "continuous")

    def deviance(share):
        precision = np.linalg.inv(share * shared.to_numpy() + (1 - share) * np.eye(n))
        left = y - precision.sum(axis=0) @ y / precision.sum()
        logs = np.log(precision.sum()) - np.linalg.slogdet(precision)[1]
        return logs + (n - 1) * np.log(left @ precision @ left)

    best = optimize.minimize_scalar(deviance, bounds=(0, 0.99)).x
    for source in {"pedigree": pedigree[::-1]}, {"kinship": shared.iloc[::-1] / 2}:
        assert fit(study, **source).effects["estimate"][0] == pytest.approx(best, abs=1e-3)


def test_planted_heritability_is_recovered_with_intervals_that_cover():
    rng, pedigree = np.random.default_rng(1), families(60)
    study = family_study(pedigree, taxa(pedigree, np.ones(300), rng, 0.5))
    effects = fit(study, pedigree=pedigree, test="lr").effects
    assert effects["estimate"].mean() == pytest.approx(0.5, abs=0.05)
    assert ((effects["estimate"] - 0.5).abs() < 1.96 * effects["std_error"]).mean() > 0.88
    from_genes = fit(
        study, genotypes=inherited(pedigree, np.full(3000, 0.4), rng), test="lr"
    ).effects
    assert from_genes["estimate"].corr(effects["estimate"]) > 0.85
    assert (from_genes["q_value"] < 0.05).mean() > 0.9


def test_rare_taxa_hold_the_level_and_a_shared_home_is_told_from_genes():
    rng, pedigree = np.random.default_rng(2), families(20)
    prevalences = np.repeat([0.12, 1], [400, 200])
    homes = np.repeat(rng.normal(size=(20, 600)), 4, axis=0) * (prevalences == 1)
    counts = taxa(pedigree, prevalences, rng, 0, count_shift=homes)
    result = fit(family_study(pedigree, counts), pedigree=pedigree)
    assert (result.effects["p_value"][:400] <= 0.05).mean() <= 0.08
    assert (result.effects["p_value"][400:] <= 0.05).mean() > 0.9
    assert (result.tests["p_value"] <= 0.05).mean() <= 0.08
    assert any("shared home is not ruled out" in text for text in result.notes)


def test_family_labels_alone_give_resemblance():
    rng, pedigree = np.random.default_rng(3), families(20)
    counts = taxa(pedigree, np.ones(8), rng)
    assert set(fit(family_study(pedigree, counts, block="family")).effects["term"]) == {"family"}
    with pytest.raises(sy.InputError, match="no two people are closer"):
        fit(family_study(pedigree, counts))


def test_impossible_relatives_are_refused():
    circle = pd.DataFrame({"id": ["a", "b"], "father": ["b", "a"], "mother": ["0", "0"]})
    with pytest.raises(sy.InputError, match="descend from themselves"):
        related(circle)
    with pytest.raises(sy.InputError, match="one way round"):
        read_kinship(pd.DataFrame([[1, 0.5], [0.2, 1]], ["a", "b"], ["a", "b"]))
