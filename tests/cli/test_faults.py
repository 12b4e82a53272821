"""A full disk, read-only folders and rival runs give a clear message or a correct result."""

import importlib.util
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import syntrophy as sy
from syntrophy._resample.checkpoint import Checkpoint
from syntrophy.io.writing import destination

QUICK = "--method clr-pearson --set select.at=0.1 --workers 1"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@contextmanager
def room_for(size):
    """Have the system refuse to let any file grow past this many bytes."""
    resource = pytest.importorskip("resource", reason="needs POSIX limits on the size of files")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        # Python would leave a module that is first imported here with a truncated .pyc file.
        with mock.patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def wrapper(*words, reason):
    """Return words to put before a command, or skip the test if they do not work here."""
    if not shutil.which(words[0]) or subprocess.run([*words, "true"], check=False).returncode:
        pytest.skip(reason)
    return list(words)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"fit {{}} {QUICK}", "saved"),
        (f"fit {{}} {QUICK}", "new"),
        *(("export saved", f"old.{kind}") for kind in ("graphml", "gexf", "cyjs", "tsv", "xlsx")),
        ("export saved --matrix", "old.csv"),
        ("plot saved degree", "old.svg"),
        ("convert {} --metadata-output sheet.tsv", "old.tsv"),
        ("simulate --features 10", "study"),
    ],
)
def test_a_full_disk_is_named_and_changes_nothing(command, study, line, name):
    command(f"fit {study} {QUICK} --no-report -o saved")
    if name.startswith("old."):
        Path(name).write_bytes(b"earlier")
    before = contents()
    with room_for(300):
        said = command(line.format(study), "-o", name, status=2).err
    assert f"Cannot write {name}: " in said
    assert contents() == before


def test_a_small_disk_that_fills_up_keeps_the_earlier_result(command, study):
    private = wrapper("unshare", "--map-root-user", "--mount", reason="needs a mount namespace")
    command(f"fit {study} {QUICK} --no-report -o earlier")
    script = f"""
        mkdir disk && mount -t tmpfs -o size=256k none disk || exit 77
        cp -r earlier disk/out
        "$0" -m syntrophy fit {study} {QUICK} -o disk/out
        diff -r earlier disk/out
    """
    done = subprocess.run([*private, "sh", "-c", script, sys.executable], capture_output=True)
    if done.returncode == 77:
        pytest.skip("cannot mount a tmpfs")
    assert done.returncode == 0, done.stdout
    assert b"Error: Cannot write disk/out: No space left on device." in done.stderr


def test_progress_that_cannot_be_saved_stops_the_run_and_spoils_no_later_one(command, study):
    line = f"bootstrap {study} {QUICK} --replicates 20 --no-report -o"
    command(line, "whole")
    before = contents()
    with room_for(300):
        said = command(line, "out", status=2).err
    assert "Progress cannot be saved" in said
    assert "out.checkpoint" in said
    assert contents() == before
    command(line, "out")
    assert Path("out/run.json").read_bytes() == Path("whole/run.json").read_bytes()


def test_a_run_outlives_another_that_clears_the_folder_of_progress(tmp_path, monkeypatch):
    checkpoint, savez = Checkpoint.of(tmp_path / "progress", "job"), np.savez

    def save_as_the_other_ends(*arguments, **arrays):
        savez(*arguments, **arrays)
        checkpoint.discard()

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", save_as_the_other_ends)
        checkpoint.save({"done": 1})
    checkpoint.save({"done": 2})
    assert checkpoint.load() == {"done": 2}


def test_two_commands_into_one_folder_leave_one_whole_result(command, study):
    line = f"bootstrap {study} {QUICK} --replicates 20 --no-report"
    for seed in "12":
        command(line, "--seed", seed, "-o", seed)
    words = [sys.executable, "-m", "syntrophy", *line.split(), "-o", "out", "--seed"]
    runs = [subprocess.Popen([*words, seed]) for seed in "12"]
    assert [run.wait() for run in runs] == [0, 0]
    alone = Path(str(sy.load("out").run.seed))
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == {
        path.name: path.read_bytes() for path in alone.iterdir()
    }


