from collections import Counter

import numpy as np
import pytest

from syntrophy._resample.relabel import Relabelling


def design(groups, subjects=None, strata=None):
    return Relabelling.of(
        *(text and np.array(list(text), int) for text in (groups, subjects, strata))
    )


def text(labels):
    return "".join(map(str, labels))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (("0011",), {"0101", "0110", "1001", "1010", "1100"}),
        (("012",), {"021", "102", "120", "201", "210"}),
        (("0101", None, "0011"), {"0110", "1001", "1010"}),
        (("0011", "0101"), {"0110", "1001", "1100"}),
        (("00011", "00122"), {"00100", "11000"}),
        (("010011", "001122"), {"100011", "011100", "101100"}),
        (("001101", "001123", "010100"), {"110001", "001110", "110010"}),
    ],
    ids=["free", "three", "strata", "pairs", "subjects", "pairs and subjects", "across strata"],
)
def test_exactly_the_labellings_that_the_design_allows_are_listed_and_drawn(columns, expected):
    relabelling, rng = design(*columns), np.random.default_rng(0)
    assert text(relabelling.observed) == columns[0]
    assert sorted(map(text, relabelling.others())) == sorted(expected)
    assert relabelling.count() == len(expected) + 1
    drawn = Counter(text(relabelling.draw(rng)) for _ in range(400 * relabelling.count()))
    assert set(drawn) == expected | {columns[0]}
    assert all(330 < times < 470 for times in drawn.values())


def test_weights_give_each_group_the_same_mix_of_strata():
    relabelling = design("00010111", None, "00001111")
    weights, groups = relabelling.weights(), relabelling.observed
    shares = [weights[:4][groups[:4] == g].sum() / weights[groups == g].sum() for g in (0, 1)]
    assert shares == pytest.approx([0.5, 0.5])
