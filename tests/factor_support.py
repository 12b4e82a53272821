"""The peers' numbers for three simulated tables, and checks of the factor methods."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from examples.factors import study_of
from scipy import stats

import syntrophy as sy

FOLDER = Path(__file__).parent / "data" / "factors"
FRAME = pd.read_csv(FOLDER / "tables.tsv", sep="\t")
PEERS = {k: np.array(v) for k, v in json.loads((FOLDER / "peers.json").read_text()).items()}
Y = FRAME["y"].to_numpy()


def table(name):
    return FRAME.filter(regex=f"^{name}").to_numpy()


def fit(names, method, **settings):
    sheet = {"y": Y, "third": np.digitize(Y, [-1, 1])}
    study = study_of({name: table(name) for name in names}, sheet)
    return sy.fit(study, method, settings={"components": 2, **settings})


def numbers(frame):
    return frame.filter(like="factor_").to_numpy()


def assert_parallel(ours, theirs, tolerance=1e-6):
    ours, theirs = (matrix / np.linalg.norm(matrix, axis=0) for matrix in (ours, theirs))
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=tolerance)


def assert_rare(p_values, level=0.05):
    count = int((np.array(p_values) <= level).sum())
    assert stats.binom.sf(count - 1, len(p_values), level) > 0.005, count