def test_a_table_that_is_open_in_excel_stops_the_save_before_it_begins(command, study, monkeypatch):
    """Windows is simulated: it lets nobody write to, or remove, a file that Excel holds."""
    command(f"fit {study} {QUICK} --no-report -o out")
    before, opener = contents(), Path.open

    def guarded(path, mode="r", *others, **options):
        if path == Path("out/nodes.tsv") and "+" in mode:
            raise PermissionError
        return opener(path, mode, *others, **options)

    monkeypatch.setattr(destination, "_OPEN_FILES_ARE_LOCKED", True)
    monkeypatch.setattr(Path, "open", guarded)
    assert "open in another program" in command(f"fit {study} -o out", status=2).err
    assert contents() == before


def new_kernel(folder, answer):
    """Import a kernel afresh, as a new process would."""
    path = folder / "answer.py"
    source = f"from syntrophy._solvers.kernel import kernel\n@kernel\ndef f(): return {answer}\n"
    if not path.exists() or path.read_text("utf-8") != source:
        path.write_text(source, "utf-8")
    spec = importlib.util.spec_from_file_location("answer", path)
    sys.modules["answer"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.f


@pytest.mark.parametrize("room", [0, 2000], ids=["for nothing", "for the index alone"])
def test_a_kernel_that_cannot_be_cached_runs_and_leaves_no_stale_code(tmp_path, room):
    assert new_kernel(tmp_path, 1)() == 1
    upgraded = new_kernel(tmp_path, 22)
    with room_for(room):
        assert upgraded() == 22
    assert new_kernel(tmp_path, 22)() == 22
    cached = new_kernel(tmp_path, 22)
    assert cached() == 22
    assert cached.stats.cache_hits


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_kernel_whose_cache_was_cut_short_is_compiled_again(tmp_path, pattern):
    first = new_kernel(tmp_path, 1)
    first()
    (file,) = Path(first.stats.cache_path).glob(pattern)
    file.write_bytes(file.read_bytes()[:100])
    assert new_kernel(tmp_path, 1)() == 1


READ_ONLY = """
from answer import f
from syntrophy.cli.main import status_of
from syntrophy.cli.terminal import announcing_compilation

with announcing_compilation():
    assert f() == 1
line = "fit study/counts.tsv --method pca --no-report -o".split()
assert status_of([*line, "home/out"]) == 2
assert status_of([*line, "out", "--figures", "png"]) == 0
"""


@pytest.mark.skipif(sys.platform == "win32", reason="relies on POSIX permissions")
def test_a_read_only_install_and_home_folder_cost_only_time(command, study):
    as_user = []
    if os.geteuid() == 0:
        drop = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
        as_user = wrapper(*drop, reason="root may write anywhere, and cannot give that up here")
    home, skipped = Path("home").resolve(), shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(sy.__file__).parent, home / "syntrophy", ignore=skipped)
    new_kernel(home, 1)
    folders = [home, *filter(Path.is_dir, home.rglob("*"))]
    caches = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
    variables = {name: value for name, value in os.environ.items() if name not in caches}
    variables |= {"HOME": str(home), "PYTHONPATH": str(home)}
    try:
        for folder in folders:
            folder.chmod(0o555)
        words = [*as_user, sys.executable, "-c", READ_ONLY]
        done = subprocess.run(words, env=variables, capture_output=True, encoding="utf-8")
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert "Cannot write home/out: Permission denied." in done.stderr
    assert "set NUMBA_CACHE_DIR" in done.stderr
    assert list(Path("out").glob("*.png"))
    command("fit study/counts.tsv --method pca --no-report -o usual")
    assert sy.load("out").scores.equals(sy.load("usual").scores)
