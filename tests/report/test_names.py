import pandas as pd
import pytest

from syntrophy.core.errors import listing
from syntrophy.report.names import LONGEST, short_names

SEQUENCE = "TACGGAGGATCCGAGCGTTATCCGGATTTATTGGGTTTAAAGGGAGCGTAG" * 5


def names(ids, table="taxa", **ranks):
    nodes = pd.DataFrame({"feature": ids, "table": table, **ranks})
    return list(short_names(nodes, list(ranks))["name"])


@pytest.mark.parametrize(
    ("feature", "genus", "species", "name"),
    [
        ("326792", "g__Blautia", "s__", "Blautia"),
        ("OTU_7", "Blautia", "obeum", "Blautia obeum"),
        ("ASV3", "Faecalibacterium", "prausnitzii", "F. prausnitzii"),
        (SEQUENCE, "Dorea", "uncultured bacterium", "Dorea"),
        ("4b5eeb300368260019c1fbc7a3c718fc", None, None, "4b5eeb30"),
        ("d__Bacteria;p__Firmicutes_A;f__Lachnospiraceae;g__", None, None, "Lachnospiraceae"),
        ("d__Bacteria;f__Lachnospiraceae;g__Blautia_A", None, None, "Blautia_A"),
        ("k__Bacteria|g__Dorea|s__Dorea_longicatena", None, None, "Dorea longicatena"),
        ("My isolate", "Dorea", None, "My isolate"),
    ],
)
def test_a_feature_is_called_by_its_lowest_named_rank(feature, genus, species, name):
    assert names([feature], genus=[genus], species=[species]) == [name]


def test_features_of_one_genus_are_told_apart_by_their_ids():
    assert names(["OTU1", "OTU2"], genus="Dorea") == ["Dorea OTU1", "Dorea OTU2"]


def test_names_are_short_and_distinct_whatever_the_ids():
    ids = [SEQUENCE, SEQUENCE + "A", "x" * 99 + "a", "x" * 99 + "b", "lysine", "lysine"]
    found = names(ids, table=["taxa"] * 5 + ["serum"])
    assert len(set(found)) == 6
    assert max(map(len, found)) <= LONGEST + 4
    assert found[4:] == ["lysine (taxa)", "lysine (serum)"]
    assert not any("TACG" in name for name in found)


def test_notes_cut_lineages_and_sequences_short():
    family = "d__Bacteria;p__Firmicutes_A;c__Clostridia;f__Lachnospiraceae"
    ids = [f"{family};g__Blautia", f"{family};g__", "ACGT" * 60, "x" * 50]
    assert listing(ids).split(", ") == [
        "...;g__Blautia",
        "...;f__Lachnospiraceae;g__",
        "ACGTACGTAC...CGTACGTACGTACGT",
        "x" * 50,
    ]
