"""Expression with alterations of the same genes, and with the reactions of a small network."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from support import study_of

import syntrophy as sy
from examples import Example

_FOLDER = tempfile.TemporaryDirectory()
# The way through X makes waste that nothing takes up, and the loop P-Q lies apart from any path.
REACTIONS = {
    "short": "A T",
    "ab": "A B",
    "bt": "B T",
    "bc": "B C",
    "tc": "T C",
    "ax": "A X waste",
    "xy": "X Y",
    "yt": "Y T",
    "pq": "P Q",
    "qp": "Q P",
}


@cache
def altered_genes(genes=20, samples=80):
    """G0 rises with gains and falls with methylation."""
    rng = np.random.default_rng(0)
    gains, methylated = rng.random((2, samples, genes)) < 0.35
    expression = rng.standard_t(4, (samples, genes))
    expression[:, 0] += 3.0 * gains[:, 0] - 3.0 * methylated[:, 0]
    tables = {"expression": expression, "gains": 1 * gains, "methylated": 1 * methylated}
    frames = {k: pd.DataFrame(v).add_prefix("G").add_prefix("S", axis=0) for k, v in tables.items()}
    frames["gains"] = frames["gains"].iloc[::-1, ::-1]
    return Example(sy.read(frames), {"settings": {"lowering": "methylated"}})


def changed_reactions(up=("bc", "ax", "xy", "yt", "pq", "qp"), down=("short",)):
    sides = {name: text.split() for name, text in REACTIONS.items()}
    columns = {name: dict.fromkeys(own[1:], 1) | {own[0]: -1} for name, own in sides.items()}
    pd.DataFrame(columns).to_csv(path := Path(_FOLDER.name) / "stoichiometry.csv")
    treated = np.tile([0, 1], 20)
    noise = np.repeat(np.random.default_rng(0).normal(size=(20, len(sides))), 2, axis=0)
    shifts = np.outer(treated, [3 * (name in up) - 3 * (name in down) for name in sides])
    values = pd.DataFrame(noise + shifts, columns=list(sides)).add_prefix("S", axis=0)
    settings = {"stoichiometry": path, "source": "A", "target": "T", "reversible": "tc"}
    study = study_of(values, "continuous", {"treated": treated})
    return Example(study, {"formula": "treated", "settings": settings})


EXAMPLES = {"cnamet": altered_genes, "flux-path": changed_reactions}
