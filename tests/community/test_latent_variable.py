import numpy as np
import pandas as pd
import pytest
from support import study_of

import syntrophy as sy
from syntrophy._solvers.chains import effective_size, rhat

pytest.importorskip("polyagamma")

QUICK = {"chains": 2, "warmup": 100, "sweeps": 250, "max_sweeps": 250}
IDS = np.arange(1, 61)  # every third is the child of the two before
PEDIGREE = pd.DataFrame(
    {"id": IDS, "father": (IDS - 1) * (IDS % 3 == 0), "mother": (IDS - 2) * (IDS % 3 == 0)}
)


def test_diagnostics_follow_the_theory_of_autoregressive_chains():
    from scipy.signal import lfilter

    draws = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 5000, 3)), axis=1)
    np.testing.assert_allclose(effective_size(draws), 20_000 * 0.2 / 1.8, rtol=0.15)
    draws[0, :, 1] += 2
    draws[0, :, 2] *= 3
    assert (rhat(draws) > [1.01, 1.05, 1.05]).tolist() == [False, True, True]


def test_sweeps_between_fresh_counts_keep_the_prior():
    """Geweke's (2004) test, which any wrong move or acceptance ratio fails."""
    from syntrophy._solvers.latent_variable.families import Families
    from syntrophy._solvers.latent_variable.layer import Layer
    from syntrophy._solvers.latent_variable.observations import NegativeBinomial

    rng, chains, spread = np.random.default_rng(0), 600, 0.15
    subjects = np.array([0, 0, 1, 2, 2, 3])
    related = 0.5 + 0.5 * (subjects == subjects[:, None])
    families = Families(subjects // 2, subjects, rng.normal(size=6), related)
    designs = rng.normal(size=(6, 1)), np.column_stack([np.ones(6), rng.normal(size=6)])
    layer = Layer(rng.normal(size=(2, 6)), designs, families, spread, chains, rng)
    seen = NegativeBinomial(np.zeros((2, 6)), np.full((2, 6), 4.0), np.ones((chains, 2)))
    kept = []
    for sweep in range(200):
        rates = rng.gamma(seen.sizes, np.exp(layer.linear + seen.offset) / seen.sizes)
        seen.counts = 1.0 * rng.poisson(rates.clip(0, 1e15))
        seen.move_sizes(layer.linear, rng, tune=sweep < 30)
        seen.augment(layer.linear, rng, tune=False)
        layer.sweep(seen, tune=sweep < 30)
        standard = [layer.effects / 2, layer.roots / 2, layer.loadings / spread]
        standard += [layer.direct / spread, layer.own_sd / spread, np.log(seen.sizes) / 1.5]
        kept.append([np.mean(values**2) for values in standard])

    np.testing.assert_allclose(np.mean(kept[100:], axis=0), 1, atol=0.1)
    rebuilt = layer.direct @ designs[1].T + layer.loadings[..., None] * layer.latent[:, None]
    np.testing.assert_allclose(layer.linear, rebuilt + layer.own[..., subjects], atol=1e-8)


def families_over_time(seed=0, families=20, zeros=0.0):
    rng = np.random.default_rng(seed)
    person, time = np.divmod(np.arange(families * 9), 3)
    ill, drug = rng.integers(2, size=families * 3)[person], rng.integers(2, size=len(time))
    latent = 1.5 * ill + rng.normal(0, 0.7, families)[person // 3] + rng.normal(size=len(time))
    latent += rng.normal(0, 0.5, families * 3)[person]
    loadings, direct = np.array([0.8, 0.6, 0.5, -0.4, 0]), np.array([0, 0, 1.0, 0, -0.7])
    logs = np.array([8, 3, 5, 6, 4]) + np.outer(latent, loadings) + np.outer(drug, direct)
    logs += rng.normal(0, 0.3, (families * 3, 5))[person]
    counts = rng.poisson(rng.gamma(3, np.exp(logs) / 3)) * (rng.random(logs.shape) >= zeros)
    counts = np.column_stack([counts, np.full(len(time), 1000)])
    sheet = {"ill": ill, "drug": drug, "person": person + 1, "family": person // 3, "time": time}
    study = study_of(counts, metadata=sheet, subject="person", block="family", time="time")
    return study, 1.5 * loadings, direct


@pytest.mark.parametrize("zeros", ["none", "inflated"])
def test_planted_effects_are_covered(zeros):
    study, through, direct = families_over_time(zeros=0.2 * (zeros == "inflated"))
    settings = {"taxa": "T0,T1,T2,T3,T4", "direct": "drug", "offset": "none", "zeros": zeros}
    settings["pedigree"] = PEDIGREE

    result = sy.fit(study, "latent-variable", formula="ill", settings=QUICK | settings)

    counts = result.effects.query("part == 'count'").sort_values(["route", "feature"])
    assert (abs(counts["estimate"] - [*through, *direct]) < 3 * counts["std_error"]).all()
    assert counts["p_value"].to_numpy()[5:][direct != 0].max() < 0.01
    assert counts["std_error"].max() < 0.35
    assert result.tests.loc[0, "low"] > 0.5
    assert result.tests.loc[0, "low"] < 1.5 < result.tests.loc[0, "high"]
    assert "genetic variance" in set(result.details["variances"]["parameter"])


def test_direct_effects_are_covered_on_counts_with_heavy_tails():
    rng, n, taxa = np.random.default_rng(0), 100, 40
    sheet = {name: rng.integers(2, size=n) for name in ("ill", "a", "b", "c")}
    logs = 3 + 0.7 * (sheet["ill"] + rng.normal(size=n))[:, None] + rng.normal(0, 2, (n, taxa))
    study = study_of(rng.poisson(np.exp(logs + 1.5 * sheet["c"][:, None])), metadata=sheet)
    settings = QUICK | {"direct": "a + b + c", "max_taxa": taxa, "offset": "none"}
    settings |= {"sweeps": 500, "max_sweeps": 500}

    result = sy.fit(study, "latent-variable", formula="ill", settings=settings)

    rows = result.effects.query("route == 'direct'")
    truth = 1.5 * rows["term"].str.startswith("c")
    covered, found = truth.between(rows["low"], rows["high"]), rows["p_value"] <= 0.05
    assert rows["p_value"].count() > 0.5 * len(rows)
    assert covered.groupby(truth).mean().min() >= 0.9
    assert found[truth == 0].mean() <= 0.08
    assert found[truth > 0].mean() > 0.5


def test_short_chains_give_no_p_value_and_say_so():
    settings = QUICK | {"warmup": 10, "sweeps": 20, "max_sweeps": 20}
    result = sy.fit(families_over_time()[0], "latent-variable", formula="ill", settings=settings)
    assert result.effects["p_value"].isna().all()
    assert set(result.effects["status"]) == {"unconverged"}
    assert any("have not converged" in text for text in result.notes)
    assert len(result.plot("traces").axes) == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"direct": "ill"}, "both through the cluster and directly"),
        ({"taxa": "T0,T1"}, "needs 3 taxa"),
        ({"taxa": "T77"}, "no taxon 'T77'"),
        ({"pedigree": PEDIGREE[:30]}, "lacks the hosts of S"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(families_over_time()[0], "latent-variable", formula="ill", settings=settings)
