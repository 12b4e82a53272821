"""A long job says what it will take, and stays within memory or is refused before it starts."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import study_of

import syntrophy as sy
from syntrophy._resample import progress
from syntrophy.core.cost import Job
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.io import limits
from syntrophy.workflow import forecast


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    present = rng.random((60, 3000)) < np.linspace(0.1, 0.9, 3000)
    return sy.read(sparse.csr_array(present * rng.integers(1, 99, present.shape)))


@pytest.mark.parametrize("bound", ["this machine has", "--memory allows"])
def test_the_filter_that_a_refusal_names_makes_the_job_fit(wide, bound, monkeypatch):
    memory = "305MB" if "memory" in bound else None
    if memory is None:
        monkeypatch.setattr(forecast, "_ALWAYS_FITS", 0)
        monkeypatch.setattr(limits, "machine_memory", lambda: 305 * 10**6)
    with pytest.raises(InputError, match=f"{bound} 305.0 MB") as refusal:
        sy.fit(wide, "clr-pearson", memory=memory)
    least, kept = re.search(r"min_samples=(\d+) keeps (\d+)", str(refusal.value)).groups()
    network = sy.fit(
        wide, "clr-pearson", settings={"filter.min_samples": int(least)}, memory=memory
    )
    assert len(network.nodes) == int(kept)


@pytest.mark.parametrize("memory", ["8GB", "8 gb", "8G", "7.5GiB", "8000M", 8 * 10**9])
def test_memory_may_be_written_as_people_and_schedulers_do(memory):
    assert forecast._bytes(memory) == pytest.approx(8e9, rel=0.01)


@pytest.mark.parametrize("memory", ["8", 8, "lots", "-1GB", ""])
def test_memory_without_a_unit_is_refused(memory, wide):
    with pytest.raises(InputError, match="such as 8GB"):
        sy.fit(wide, memory=memory)


def test_fewer_workers_are_used_if_all_would_not_fit():
    study, matrix = study_of(np.random.default_rng(0).poisson(9, (10, 1000))), 8 * 1000**2
    method = sy.presets()["clr-pearson"].method
    cap = int(forecast._PROGRAM_BYTES + 100 * matrix)
    assert forecast.planned(study, method, Context(0, 16), cap, shared=10, each=30).workers == 2


@pytest.mark.parametrize("name", ["direct", "pearson", "kendall", "rho", "sparcc", "spring"])
@pytest.mark.parametrize(("samples", "features"), [(100, 900), (4000, 60)])
def test_the_estimate_of_memory_is_near_the_measured_peak(name, samples, features):
    study = sy.simulate(samples=samples, features=features, depth=(10**5, 10**6)).study
    settings = {"penalty.subsamples": 2, "penalty.threshold": 0.01} if name == "spring" else {}
    sy.fit(sy.simulate(samples=20, features=10).study, name)  # compiling takes memory of its own
    tracemalloc.start()
    sy.fit(study, name, settings=settings, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = sy.presets()[name].method.changed(settings).cost(Job(samples, features)).bytes
    # Bands of rows take some tens of megabytes, which the program's share covers.
    assert expected / 4 < peak < expected + 3e7


@pytest.mark.parametrize("settings", [{}, {"penalty.refine": 2}, {"penalty.largest": 0.1}])
@pytest.mark.parametrize("workers", [1, 3])
def test_stars_gives_the_same_network_when_it_holds_few_matrices(settings, workers):
    study = sy.simulate(samples=60, features=40).study
    roomy = sy.fit(study, "spiec-easi-mb", settings=settings)
    method = sy.presets()["spiec-easi-mb"].method.changed(settings)
    lean = method.cost(Job(60, 40, workers=workers, spare_bytes=0)).bytes
    cap = int(forecast._PROGRAM_BYTES + study.tables["taxa"].n_bytes + lean) + 1
    assert forecast.planned(study, method, Context(0, workers), cap) == Context(0, workers, 0)
    capped = sy.fit(study, "spiec-easi-mb", settings=settings, workers=workers, memory=cap)
    pd.testing.assert_frame_equal(capped.edges, roomy.edges, check_exact=True)
    pd.testing.assert_frame_equal(capped.details["path"], roomy.details["path"], check_exact=True)


def test_a_long_fit_is_announced_and_a_short_one_is_not(caplog):
    method = sy.presets()["spiec-easi-mb"].method
    for n_features in (100, 8000):
        study = study_of(np.random.default_rng(0).poisson(9, (300, n_features)))
        forecast.planned(study, method, Context(0, 2), None)
    (told,) = caplog.messages
    assert re.fullmatch(r"Expect about \d\.\d GB of memory, and \d+ \w+ on 2 cores\.", told)


def test_a_long_loop_tells_a_log_file_once_how_long_it_has_left(caplog, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.progress("Permutations", 305) as advance:
        for _ in range(305):
            now[0] += 2
            advance()
    assert caplog.messages == ["Permutations: about 10 minutes left for all 305."]
