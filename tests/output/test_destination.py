import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import syntrophy as sy
from syntrophy.io.writing import destination
from syntrophy.io.writing.manifest import write_manifest


@pytest.fixture
def earlier(awkward, tmp_path):
    with_detail = replace(awkward, details={"path": awkward.edges[["estimate"]]})
    return with_detail.save(tmp_path / "out", report=False)


def contents(folder):
    return {str(p.relative_to(folder)): p.is_dir() or p.read_bytes() for p in folder.rglob("*")}


def test_an_earlier_result_is_replaced_whole(earlier, shared_ids, tmp_path):
    shared_ids.save(earlier, report=False)
    assert contents(earlier) == contents(shared_ids.save(tmp_path / "a" / "fresh", report=False))


def test_files_that_the_user_added_are_kept(earlier, shared_ids):
    (earlier / "mine").mkdir()
    added = [earlier / "notes.txt", earlier / "mine" / "edges.tsv", earlier / ".hidden"]
    for path in added:
        path.write_text("mine")
    shared_ids.save(earlier, report=False)
    assert [path.read_text() for path in added] == ["mine"] * 3
    assert len(sy.load(earlier).nodes) == 6


@pytest.mark.parametrize("name", ["nodes.tsv", "path.tsv", "report.html", "Properties.TSV"])
def test_an_edited_file_or_an_added_one_of_our_name_stops_the_save(earlier, shared_ids, name):
    (earlier / name).write_text("mine")
    before = contents(earlier.parent)
    with pytest.raises(sy.InputError, match=f"added or edited .*{name}"):
        shared_ids.save(earlier)
    assert contents(earlier.parent) == before


@pytest.mark.parametrize("name", ["thesis.docx", "edges.tsv", "run.json"])
def test_somebody_elses_folder_is_left_alone(awkward, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for target in (tmp_path, tmp_path / name, tmp_path / name / "below"):
        with pytest.raises(sy.InputError, match=name):
            awkward.save(target)
    assert contents(tmp_path) == {name: b"{}"}


def test_the_working_directory_and_a_link_stay_what_they_are(awkward, tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    monkeypatch.chdir(tmp_path / "real")
    awkward.save(".", report=False)
    awkward.save(tmp_path / "link", report=False)
    assert (tmp_path / "link").is_symlink()
    assert Path("edges.tsv").is_file()


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_changes_nothing(earlier, shared_ids, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    before = contents(earlier.parent)
    monkeypatch.setattr(os, "fsync", fail)
    expected = sy.InputError if isinstance(failure, OSError) else KeyboardInterrupt
    for folder in (earlier, earlier.parent / "new"):
        with pytest.raises(expected):
            shared_ids.save(folder, report=False)
    with pytest.raises(expected):
        shared_ids.export(earlier / "edges.tsv")
    assert contents(earlier.parent) == before


# Forks once for each step of a save, and kills the child just before that step.
KILLER = """
import itertools, os, shutil, signal, sys
import syntrophy as sy

earlier, later, out = sys.argv[1:]
result = sy.load(later)
result.save(later, report=False)
for fatal in itertools.count():
    shutil.copytree(earlier, f"{out}/{fatal}")
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def hook(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir") and next(steps) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(hook)
        result.save(f"{out}/{fatal}", report=False)
        os._exit(0)
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_kill_at_any_step_leaves_one_whole_result(earlier, shared_ids, tmp_path, monkeypatch):
    later = shared_ids.save(tmp_path / "later", report=False)
    subprocess.run([sys.executable, "-c", KILLER, earlier, later, tmp_path / "killed"], check=True)
    monkeypatch.setattr(destination, "_PATIENCE_SECONDS", 0)

    sizes = []
    for folder in (tmp_path / "killed").iterdir():
        found = sy.load(folder)  # which checks every table's checksum
        sizes.append(len(found.nodes))
        shared_ids.save(folder, report=False)
        assert contents(folder) == contents(later)
    assert len(sizes) > 10
    assert set(sizes) == {12, 6}


def test_runs_into_one_folder_never_mix(tmp_path):
    def write(number):
        with destination.writing_folder(tmp_path / "out") as draft:
            for name in ("a", "b", f"own{number}"):
                (draft / name).write_text(str(number))
            write_manifest({}, draft)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(40)))

    found = contents(tmp_path / "out")
    assert found.keys() == {"a", "b", f"own{int(found['a'])}", "run.json"}
    assert found["a"] == found["b"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
