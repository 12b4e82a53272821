import signal
import subprocess
import sys
from pathlib import Path

import pytest

from syntrophy._resample import accumulate

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

OPTIONS = "--method clr-pearson --workers 1 --no-report"
LINES = {
    "compare": f"compare {{}} --by group --permutations 99 --no-early-stop {OPTIONS}",
    "bootstrap": f"bootstrap {{}} --replicates 99 {OPTIONS}",
}
# The command, with progress saved at every replicate and a kill at the 50th.
KILLED = """
import os, signal, sys
from syntrophy._resample import accumulate
from syntrophy.cli.main import main

guarded, accumulate.SAVE_SECONDS = accumulate._guarded, 0
accumulate._guarded = lambda task, number, rng: (
    os.kill(os.getpid(), signal.SIGKILL) if number == 50 else guarded(task, number, rng)
)
main()
"""


def watch_replicates(monkeypatch, act):
    guarded = accumulate._guarded

    def watched(task, number, rng):
        act(number)
        return guarded(task, number, rng)

    monkeypatch.setattr(accumulate, "_guarded", watched)


def assert_resumes(command, line, monkeypatch):
    assert sorted(path.name for path in Path().iterdir()) == ["out.checkpoint", "study"]
    numbers = []
    with monkeypatch.context() as patch:
        watch_replicates(patch, numbers.append)
        command(line, "-o", "out")
    command(line, "-o", "whole")

    assert numbers[0] == 50
    assert Path("out/run.json").read_bytes() == Path("whole/run.json").read_bytes()  # checksums
    assert sorted(path.name for path in Path().iterdir()) == ["out", "study", "whole"]


def test_the_same_command_resumes_after_a_kill(command, study, monkeypatch):
    line = LINES["compare"].format(study)
    killed = subprocess.run([sys.executable, "-c", KILLED, *line.split(), "-o", "out"])
    assert killed.returncode == -signal.SIGKILL
    assert_resumes(command, line, monkeypatch)


def test_ctrl_c_stops_cleanly_and_the_same_command_resumes(command, study, monkeypatch):
    def press(number):
        if number == 50:
            raise KeyboardInterrupt

    line = LINES["bootstrap"].format(study)
    with monkeypatch.context() as patch:
        watch_replicates(patch, press)
        assert "Stopped" in command(line, "-o", "out", status=130).err
    assert_resumes(command, line, monkeypatch)
