"""Replicates on a real Dask cluster, on loopback, and on executors."""

import multiprocessing
import os
import signal
import socket
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import syntrophy as sy
from syntrophy._resample import engine
from syntrophy.io.writing.folder import tables_of
from syntrophy.workflow.scheduler import scheduled

STUDY = sy.simulate(samples={"a": 40, "b": 40}, features=15, rewired=2, seed=1).study
OPTIONS = {"by": "group", "permutations": 299, "early_stop": False, "workers": 2}


def assert_same(one, other):
    for name, table in (tables_of(one) | dict(one.details)).items():
        theirs = (tables_of(other) | dict(other.details))[name]
        pd.testing.assert_frame_equal(table, theirs, check_exact=True)


def test_a_comparison_survives_a_killed_worker_and_equals_the_local_one(monkeypatch):
    monkeypatch.setattr(engine, "_MAX_BATCH", 4)
    local = sy.compare(STUDY, "clr-pearson", **OPTIONS)
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(2, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        victim, *_ = client.run(os.getpid).values()
        finished, killed_after = threading.Event(), []

        def kill_midway():
            while not finished.wait(0.01):
                if (begun := cluster.scheduler.n_tasks) > 40:
                    os.kill(victim, signal.SIGTERM)
                    killed_after.append(begun)
                    break

        killer = threading.Thread(target=kill_midway)
        killer.start()
        remote = sy.compare(STUDY, "clr-pearson", scheduler=cluster.scheduler_address, **OPTIONS)
        finished.set()
        killer.join()

        assert killed_after[0] < cluster.scheduler.n_tasks
        assert victim not in client.run(os.getpid).values()
    assert_same(remote, local)


def test_an_executor_gives_the_local_result():
    with ThreadPoolExecutor(2) as executor:
        remote = sy.bootstrap(STUDY, replicates=30, scheduler=executor)
    assert_same(remote, sy.bootstrap(STUDY, replicates=30, workers=1))


def test_an_executors_workers_keep_the_data_that_they_were_sent(monkeypatch):
    monkeypatch.setattr(engine, "_MAX_BATCH", 1)
    data, with_data = bytes(100_000), []

    class Counting(ProcessPoolExecutor):
        def submit(self, function, *arguments):
            with_data.append(any(isinstance(argument, bytes) for argument in arguments))
            return super().submit(function, *arguments)

    def task(number):
        time.sleep(0.001)
        return number + len(data), os.getpid()

    with Counting(1, multiprocessing.get_context("spawn")) as executor, scheduled(executor, 1):
        values, processes = zip(
            *engine.in_parallel(task, range(50), workers=1, isolated=True), strict=True
        )

    assert list(values) == list(range(100_000, 100_050))
    assert os.getpid() not in processes[2:]
    assert sum(with_data) == 1


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("syntrophy.workflow.scheduler.CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:  # bound, so that nothing else can listen there
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(sy.InputError, match=f"No Dask scheduler answers at {address}"):
            sy.compare(STUDY, by="group", scheduler=address)
