import io
import multiprocessing
import os
import sys
import threading
import time
from itertools import islice

import numpy as np
import pytest

from syntrophy._resample import accumulate as loop
from syntrophy._resample import engine, pools, progress
from syntrophy._resample.accumulate import accumulate
from syntrophy._resample.checkpoint import Checkpoint
from syntrophy._resample.engine import in_parallel, replicates
from syntrophy.core.notes import collecting_notes, note


def slow_draw(number, rng):
    time.sleep(0.002 * (number % 3))
    return rng.random(), threading.get_ident()


@pytest.mark.parametrize("workers", [2, 5])
def test_replicates_are_the_same_for_any_number_of_workers(workers):
    alone = [value for value, _ in replicates(slow_draw, range(60), seed=1, workers=1)]
    values, threads = zip(*replicates(slow_draw, range(60), seed=1, workers=workers), strict=True)
    assert list(values) == alone
    assert len(set(alone)) == 60
    assert len(set(threads)) > 1


def test_leaving_the_loop_stops_the_workers():
    started, before = [], threading.active_count()

    def task(number):
        started.append(number)
        time.sleep(0.005)

    outcomes = in_parallel(task, range(10_000), workers=3)
    for _ in range(10):
        next(outcomes)
    with pytest.raises(KeyboardInterrupt):
        outcomes.throw(KeyboardInterrupt)
    outcomes.close()
    assert threading.active_count() == before
    assert len(started) < 100


def test_notes_of_replicates_never_reach_the_result():
    with collecting_notes() as notes:
        list(in_parallel(lambda _: note("Inside."), range(3), workers=1))
        note("Outside.")
    assert notes == ["Outside."]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_with_time_left_is_shown_only_on_a_terminal(monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    list(in_parallel(abs, range(7), workers=1, label="Counting"))
    shown = screen.getvalue()
    assert all(word in shown for word in ("Counting", "/7", "left")) if terminal else shown == ""


def summed(task, total=40, interrupt_in_add=None, **options):
    state = {"sum": np.zeros(3)}

    def add(number, outcome):
        state["sum"] += outcome
        if number == interrupt_in_add:
            raise KeyboardInterrupt

    tally = accumulate(task, add, state, total, seed=3, workers=1, **options)
    return tally, state["sum"].tolist()


def flaky(number, rng):
    if number % 10 == 4:
        raise np.linalg.LinAlgError(f"singular at {number}")
    return rng.random(3)


def test_failed_replicates_are_counted_with_the_first_reason():
    assert summed(flaky)[0] == (40, 4, "LinAlgError: singular at 4")


def test_a_task_that_never_works_is_given_up():
    assert summed(lambda *_: 1 / 0, 10_000)[0].attempted == 20


def test_an_interrupted_run_resumes_where_it_stopped_with_the_same_result(tmp_path):
    checkpoint, ran = Checkpoint.of(tmp_path, "run"), []

    def interrupted(number, rng):
        if number == 25:
            raise KeyboardInterrupt
        return flaky(number, rng)

    with pytest.raises(KeyboardInterrupt):
        summed(interrupted, checkpoint=checkpoint)
    resumed = summed(lambda r, rng: ran.append(r) or flaky(r, rng), checkpoint=checkpoint)
    assert resumed == summed(flaky)
    assert ran == list(range(25, 40))


def test_a_half_made_update_is_never_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_SECONDS", -1)
    checkpoint = Checkpoint.of(tmp_path, "run")
    with pytest.raises(KeyboardInterrupt):
        summed(flaky, interrupt_in_add=12, checkpoint=checkpoint)
    assert checkpoint.load()["_attempted"] == 12
    assert summed(flaky, checkpoint=checkpoint) == summed(flaky)


def test_a_run_that_stopped_early_does_not_go_on_when_resumed(tmp_path):
    options = {"checkpoint": Checkpoint.of(tmp_path, "run"), "enough": lambda done: done == 10}
    first = summed(flaky, **options)
    assert first[0].attempted == 10
    assert summed(flaky, **options) == first


def test_progress_of_other_data_or_a_damaged_file_is_not_used(tmp_path):
    checkpoint = Checkpoint.of(tmp_path, np.arange(4), {"fdr": 0.05})
    checkpoint.save({"sum": np.ones(3)})
    assert Checkpoint.of(tmp_path, np.arange(4), {"fdr": 0.05}).load()["sum"].sum() == 3
    assert Checkpoint.of(tmp_path, np.arange(4)[::-1], {"fdr": 0.05}).load() is None
    assert Checkpoint.of(tmp_path, np.arange(4), {"fdr": 0.1}).load() is None
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:100])
    assert checkpoint.load() is None


def test_discarding_progress_leaves_other_files(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    checkpoint = Checkpoint.of(tmp_path, "run")
    checkpoint.at("pilot").save({"sum": np.ones(3)})
    checkpoint.discard()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def draw_and_process(number, rng):
    return slow_draw(number, rng)[0], os.getpid()


@pytest.fixture
def forking(monkeypatch):
    if not pools.can_fork():
        pytest.skip("workers are forked only on Linux, in a process without other threads")
    monkeypatch.setattr(engine, "_FORK_SECONDS", 0)


def test_forked_workers_give_the_same_replicates_and_end_with_the_loop(forking):
    alone = [value for value, _ in replicates(slow_draw, range(40), seed=1, workers=1)]
    outcomes = replicates(draw_and_process, range(10**6), seed=1, workers=2, isolated=True)
    values, processes = zip(*islice(outcomes, 40), strict=True)
    outcomes.close()
    assert list(values) == alone
    assert processes[-1] != os.getpid()
    assert not multiprocessing.active_children()


def test_the_loop_goes_on_alone_when_a_worker_dies(forking):
    parent = os.getpid()

    def task(number):
        time.sleep(0.002)
        return os._exit(1) if number == 20 and os.getpid() != parent else number

    assert list(in_parallel(task, range(40), workers=2, isolated=True)) == list(range(40))
