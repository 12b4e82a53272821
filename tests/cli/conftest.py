import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

import syntrophy as sy
from syntrophy.cli.commands.simulate import write_simulation
from syntrophy.cli.main import status_of


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *words, status=0):
        outcome = Outcome(status_of([*shlex.split(line), *map(str, words)]), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def study(command):
    """Write a small study into the folder "study", and return the words that read it."""
    simulation = sy.simulate(
        samples={"a": 40, "b": 40}, features=15, omics={"mtb": 4}, covariate_effect=0.2, seed=3
    )
    write_simulation(simulation, {"seed": 3}, Path("study"))
    return "study/counts.tsv --metadata study/metadata.tsv --taxonomy study/taxonomy.tsv"
