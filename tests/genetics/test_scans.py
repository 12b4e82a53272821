from itertools import product

import numpy as np
import pandas as pd
import pytest
from family_support import families, family_study, inherited, taxa, write_plink
from scipy import optimize, special, stats
from support import study_of

import syntrophy as sy
from syntrophy._solvers.regression.coding_mixture import fit_codings
from syntrophy._solvers.regression.inheritance import inherited_tails
from syntrophy._solvers.regression.likelihood import Likelihood
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.cli.repeat import recorded_job
from syntrophy.models.genetics.best_coding import correlations, least_of


def scan(study, genotypes, method="genome-scan", **settings):
    return sy.fit(
        study, method, settings={"genotypes": genotypes, "refit": 0} | settings, workers=1
    )


@pytest.fixture(scope="module")
def planted():
    rng, pedigree = np.random.default_rng(0), families(80)
    dosages = inherited(pedigree, np.full(40, 0.3), rng)
    shifts = np.zeros((2, len(pedigree), 12))
    shifts[0, :, 0], shifts[1, :, 1] = 0.9 * dosages["rs3"], 1.2 * dosages["rs7"]
    counts = taxa(pedigree, np.repeat([0.6, 1], 6), rng, 0.4, *shifts)
    return pedigree, dosages, family_study(pedigree, counts, block="family")


def test_the_far_tail_is_that_of_dealing_alleles_to_sibships():
    rng, q = np.random.default_rng(0), 0.03
    steps = rng.integers(-1, 3, (40, 2)) + 9 * (rng.random((40, 2)) < 0.1)
    masses = np.ones(1)
    for a, b in np.repeat(steps, 2, axis=0):
        own = np.zeros(30)
        np.add.at(own, 2 + np.array([0, a + b]), [(1 - q) ** 2, q**2])
        np.add.at(own, [2 + a * i + b * j for i, j in product((0, 1), repeat=2)], q * (1 - q) / 2)
        masses = np.convolve(masses, own)
    values = np.arange(len(masses)) - masses @ np.arange(len(masses))
    z, exact = values / np.sqrt(masses @ values**2), 2 * (masses[::-1].cumsum()[::-1] - masses / 2)
    far = (exact < 0.01) & (exact > 1e-10)
    rows, both = np.zeros(far.sum(), np.int64), 1.0 * steps.reshape(1, -1)
    ours = inherited_tails(z[far], q + 0.0 * rows, rows, both, both, np.arange(0, 81, 2))
    assert np.abs(np.log(ours / exact[far])).max() < 0.2
    assert special.erfc(z[far][-1] / np.sqrt(2)) < 1e-20


def test_planted_variants_come_first_with_the_estimates_of_statsmodels(planted):
    import statsmodels.api as sm

    pedigree, dosages, study = planted
    result = scan(study, dosages, refit=2, offset="none")
    found = result.tests[result.tests["q_value"] < 0.01]
    assert set(zip(found["feature"], found["term"], strict=True)) == {("T0", "rs3"), ("T1", "rs7")}
    key = ["feature", "term", "part"]
    counts, ours = study.tables["taxa"].to_frame(), result.effects.set_index(key)
    absent = sm.GEE(
        1.0 * (counts["T1"] == 0),
        sm.add_constant(dosages["rs7"]),
        pedigree["family"].to_numpy(),
        family=sm.families.Binomial(),
        cov_struct=sm.cov_struct.Exchangeable(),
    ).fit()
    assert ours["estimate"]["T1", "rs7", "zero"] == pytest.approx(absent.params["rs7"], rel=0.01)
    quick = scan(study, dosages, offset="none").effects.set_index(key)["estimate"]
    assert quick["T0", "rs3", "count"] == pytest.approx(0.9, abs=0.25)
    assert quick["T0", "rs3", "count"] == pytest.approx(ours["estimate"]["T0", "rs3", "count"], 0.1)


