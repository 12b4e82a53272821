"""The sweep leaves nothing out."""

import syntrophy as sy
from benchmarks.sweep.jobs import _NEEDS, all_jobs
from benchmarks.sweep.table import gap
from syntrophy.cli.main import app


def test_every_preset_and_every_command_has_a_row():
    jobs = all_jobs()
    assert set(_NEEDS) <= set(sy.presets()) <= set(jobs)
    commands = {name for name in app if not name.startswith("-")}
    assert commands <= {job.words[0] for job in jobs.values() if job.words}


def test_a_failure_ranks_above_a_slow_row_and_that_above_a_quick_one():
    failed = {"python small": {"error": "refused"}}
    slower_than_peer = {"peer a": {"ours": 2.0, "seconds": 1.0}}
    quick = {"python small": {"seconds": 0.01}, "python large": {"seconds": 0.1}}
    assert gap(failed) > gap(slower_than_peer) > 1 > gap(quick)
