"""A job too large for the machine is refused before it starts, with a filter that works."""

import re

import numpy as np
import pytest
from scipy import sparse

import syntrophy as sy
from syntrophy.core.errors import InputError
from syntrophy.io import limits


def test_the_filter_that_a_refusal_names_makes_the_job_fit(monkeypatch):
    rng = np.random.default_rng(0)
    present = rng.random((60, 3000)) < np.linspace(0.1, 0.9, 3000)
    study = sy.read(sparse.csr_array(present * rng.integers(1, 99, present.shape)))
    monkeypatch.setattr(limits, "machine_memory", lambda: 10**6)
    with pytest.raises(InputError, match=r"needs about 2\d\d\.\d MB") as refusal:
        sy.fit(study, "clr-pearson")
    least, kept = re.search(r"min_samples=(\d+) keeps (\d+)", str(refusal.value)).groups()
    network = sy.fit(study, "clr-pearson", settings={"filter.min_samples": int(least)})
    assert len(network.nodes) == int(kept)
