"""Describe a benchmark, and run a peer program on the same input. Needs a POSIX system."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import syntrophy as sy

SHARED = Path(os.environ.get("SYNTROPHY_SHARED", Path(__file__).resolve().parents[2] / "shared"))
DATA = SHARED / "data"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
PEER_SECONDS = "SYNTROPHY_PEER_SECONDS"
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Timed(NamedTuple):
    """An answer and what it cost."""

    answer: Any
    cpu_seconds: float
    peak_mb: float


class UnavailableError(Exception):
    """A peer or a public study is not on this machine."""


class StoppedError(Exception):
    """A peer was stopped after the CPU seconds in ``args[0]``."""


@dataclass(frozen=True)
class Case:
    """One job, done by us and by a peer.

    ``load`` makes the input and is not timed. ``ours`` and ``peer`` both receive it. ``agree``
    receives the two answers, and returns whether they agree and a few words on how closely.
    ``target`` is the ratio of the peer's CPU time to ours that we want.
    """

    name: str
    load: Callable[[], Any]
    ours: Callable[[Any], Any]
    peer_name: str
    peer: Callable[[Any], Timed]
    agree: Callable[[Any, Any], tuple[bool, str]]
    target: float = 2


# A child starts with its parent's peak memory, so a small parent stands between us and the peer.
_LAUNCHER = """
import os, resource, sys
limit, *command = sys.argv[1:]
if int(limit):
    resource.setrlimit(resource.RLIMIT_CPU, (int(limit), int(limit)))
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
print("\\n", os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def run_program(command: Sequence[str | Path], folder: Path) -> Timed:
    """Run a program on one thread in ``folder``; the answer is what it printed."""
    if shutil.which(command[0]) is None:
        raise UnavailableError(f"{command[0]} is not installed")
    limit = os.environ.get(PEER_SECONDS, "0")
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", _LAUNCHER, limit, *command],
        cwd=folder,
        env=os.environ | ONE_THREAD,
        stderr=subprocess.STDOUT,
        text=True,
    )
    printed, _, last = output.rstrip().rpartition("\n")
    status, seconds, peak = map(float, last.split())
    if status < 0 < int(limit):  # ended by a signal
        raise StoppedError(seconds)
    if status:
        raise RuntimeError(f"{command[0]} failed:\n{printed[-2000:]}")
    return Timed(printed, seconds, peak / MAXRSS_PER_MB)


# Several peers call gc() in their inner loops, which would flatter us.
_R_SCRIPT = """
packages <- c({packages}, "jsonlite")
if (!all(packages %in% .packages(all.available = TRUE))) quit()
for (name in packages) suppressMessages(library(name, character.only = TRUE))
unlockBinding("gc", baseenv())
assign("gc", function(...) invisible(NULL), envir = baseenv())
for (file in Sys.glob("*.tsv")) assign(
  sub(".tsv", "", file, fixed = TRUE),
  as.matrix(read.delim(file, row.names = 1, check.names = FALSE, colClasses = c(id = "character")))
)
{setup}
spent <- system.time(for (round in seq_len({repeats})) fit <- {{ {timed} }})
write_json(
  list(answer = {{ {answer} }}, seconds = (spent[["user.self"]] + spent[["sys.self"]]) / {repeats}),
  "result.json", digits = NA, auto_unbox = TRUE, na = "null"
)
"""


def run_r(
    packages: Sequence[str],
    timed: str,
    answer: str = "fit",
    *,
    setup: str = "",
    repeats: int = 1,
    **matrices: pd.DataFrame,
) -> Timed:
    """Time R code, leaving out start-up, ``setup`` and reading.

    Each DataFrame becomes an R matrix of the same name. The value of ``timed`` is called ``fit``;
    the value of ``answer`` comes back through JSON.
    """
    names = ", ".join(json.dumps(name) for name in packages)
    script = _R_SCRIPT.format(
        packages=names, setup=setup, timed=timed, answer=answer, repeats=repeats
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, frame in matrices.items():
            frame.to_csv(folder / f"{name}.tsv", sep="\t", index_label="id")
        (folder / "peer.R").write_text(script)
        process = run_program(["Rscript", "peer.R"], folder)
        if not (folder / "result.json").exists():
            raise UnavailableError(f"R lacks one of {names}")
        result = json.loads((folder / "result.json").read_text())
    return Timed(result["answer"], result["seconds"], process.peak_mb)


def public(path: str) -> Path:
    """Return a file of the public studies, which are not part of the project."""
    if not (DATA / path).exists():
        raise UnavailableError(f"{DATA / path} is missing")
    return DATA / path


def counts(study: sy.Study) -> pd.DataFrame:
    """Return the only table of a study, with samples in rows."""
    (table,) = study.tables.values()
    return table.to_frame()


def amgut1() -> sy.Study:
    """Return the American Gut table of 127 taxa and 289 samples."""
    return sy.read(public("amgut1/counts.tsv"))


def qiita_500() -> sy.Study:
    """Return the 500 most prevalent taxa of qiita_1925, in samples with 1,000 reads or more."""
    frame = counts(sy.read(public("qiita_1925/table.biom")))
    frame = frame[frame.sum(axis=1) >= 1000]
    return sy.read(frame.iloc[:, np.argsort(-(frame > 0).sum().to_numpy(), kind="stable")[:500]])


def same_edges(network: sy.Network, pairs: Any, at_least: float = 0.98) -> tuple[bool, str]:
    """Judge a network against a peer's pairs of feature ids by their Jaccard index."""
    ours = set(map(frozenset, zip(network.edges["source"], network.edges["target"], strict=True)))
    theirs = set(map(frozenset, pairs))
    jaccard = len(ours & theirs) / max(len(ours | theirs), 1)
    return jaccard >= at_least, f"{len(ours)} and {len(theirs)} edges, Jaccard {jaccard:.3f}"
