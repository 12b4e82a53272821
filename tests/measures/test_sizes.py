"""What the pairwise methods say, and refuse, before a large job."""

import numpy as np
import pytest
from support import study_of

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.workflow import catalogue, forecast


def counts(n_samples, n_features):
    return study_of(np.random.default_rng(0).poisson(9, (n_samples, n_features)))


def test_a_measure_refuses_more_features_than_it_says_it_takes():
    assert catalogue.limits_of(sy.presets()["mic"]) == ["5,000 nodes"]
    with pytest.raises(sy.InputError, match=r"2 to 5,000 features, not 5,001\. .* filter\.top"):
        sy.fit(counts(10, 5_001), "mic")


@pytest.mark.parametrize(
    ("name", "settings", "shape"),
    [
        ("mic", {}, (5_000, 1_500)),
        ("sparcc", {"select.p_values": True, "measure.permutations": 10**10}, (50, 200)),
        ("pearson", {"select": "bootstrap", "select.resamples": 10**10}, (50, 200)),
    ],
)
def test_a_job_of_weeks_is_refused_at_once(name, settings, shape):
    with pytest.raises(sy.InputError, match=r"about [\d,]+ days .* Set filter\.top"):
        sy.fit(counts(*shape), name, settings=settings)


@pytest.mark.parametrize(
    "name", ["ccrepe", "conet", "mic", "mutual-information", "cclasso", "local-similarity"]
)
def test_a_long_job_is_announced_and_a_short_one_is_not(name, caplog):
    for n_features in (30, 3_500):
        forecast.planned(counts(100, n_features), sy.presets()[name].method, Context(0), None)
    (told,) = caplog.messages
    assert told.endswith("on 1 core.")
