"""Priors of arcs that a classifier learns."""

import numpy as np
import pandas as pd
import pytest
from dag_support import arcs_of, sampled, study_with

import syntrophy as sy
from syntrophy.core.errors import InputError
from syntrophy.networks.bayesian.hill_climb import HillClimb

NAMES = "abcdefghijklmnopqrstuvwx"
TRUE, FALSE = ([NAMES[k : k + 2] for k in range(first, 23, 2)] for first in (0, 1))
STUDY = study_with(values=sampled(" ".join(TRUE), n=200, slope=0.22))


def evidence(gap):
    """Return the study's arcs unlabelled, and 80 labelled ones from elsewhere."""
    rng, known = np.random.default_rng(0), np.arange(80) % 4 == 0
    pairs = [*map(tuple, TRUE + FALSE), *((f"p{k}", f"q{k}") for k in range(80))]
    real = np.r_[[1] * len(TRUE), [0] * len(FALSE), known]
    return pd.DataFrame(pairs, columns=["source", "target"]).assign(
        known=np.r_[[np.nan] * 23, known],
        papers=gap * real + rng.normal(size=103),
        nearby=rng.choice(["yes", "no", ""], 103),
    )


def test_good_evidence_finds_weak_arcs_and_noise_changes_nothing():
    plain = arcs_of(sy.fit(STUDY, "hill-climb"))

    good, noise = (sy.fit(STUDY, "hill-climb", settings={"evidence": evidence(g)}) for g in (4, 0))

    assert len(arcs_of(good) & set(TRUE)) >= len(plain & set(TRUE)) + 4
    assert not arcs_of(good) & set(FALSE)
    assert (noise.details["prior"]["probability"][:23] == 0.5).all()
    assert arcs_of(noise) == plain


def test_a_file_and_a_saved_result_hold_the_same_evidence(tmp_path):
    frame, path = evidence(4).round(3), tmp_path / "evidence.csv"
    frame.rename(columns=str.title).to_csv(path, sep=";", decimal=",", index=False)

    sy.fit(STUDY, "hill-climb", settings={"evidence": path}).save(tmp_path / "out")

    again = HillClimb.model_validate(sy.load(tmp_path / "out").run.settings)
    assert again.evidence == HillClimb(evidence=frame).evidence


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (evidence(1).drop(columns="known"), "must have the columns"),
        (evidence(1).assign(known=1), "not 103 and 0"),
        (evidence(1).assign(known=2), "must be 1 for an arc"),
        (evidence(1).assign(papers="many"), "'many' is no number"),
        (pd.concat([evidence(1)] * 2), "two rows"),
    ],
)
def test_bad_evidence_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        HillClimb(evidence=frame)
