"""A label typed in two ways is one label, and a mistyped number is never a level."""

import numpy as np
import pandas as pd
import pytest

import syntrophy as sy

COUNTS = sy.simulate(samples=24, features=6).study.tables["taxa"].to_frame()


def with_column(cells):
    return sy.read(COUNTS, metadata=pd.DataFrame({"x": np.resize(cells, 24)}, COUNTS.index))


@pytest.mark.parametrize(
    ("cells", "n_levels"),
    [
        ("M F m f", 2),
        ("Yes No no yes", 2),
        ("CD cd UC", 2),
        ("Day3 day3 Day14", 2),
        ("AA Aa aa", 3),
        ("AABB Aabb aabb", 3),
        ("AB Ab ab", 3),
        ("a A b B", 4),
        ("b1 B1 b2", 3),
    ],
)
def test_case_is_ignored_in_words_but_not_in_genotypes_or_codes(cells, n_levels):
    assert with_column(cells.split()).metadata["x"].nunique() == n_levels


def test_a_taxon_is_one_taxon_however_it_is_typed():
    phyla = ["BACILLOTA", "Bacillota.", "Bacillota", "bacillota", "Bacillota_A", "Other\nphylum"]
    taxonomy = pd.DataFrame({"phylum": phyla, "genus": "Blautia"}, COUNTS.columns)
    features = sy.read(COUNTS, taxonomy=taxonomy).tables["taxa"].features
    assert list(features["phylum"]) == ["Bacillota"] * 4 + phyla[4:]
    assert list(features["genus"]) == ["Blautia"] * 6


def test_a_formula_refuses_numbers_with_a_stray_text_unless_they_are_called_labels():
    study = with_column(["45 years", *range(11)])
    with pytest.raises(sy.InputError, match="'45 years' for S1"):
        sy.fit(study, "linear", formula="x")
    assert sy.fit(study, "linear", formula="C(x)").effects["term"].nunique() == 11
