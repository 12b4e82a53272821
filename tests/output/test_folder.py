import json
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import syntrophy as sy
from syntrophy.core.result import Result, Run
from syntrophy.io.writing.typed_table import read_typed, write_typed

SAVED_V1 = Path(__file__).parents[1] / "data" / "saved" / "v1"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Unforeseen(Result):
    scores: pd.DataFrame
    axes: tuple[str, ...] = ()
    share: float = 0.0


def assert_same(loaded, saved):
    assert type(loaded) is type(saved)
    assert list(loaded.details) == list(saved.details)
    for name, table in saved.details.items():
        assert_frame_equal(loaded.details[name], table, check_exact=True)
    for field in fields(saved):
        ours, theirs = getattr(loaded, field.name), getattr(saved, field.name)
        if isinstance(theirs, pd.DataFrame):
            assert_frame_equal(ours, theirs, check_exact=True)
        elif field.name != "details":
            assert ours == theirs


def test_a_network_comes_back_exactly(any_network, tmp_path):
    assert_same(sy.load(any_network.save(tmp_path / "out", report=False)), any_network)


def test_a_comparison_saved_in_format_1_still_opens(tmp_path):
    saved = sy.load(SAVED_V1)

    assert isinstance(saved, sy.Comparison)
    assert (saved.groups, saved.run.method, saved.run.seed) == (("a", "b"), "clr-pearson", 1)
    assert saved.taxonomy == ("phylum", "family", "genus")
    assert len(saved.differential_edges) > 0
    tables = {**vars(saved), **saved.details}
    for path in SAVED_V1.glob("*.tsv"):
        written = pd.read_csv(path, sep="\t")
        assert_frame_equal(tables[path.stem][list(written)], written, check_dtype=False)
    assert_same(sy.load(saved.save(tmp_path / "again")), saved)


@pytest.mark.parametrize("kind", ["Factors", "Clusters", "Effects"])
def test_the_other_results_of_format_1_open_whole(kind, tmp_path):
    folder = SAVED_V1.with_name(f"v1-{kind.lower()}")

    saved = sy.load(folder)

    assert type(saved) is getattr(sy, kind)
    tables = {**vars(saved), **saved.details}
    paths = list(folder.glob("*.tsv"))
    assert len(paths) > 1
    for path in paths:
        written = pd.read_csv(path, sep="\t")
        assert tables[path.stem].shape == written.shape
        numbers = written.select_dtypes("number")
        assert_frame_equal(tables[path.stem][list(numbers)].astype(float), numbers.astype(float))
    assert_same(sy.load(saved.save(tmp_path / "again")), saved)


def test_a_network_without_edges_keeps_its_columns_and_their_types(awkward, tmp_path):
    empty = replace(awkward, edges=awkward.edges.iloc[:0])
    assert_same(sy.load(empty.save(tmp_path / "out", report=False)), empty)


def test_a_new_type_of_result_is_saved_with_every_dtype(tmp_path):
    scores = pd.DataFrame(
        {
            "=text": ["", None, "NA"],
            "object": pd.Series(["1", np.nan, "x"], dtype=object),
            "mixed": pd.Series([True, "True", -1.5], dtype=object),
            "float": [np.inf, np.nan, 5e-324],
            "single": np.array([0.1, 1 / 3, -0.0], np.float32),
            "small": np.array([1, -2, 3], np.int8),
            "huge": np.array([2**64 - 1, 0, 1], np.uint64),
            "nullable": pd.array([2**62 + 1, None, -1], "Int64"),
            "maybe": pd.array([True, None, False], "boolean"),
            "ordered": pd.Categorical(["b", None, "=a"], ["b", "=a", "c"], ordered=True),
            "coded": pd.Categorical([2, 1, 2]),
        }
    )
    details = {name: pd.DataFrame({"x": [np.nan, k]}) for k, name in enumerate(["../x", "scores"])}
    saved = Unforeseen(
        run=Run("fit", "x"), scores=scores, axes=("a",), share=1 / 3, details=details
    )

    assert_same(sy.load(saved.save(tmp_path / "out", report=False)), saved)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


TEXT = st.text(
    st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'=\"\r\n\t ")
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.none() | TEXT, st.floats()), min_size=1, max_size=5), TEXT)
def test_any_text_and_any_float_come_back(tmp_path_factory, rows, name):
    table = pd.DataFrame(rows, columns=["text", f"{name}_"]).astype({"text": "string"})
    path = tmp_path_factory.getbasetemp() / "table.tsv"
    described = json.loads(json.dumps(write_typed(table, path)))
    assert_frame_equal(read_typed(path, described), table, check_exact=True)


def test_no_cell_of_a_saved_table_would_run_in_a_spreadsheet(grouped, tmp_path):
    for path in grouped.save(tmp_path / "out", report=False).glob("*.tsv"):
        text = pd.read_csv(path, sep="\t", keep_default_na=False).select_dtypes(exclude="number")
        cells = [str(cell) for cell in [*text, *text.to_numpy().ravel()]]
        assert "'=SUM(1)" in cells
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2, from a newer syntrophy"),
        ({"result": "Novelty"}, "type 'Novelty'"),
        ({"format": "other"}, "not written by syntrophy"),
        ({"files": {"../edges.tsv": ""}}, "damaged"),
        ({"tables": {"edges": {"file": "../edges.tsv"}}}, "damaged"),
        ({"tables": None}, "damaged"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_refused(awkward, tmp_path, change, message):
    record = awkward.save(tmp_path / "out", report=False) / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(sy.InputError, match=message):
        sy.load(tmp_path / "out")


def test_a_table_that_was_cut_short_or_lost_is_named(awkward, tmp_path):
    edges = awkward.save(tmp_path / "out", report=False) / "edges.tsv"
    edges.write_bytes(edges.read_bytes()[:-2])
    with pytest.raises(sy.InputError, match=r"edges\.tsv: it was edited or cut short"):
        sy.load(tmp_path / "out")
    edges.unlink()
    with pytest.raises(sy.InputError, match=r"edges\.tsv: No such file"):
        sy.load(tmp_path / "out")
    with pytest.raises(sy.InputError, match=r"has no run\.json"):
        sy.load(tmp_path)


def test_windows_line_ends_do_not_matter(awkward, tmp_path):
    for path in awkward.save(tmp_path / "out", report=False).iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(sy.load(tmp_path / "out"), awkward)
