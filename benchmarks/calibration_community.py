"""How often the community models reject at 5% when the labels of real studies are permuted.

python -m benchmarks.calibration_community RUNS METHOD [KEY=VALUE ...]

With ``direct=label``, the permuted column acts on each taxon of ``latent-variable`` directly.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import public
from syntrophy._resample.relabel import Relabelling

# A study, its subjects, the column to permute, and a real term that stays in the model.
SCENARIOS = [
    ("kim_adenomas", None, "Study.Group", "Gender"),
    ("kostic_infants", "Subject", "Study.Group", "Age"),
    ("kostic_infants", "Subject", "Age", "Study.Group"),
]


def permuted(study: sy.Study, column: str, subject: str | None, rng: np.random.Generator):
    """Return the study with a column ``label``, moved between subjects or within them."""
    codes, levels = pd.factorize(study.metadata[column])
    subjects = None if subject is None else pd.factorize(study.metadata[subject])[0]
    label = levels[Relabelling.of(codes, subjects, None).draw(rng)]
    return replace(study, metadata=study.metadata.assign(label=label))


def rejections(result: sy.Effects) -> dict[str, float]:
    """Return the shares of the permuted column's tests that reject."""
    effects = result.effects[result.effects["term"].str.startswith("label")]
    if "selected" in effects:
        return {"anything selected": effects["selected"].any()}
    tests = result.tests[result.tests["term"].str.startswith("label")]
    found = {"community": (tests["p_value"].dropna() <= 0.05).mean()}
    if "r_hat" in tests:
        found["converged"] = tests["converged"].mean()
    for part, rows in effects.dropna(subset="p_value").groupby("part"):
        found[f"taxa, {part}"] = (rows["p_value"] <= 0.05).mean()
    if len(effects):
        found["any q <= 0.05"] = (effects["q_value"] <= 0.05).groupby(effects["term"]).any().mean()
    return found


def main(runs: str, method: str, *changes: str) -> None:
    """Print a line for each scenario."""
    settings = dict(change.split("=") for change in changes)
    for name, subject, column, other in SCENARIOS:
        files = public(f"{name}/genera.counts.tsv"), public(f"{name}/metadata.tsv")
        study, rng = sy.read(files[0], metadata=files[1], subject=subject), np.random.default_rng(1)
        formula = other if settings.get("direct") == "label" else f"label + {other}"
        options = {"formula": formula, "settings": settings, "workers": 1}
        found = pd.DataFrame(
            rejections(sy.fit(permuted(study, column, subject, rng), method, seed=run, **options))
            for run in range(int(runs))
        )
        print(method, *changes, name, column, found.mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
