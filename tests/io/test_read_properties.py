"""Any table reads back the same from any form, and a damaged file gives only our error."""

import bz2
import gzip
import lzma
from contextlib import suppress
from pathlib import Path

import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import syntrophy as sy
from syntrophy.io.writing.guard import guard, guard_text, unguard, unguard_text, write_table

FORMS = Path(__file__).parents[1] / "data" / "inputs" / "forms"
seeded = settings(max_examples=15, derandomize=True, deadline=None, database=None)

ids = st.text("abZ019 _.,;:|'\"=+-@#<>()\\éβ", min_size=1, max_size=8).filter(
    lambda name: name == name.strip() and name.strip("\"'#")
)


@st.composite
def tables(draw):
    """Draw a table with features in rows."""
    features = draw(st.lists(ids, min_size=2, max_size=9, unique=True))
    samples = draw(st.lists(ids, min_size=2, max_size=9, unique=True))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    shape = len(features), len(samples)
    values = random.poisson(10 ** random.uniform(-1, 5, shape))
    if draw(st.booleans()):
        values = random.normal(size=shape) * 10.0 ** random.integers(-9, 9, shape)
    return pd.DataFrame(values, pd.Index(features, name="feature_id"), samples)


def as_biom(frame):
    return biom.Table(frame.to_numpy(), list(frame.index), list(frame.columns))


def write_hdf5(frame, path):
    with h5py.File(path, "w") as file:
        as_biom(frame).to_hdf5(file, "test")


def write_workbook(frame, path):
    options = {"options": {"strings_to_formulas": False}}
    with path.open("wb") as file:
        frame.to_excel(file, engine="xlsxwriter", engine_kwargs=options)


def text(pack=bytes, encoding="utf-8", **style):
    return lambda frame, path: path.write_bytes(pack(guard(frame).to_csv(**style).encode(encoding)))


WRITERS = {
    "ours": lambda frame, path: write_table(frame, path, index=True),
    "csv, gzip": text(gzip.compress),
    "semicolons, bzip2": text(bz2.compress, sep=";", decimal=",", lineterminator="\r\n"),
    "R, xz": text(lzma.compress, sep=" ", quoting=2, index_label=False),
    "UTF-16": text(encoding="utf-16", sep="\t"),
    "BIOM 1": lambda frame, path: path.write_text(as_biom(frame).to_json("test")),
    "BIOM 2": write_hdf5,
    "Excel": lambda frame, path: write_workbook(guard(frame), path),
    "Parquet": lambda frame, path: frame.to_parquet(path),
}
# These two writers round: biom to six decimals, XlsxWriter to 16 digits.
ROUNDING = {"BIOM 1": {"atol": 1e-6}, "Excel": {"rtol": 1e-15}}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@pytest.mark.parametrize("form", WRITERS)
@seeded
@given(frame=tables())
def test_any_table_reads_back_the_same(form, frame, path):
    WRITERS[form](frame, path)
    (table,) = sy.read(path, orientation="features-in-rows", scale="continuous").tables.values()
    assert list(table.samples) == list(frame.columns)
    assert list(table.features.index) == list(frame.index)
    np.testing.assert_allclose(table.dense().T, frame, **{"rtol": 0} | ROUNDING.get(form, {}))


@pytest.mark.parametrize("file", sorted(path.name for path in FORMS.iterdir()))
def test_a_damaged_file_gives_our_error_or_a_study(file, path):
    data = (FORMS / file).read_bytes()
    role = next((role for role in ("metadata", "taxonomy") if role in file), "tables")
    random = np.random.default_rng(len(data))
    refused = 0
    for start, length in zip(random.integers(len(data), size=3), (1, 9, 200), strict=True):
        cut = data[:start]
        for damaged in (cut, cut + data[start + length :], data[: length // 9]):
            path.write_bytes(damaged)
            refused += 1
            with suppress(sy.InputError):
                sy.read(**{"tables": FORMS / "counts.tsv.gz", role: path})
                refused -= 1
    assert refused >= 3


@settings(seeded, max_examples=200)
@given(st.text("'=+-@ \t1e.a", max_size=5))
def test_the_guard_is_reversible_and_leaves_no_formula(cell):
    guarded = guard_text(cell)
    assert unguard_text(guarded) == cell
    if guarded.lstrip().startswith(("=", "+", "-", "@")):
        assert np.isfinite(float(guarded)) or "e" in guarded


def test_written_tables_guard_text_but_not_numbers(tmp_path):
    frame = pd.DataFrame({"=name": ["=SUM(1)", "'+x", None], "value": [-1.5, 2, 3]})
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=name,value\n'=SUM(1),-1.5\n''+x,2.0\n,3.0\n"
    assert unguard(guard(frame)).equals(frame)
