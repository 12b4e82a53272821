"""What can be simulated of Windows and macOS, on which the tests have not been run."""

import os
import subprocess
import sys
from pathlib import Path

# No fork, no affinity, a rename that never replaces, and no UTF-8 unless it is asked for.
LIKE_WINDOWS = """
import os, types, warnings
from syntrophy._resample import engine, pools
from syntrophy.cli.main import status_of

def rename(old, new, replace=os.rename):
    if os.path.exists(new):
        raise FileExistsError(new)
    replace(old, new)

os.rename, pools.sys, engine._FORK_SECONDS = rename, types.SimpleNamespace(platform="win32"), 0
for name in ("fork", "sched_getaffinity"):
    vars(os).pop(name, None)
warnings.filterwarnings("error", category=EncodingWarning, module="syntrophy")
for line in LINES:
    assert status_of(line.split()) == 0, line
"""


def test_a_comparison_needs_neither_fork_nor_utf_8_by_default(command, study):
    sheet = Path("study/metadata.tsv")
    sheet.write_text(sheet.read_text("utf-8").replace("\ta\t", "\t健康\t"), "utf-8", newline="\r\n")
    line = f"compare {study} --by group --method clr-pearson --permutations 39"
    lines = ["--help", f"{line} --no-report -o out", f"{line} -o out", "export out -o out.gexf"]
    script = f"LINES = {lines}{LIKE_WINDOWS}"
    legacy = {"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [sys.executable, "-X", "warn_default_encoding", "-c", script]
    done = subprocess.run(words, env={**os.environ, **legacy, "LC_ALL": "C"}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode("cp1252")[-2000:]
    assert b"\\u5065" in done.stdout
    command(line, "-o", "usual")
    assert Path("out/run.json").read_bytes() == Path("usual/run.json").read_bytes()  # checksums
