import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sets_support import tables
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelPropagation

import syntrophy as sy

RNG = np.random.default_rng(0)
STUDY = tables({"genes": RNG.normal(size=(20, 50))})
TRAITS = pd.DataFrame(
    (RNG.normal(size=(40, 3)) + 3 * (np.arange(40) >= 20)[:, None]) * [1, 50, 0.1],
    pd.Index([f"g{k + 5}" for k in range(40)], name="feature"),
    ["motility", "length", "gc"],
)
SEEDS = {"a": ["g5", "g6"], "b": ["g25", "g26"]}


def fitted(annotations, **settings):
    settings = {"annotations": annotations, "seeds": SEEDS, **settings}
    return sy.fit(STUDY, "label-propagation", settings=settings)


def scores(result):
    return result.effects.pivot_table("estimate", "feature", "term").loc[TRAITS.index].to_numpy()


@pytest.mark.parametrize("width", [0.5, 1])
def test_the_kernel_agrees_with_scikit_learn(width):
    values, labels = scale(TRAITS), np.full(40, -1)
    labels[[0, 1, 20, 21]] = 0, 0, 1, 1
    gamma = (width * np.median(pdist(values))) ** -2
    peer = LabelPropagation(gamma=gamma, tol=1e-12, max_iter=10**5).fit(values, labels)
    result = fitted(TRAITS.iloc[::-1], width=width)
    np.testing.assert_allclose(scores(result), peer.label_distributions_, atol=1e-8)
    assert (scores(result).argmax(axis=1) == (np.arange(40) >= 20)).mean() > 0.9
    assert any("10 features with no values" in told for told in result.notes)


@pytest.mark.parametrize("form", [{"sep": "\t"}, {"sep": ","}, {"sep": ";", "decimal": ","}])
def test_a_file_gives_the_same_and_the_result_can_be_saved(tmp_path, form):
    extra = pd.concat([TRAITS, TRAITS[:1].rename(index={"g5": "stranger"})])
    extra.rename(index=str.upper).assign(constant=1).to_csv(tmp_path / "traits.txt", **form)
    fitted(tmp_path / "traits.txt").save(tmp_path / "out")
    np.testing.assert_allclose(scores(sy.load(tmp_path / "out")), scores(fitted(TRAITS)), atol=1e-9)


def test_a_gap_is_filled_and_noted():
    result = fitted(TRAITS.mask(TRAITS.iloc[7, 0] == TRAITS))
    np.testing.assert_allclose(scores(result), scores(fitted(TRAITS)), atol=0.05)
    assert any("1 missing value" in told for told in result.notes)


@pytest.mark.parametrize(
    ("annotations", "settings", "message"),
    [
        (TRAITS, {"networks": "direct"}, "either networks or annotations"),
        (TRAITS.T, {}, "one row for each feature"),
        (TRAITS * 0 + 1, {}, "No column of numbers differs"),
        (TRAITS.rename(index={"g9": "G8"}), {}, "different values"),
        (TRAITS, {"width": 1e-6}, "Raise it"),
    ],
)
def test_faults_are_named(annotations, settings, message):
    with pytest.raises(sy.InputError, match=message):
        fitted(annotations, **settings)
