"""Objects of other libraries, and their files, give the same study as clean text."""

import sys
import tracemalloc
from pathlib import Path

import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import syntrophy as sy

DATA = Path(__file__).parents[1] / "data"
COUNTS, METADATA, TAXONOMY = (
    pd.read_csv(DATA / f"inputs/clean/{name}.tsv", sep="\t", index_col=0)
    for name in ("counts", "metadata", "taxonomy")
)
FRAME = COUNTS.T


def assert_clean(study, name="taxa", *, described=False):
    table = study.tables[name]
    assert (list(table.samples), list(table.features.index)) == (list(COUNTS), list(FRAME))
    np.testing.assert_array_equal(table.dense(), FRAME)
    assert (table.scale, table.compositional) == ("counts", True)
    if described:
        assert table.features.to_numpy().tolist() == TAXONOMY.to_numpy().tolist()
        assert study.metadata[list(METADATA)].to_numpy().tolist() == METADATA.to_numpy().tolist()


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.reset_index(),
        FRAME.astype("Int64"),
        FRAME.astype(str),
        FRAME.astype(pd.SparseDtype(int, 0)),
        COUNTS,
    ],
    ids=["plain", "ids in a column", "nullable", "text", "sparse", "turned"],
)
def test_data_frame(frame):
    assert_clean(sy.read(frame, metadata=METADATA[::-1], taxonomy=TAXONOMY), described=True)


def test_the_callers_data_is_neither_changed_nor_shared():
    frame = FRAME.astype(float).mask(FRAME == 0)
    array = frame.to_numpy(copy=True)
    for given in (frame, array):
        table = sy.read(given, empty="zero").tables["taxa"]
        assert not np.shares_memory(table.values, np.asarray(given))
        assert np.isnan(np.asarray(given)).sum() == 19


def test_a_bare_matrix_has_samples_in_rows_and_is_never_paired_by_position():
    table = sy.read(sparse.coo_matrix(FRAME)).tables["taxa"]
    assert sparse.issparse(table.values)
    np.testing.assert_array_equal(table.dense(), FRAME)
    with pytest.raises(sy.InputError, match="no sample in common"):
        sy.read(FRAME.to_numpy(), metadata=METADATA)


def test_biom_table():
    lineages = [{"taxonomy": ranks} for ranks in TAXONOMY.to_numpy().tolist()]
    table = biom.Table(
        COUNTS.values, COUNTS.index, FRAME.index, lineages, METADATA.to_dict("records")
    )
    assert_clean(sy.read(table), described=True)


def test_a_large_sparse_biom_file_is_never_made_dense(tmp_path):
    values = sparse.random_array((20_000, 5_000), density=2e-4, rng=0, format="csr").ceil() * 3
    ids = (
        [f"{kind}{n}" for n in range(size)] for kind, size in zip("FS", values.shape, strict=True)
    )
    with h5py.File(tmp_path / "big.biom", "w") as file:
        biom.Table(sparse.csr_matrix(values), *ids).to_hdf5(file, "test")
    tracemalloc.start()
    table = sy.read(tmp_path / "big.biom").tables["taxa"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (table.values != values.T).nnz == 0
    assert peak < 8 * 20_000 * 5_000 / 20


@pytest.mark.parametrize("file", ["study.rds", "workspace.rda"])
def test_phyloseq(file):
    assert_clean(sy.read(DATA / "phyloseq" / file), described=True)


def test_r_matrix():
    assert_clean(sy.read(DATA / "phyloseq/matrix.rds"))
    assert_clean(sy.read(DATA / "phyloseq/workspace.rda", sheet="counts"))


def test_parquet(tmp_path):
    COUNTS.reset_index().to_parquet(tmp_path / "counts.parquet")
    METADATA.to_parquet(tmp_path / "samples.parquet")
    study = sy.read(
        tmp_path / "counts.parquet", metadata=tmp_path / "samples.parquet", taxonomy=TAXONOMY
    )
    assert_clean(study, described=True)


def test_an_absent_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(sy.InputError, match=r"pip install rdata$"):
        sy.read(DATA / "phyloseq/study.rds")


def annotated():
    anndata = pytest.importorskip("anndata")
    values = sparse.csr_matrix(FRAME)
    return anndata.AnnData(values, METADATA.copy(), TAXONOMY.copy(), layers={"twice": 2 * values})


def test_anndata(tmp_path):
    annotated().write_h5ad(tmp_path / "study.h5ad")
    for given in (annotated(), tmp_path / "study.h5ad"):
        assert_clean(sy.read(given), described=True)
        assert sy.read(given, sheet="twice").tables["taxa"].depth.sum() == 2 * 95624


@pytest.mark.filterwarnings("ignore:From 0.4:FutureWarning")  # MuData's own constructor
def test_mudata(tmp_path):
    mudata = pytest.importorskip("mudata")
    levels = np.log1p(FRAME.iloc[:20, :3]).set_axis(["butyrate", "acetate", "lactate"], axis=1)
    study = mudata.MuData({"gut": annotated(), "acids": mudata.AnnData(levels)})
    study.obs["site"] = "north"
    study.write(tmp_path / "study.h5mu")
    for given in (study, tmp_path / "study.h5mu"):
        ours = sy.read(given)
        assert_clean(ours, "gut", described=True)
        assert (ours.tables["acids"].shape, ours.tables["acids"].scale) == ((20, 3), "continuous")
        assert set(ours.metadata) == {*METADATA, "site"}