def test_plink_files_match_the_table_and_are_found_again(planted, tmp_path):
    pytest.importorskip("bed_reader")
    pedigree, dosages, study = planted
    gappy = dosages.mask(np.random.default_rng(0).random(dosages.shape) < 0.02)
    bed = write_plink(tmp_path / "g.bed", pedigree[::-1], gappy[::-1], [1] * 39 + ["X"])
    gappy.iloc[:, :39].T.to_csv(tmp_path / "g.csv")
    study.tables["taxa"].to_frame().T.to_csv(tmp_path / "counts.csv")
    result = scan(sy.read(tmp_path / "counts.csv", orientation="features-in-rows"), bed)
    columns = ["feature", "term", "p_value", "q_value"]
    pd.testing.assert_frame_equal(
        result.tests[columns], scan(study, tmp_path / "g.csv").tests[columns]
    )
    few = scan(study, bed, max_pairs=3).tests
    pd.testing.assert_frame_equal(few[columns][:2], result.tests[columns][:2])
    saved = result.save(tmp_path / "result")
    (moved := tmp_path / "moved").mkdir()
    for path in [*tmp_path.glob("g.*"), tmp_path / "counts.csv"]:
        path.rename(moved / path.name)
    assert recorded_job(saved, [moved])["set"]["genotypes"] == str(moved / "g.bed")
    (moved / "g.fam").write_text("changed")
    with pytest.raises(sy.InputError, match=r"g\.fam is not the file"):
        recorded_job(saved, [moved])


@pytest.mark.parametrize(("method", "frequency"), [("genome-scan", 0.03), ("x-mixture", 0.05)])
def test_rare_variants_and_rare_heritable_taxa_hold_the_level(method, frequency):
    rng, pedigree, on_x = np.random.default_rng(1), families(40), method == "x-mixture"
    by_sex = pedigree[["sex"]].to_numpy() * np.ones(30)
    counts = taxa(pedigree, np.repeat([0.1, 0.5, 1], 10), rng, 0.7, by_sex, by_sex)
    dosages = inherited(pedigree, np.full(2000, frequency), rng, on_x)
    study = family_study(pedigree, counts, block="family")
    result = scan(study, dosages, method, max_pairs=3100, **({"sex": "sex"} if on_x else {}))
    tests = result.details["scan"]["tests"].iloc[0]
    assert 0.015 < (result.tests["p_value"] <= 0.05).sum() / tests < 0.055
    assert (result.tests["p_value"] <= 5e-4).sum() / tests < 7e-4


def test_ancestry_does_not_pass_for_association():
    rng, pedigree = np.random.default_rng(2), families(50)
    halves = pedigree[:100], pedigree[100:]
    dosages = pd.concat([inherited(half, rng.uniform(0.1, 0.6, 1000), rng) for half in halves])
    shift = np.repeat([0, 1.5], 100)[:, None] * rng.choice([-1, 1], 10)
    study = family_study(pedigree, taxa(pedigree, np.full(10, 0.7), rng, 0.3, shift, shift))
    assert (scan(study, dosages, max_pairs=1000).tests["p_value"] <= 0.05).sum() < 0.06 * 10_000


def test_the_mixture_has_the_maximum_and_the_curvature_of_its_likelihood():
    from statsmodels.tools.numdiff import approx_hess

    rng, n = np.random.default_rng(3), 600
    g = rng.integers(0, 3, n)
    coded = np.array([np.array([0, 0.3, 2])[g], np.array([0, 1.7, 2])[g]])
    y = 2 * coded[1 * (rng.random(n) < 0.3), np.arange(n)] + rng.normal(size=n)

    def loss(p):
        shares = special.expit([[p[3]], [-p[3]]])
        return -np.log((shares * stats.norm.pdf(y, p[0] + p[1] * coded, np.exp(p[2]))).sum(0)).sum()

    best, everyone = optimize.minimize(loss, [0, 2, 0, 0]).x, Grouping(np.arange(n))
    model = Likelihood("gaussian", np.column_stack([np.ones(2 * n), coded.ravel()]))
    one_family = Grouping(np.zeros(n, int))  # whose sandwich is zero
    slopes, errors, shares = fit_codings([(model, np.tile(y, 2)[:, None])], everyone, one_family)
    assert (slopes[0], shares[0]) == pytest.approx((best[1], special.expit(best[3])), abs=3e-3)
    assert errors[0] == pytest.approx(np.linalg.inv(approx_hess(best, loss))[1, 1] ** 0.5, 0.01)


