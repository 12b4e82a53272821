"""How the predictors score when the labels of real studies are permuted among subjects.

Run ``python -m benchmarks.calibration_prediction [ROUNDS [METHOD ...]]``.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import public
from syntrophy.models.prediction.base import Predictor


def permuted(study: sy.Study, name: str, rounds: int) -> pd.DataFrame:
    """Return the held-out AUC and its interval in each round."""
    rng, rows = np.random.default_rng(0), []
    label = study.metadata.groupby("Subject")["Study.Group"].first()
    for seed in range(rounds):
        shuffled = study.metadata["Subject"].map(label.set_axis(rng.permutation(label.index)))
        null = replace(study, metadata=study.metadata.assign(label=shuffled))
        result = sy.fit(null, name, formula="label", seed=seed, workers=1)
        rows.append(result.details["performance"].iloc[0])
    return pd.DataFrame(rows)


def main(rounds: str = "100", *names: str) -> None:
    """Print, by method and study, the mean AUC and how often its interval lay above chance."""
    everyone = [name for name, own in sy.presets().items() if isinstance(own.method, Predictor)]
    studies = [
        sy.read(
            public(f"{cohort}/genera.counts.tsv"),
            metadata=public(f"{cohort}/metadata.tsv"),
            subject="Subject",
        )
        for cohort in ("kim_adenomas", "kostic_infants")
    ]
    for name in names or everyone:
        row = f"| `{name}` | {rounds} |"
        for study in studies:
            found = permuted(study, name, int(rounds))
            row += f" {found['estimate'].mean():.3f} | {(found['low'] > 0.5).sum()} |"
        print(row, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
