"""The command ``demo``."""

from pathlib import Path

import syntrophy as sy
from syntrophy.cli.commands.simulate import write_simulation
from syntrophy.cli.options import OutputFolder
from syntrophy.cli.terminal import command_line, say, wrapped

_SEED = 2
_SCENARIO = {
    "samples": {"healthy": 300, "disease": 260},
    "features": 70,
    "graph": "cluster",
    "depth": {"healthy": (8_000, 60_000), "disease": (5_000, 40_000)},
    "rewired": 5,
    "shift": 0.5,
    "covariate_effect": 0.3,
}


def demo(*, output: OutputFolder = Path("syntrophy-demo")) -> list[str]:
    """Simulate a study of two groups, and compare their networks.

    Parameters
    ----------
    output
        Receives the folders "study" and "results".
    """
    study, results = (output.expanduser() / name for name in ("study", "results"))
    simulation = sy.simulate(like=None, seed=_SEED, **_SCENARIO)
    write_simulation(simulation, {"seed": _SEED}, study)
    words = ["compare", str(study / "counts.tsv")]
    for option in ("metadata", "taxonomy"):
        words += [f"--{option}", str(study / f"{option}.tsv")]
    words += ["--by", "group", "--groups", *simulation.by_group, "--adjust", "age"]
    words += ["-o", str(results)]
    n_samples, n_taxa = simulation.study.tables["taxa"].shape
    say(
        wrapped(
            f"Simulated {n_taxa} gut taxa in {n_samples} people. The groups differ in sequencing "
            f"depth, in some abundances, and in the associations of {_SCENARIO['rewired']} taxa. "
            f"The truth is in {study / 'planted_edges.tsv'}. Now running:"
        )
    )
    say(f"\n  {command_line(words)}\n")
    return words