def test_the_x_mixture_finds_escape_and_is_less_biased_than_the_wrong_coding():
    rng, pedigree = np.random.default_rng(4), families(150)
    dosages = inherited(pedigree, np.full(3, 0.4), rng, x=True)
    escaping = dosages.div(3 - pedigree["sex"].to_numpy(), axis=0)  # males as 0 and 1
    shift = 2 * escaping[["rs1"]].to_numpy() * (np.arange(8) == 0)
    study = family_study(pedigree, taxa(pedigree, np.full(8, 0.9), rng, 0.2, shift), block="family")
    mixture = scan(study, escaping, "x-mixture", sex="sex", refit=1)
    assert mixture.tests["share_escape"][0] > 0.7
    assert mixture.effects["estimate"][0] == pytest.approx(2, abs=0.25)
    wrong = scan(study, dosages, "x-mixture", sex="sex", refit=1, inactivation="random")
    assert wrong.effects["estimate"][0] < 1.6
    same = scan(study, dosages, "x-mixture", sex="sex")
    np.testing.assert_allclose(same.tests["p_value"], mixture.tests["p_value"])


@pytest.mark.parametrize("df", [1, 2])
def test_the_least_p_of_the_codings_has_the_chance_that_simulated_people_give(df):
    rng, males = np.random.default_rng(0), np.arange(4000) % 2 == 0
    codings = list(sy.presets()["x-mixture"].method.codings.values())
    shares = np.where(males, rng.binomial(1, 0.3, 4000), rng.binomial(2, 0.3, 4000) / 2)
    coded = np.array([own.of(shares, males) for own in codings])
    alike = np.corrcoef(
        np.hstack([c - c.mean(1)[:, None] for c in (coded[:, males], coded[:, ~males])])
    )
    scores = rng.multivariate_normal(np.zeros(4), alike, (200_000, df))
    chance = np.mean(stats.chi2.sf((scores**2).sum(axis=1).max(axis=1), df) <= 0.01)
    found = least_of(
        np.array([0.01]), np.array([df]), correlations(codings, np.array([0.3]), 0.5), rng
    )
    assert found.item() == pytest.approx(chance, rel=0.1)


def test_the_best_coding_of_an_escaping_gene_is_escape():
    rng, pedigree = np.random.default_rng(4), families(150)
    dosages = inherited(pedigree, np.full(3, 0.4), rng, x=True)
    escaping = dosages.div(3 - pedigree["sex"].to_numpy(), axis=0)
    shift = 2 * escaping[["rs1"]].to_numpy() * (np.arange(8) == 0)
    study = family_study(pedigree, taxa(pedigree, np.full(8, 0.9), rng, 0.2, shift), block="family")
    best, one = (
        scan(study, dosages, "x-mixture", sex="sex", refit=1, inactivation=way)
        for way in ("best", "escape")
    )
    assert best.tests.loc[0, ["feature", "term", "coding"]].tolist() == ["T0", "rs1", "escape"]
    assert len(best.tests) == len(one.tests)
    assert 1 < best.tests["p_value"][0] / one.tests["p_value"][0] <= 4
    assert best.effects["estimate"][0] == one.effects["estimate"][0]


def test_bad_genotypes_are_refused_with_the_place(planted):
    _, dosages, study = planted
    with pytest.raises(sy.InputError, match=r"'F0_0' at 'rs2' is 3"):
        scan(study, dosages.assign(rs2=3))
    with pytest.raises(sy.InputError, match="Only 0 of the study's people"):
        scan(study_of(study.tables["taxa"].dense()), dosages)
    with pytest.raises(sy.InputError, match="needs each person's sex"):
        scan(study, dosages, "x-mixture")
