"""Every file in tests/data/inputs gives the outcome that its README states."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import SHARED, needs_shared

import syntrophy as sy

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
FORMS, BAD = INPUTS / "forms", INPUTS / "bad"
COUNTS_FILE, METADATA_FILE = INPUTS / "clean/counts.tsv", INPUTS / "clean/metadata.tsv"
COUNTS = pd.read_csv(COUNTS_FILE, sep="\t", index_col=0).T
METADATA, TAXONOMY, ALIASES = (
    pd.read_csv(INPUTS / f"clean/{name}.tsv", sep="\t", index_col=0)
    for name in ("metadata", "taxonomy", "feature_aliases")
)


def matrix(study, alias=None):
    """Return the table in the clean order, after checking that it has nothing else."""
    frame = study.tables["taxa"].to_frame()
    assert frame.shape == COUNTS.shape
    return frame.loc[COUNTS.index, ALIASES[alias] if alias else COUNTS.columns].to_numpy()


def assert_same(ours, expected):
    assert list(ours.columns) == list(expected.columns)
    assert ours.to_numpy().tolist() == expected.to_numpy().tolist()


def assert_noted(study, *parts):
    for part in parts:
        assert part in " ".join(study.notes)


def test_clean_files_need_no_note():
    study = sy.read(COUNTS_FILE, metadata=METADATA_FILE, taxonomy=INPUTS / "clean/taxonomy.tsv")
    assert study.notes == ()
    assert matrix(study).sum() == 95624
    assert_same(study.metadata, METADATA)
    assert_same(study.tables["taxa"].features, TAXONOMY)
    assert set(study.sources) == {"taxa", "metadata", "taxonomy"}


@pytest.mark.parametrize("metadata", [None, METADATA_FILE], ids=["alone", "with metadata"])
@pytest.mark.parametrize(
    ("file", "alias", "noted"),
    [
        ("samples_in_rows.csv", None, ["Samples are in rows"]),
        ("biom_convert.tsv", None, []),
        ("biom_v1_sparse.biom", None, []),
        ("biom_v1_dense.biom", None, []),
        ("biom_v2_hdf5.biom", None, []),
        ("qiime2_table.qza", None, []),
        ("dada2_write_csv.csv", "dada2", []),
        ("dada2_write_table.tsv", "dada2", []),
        ("dada2_write_table_spaces.txt", "dada2", []),
        ("mothur.shared", "mothur", []),
        ("bracken_combined.tsv", "bracken", ["S01.bracken_num"]),
        ("humann_pathabundance.tsv", "humann", ["UNMAPPED", "UNINTEGRATED", "28 rows"]),
        ("workbook_title_row.xlsx", None, ["'counts'", "2 rows"]),
        ("semicolon_decimal_comma.csv", None, []),
        ("utf8_bom_crlf.csv", None, []),
        ("utf16_excel.txt", None, []),
        ("counts.tsv.gz", None, []),
    ],
)
def test_form_gives_the_same_counts(file, alias, noted, metadata):
    study = sy.read(FORMS / file, metadata=metadata)
    np.testing.assert_array_equal(matrix(study, alias), COUNTS)
    table = study.tables["taxa"]
    assert (table.scale, table.compositional) == ("counts", True)
    assert_noted(study, *noted)
    if metadata:
        assert_same(study.metadata.loc[METADATA.index], METADATA)


@pytest.mark.parametrize(
    ("file", "alias", "noted"),
    [
        ("metaphlan4_merged.tsv", "metaphlan_species", ["species rows"]),
        ("metaphlan3_merged.tsv", "metaphlan_species", ["species rows", "S24_profile"]),
        ("semicolon_decimal_comma_percent.csv", None, ["not counts"]),
    ],
)
def test_form_gives_the_same_proportions(file, alias, noted):
    study = sy.read(FORMS / file, metadata=METADATA_FILE)
    values = matrix(study, alias)
    expected = COUNTS.div(COUNTS.sum(axis=1), axis=0)
    np.testing.assert_allclose(values / values.sum(axis=1, keepdims=True), expected, atol=1e-6)
    assert study.tables["taxa"].scale == "proportions"
    assert_noted(study, *noted)


def test_another_stacked_rank_can_be_chosen():
    table = sy.read(FORMS / "metaphlan4_merged.tsv", rank="genus").tables["taxa"]
    assert sorted(table.features["genus"]) == sorted(set(TAXONOMY["genus"]))


@pytest.mark.parametrize(
    ("table", "taxonomy", "alias", "ranks"),
    [
        ("biom_convert.tsv", None, None, 7),
        ("biom_v1_sparse.biom", None, None, 7),
        ("biom_v1_dense.biom", None, None, 7),
        ("biom_v2_hdf5.biom", None, None, 6),
        ("workbook_title_row.xlsx", None, None, 7),
        ("counts.tsv.gz", "workbook_title_row.xlsx", None, 7),
        ("metaphlan4_merged.tsv", None, "metaphlan_species", 7),
        ("qiime2_table.qza", "qiime2_taxonomy.qza", None, 7),
        ("dada2_write_csv.csv", "dada2_taxonomy.csv", "dada2", 7),
        ("mothur.shared", "mothur.cons.taxonomy", "mothur", 6),
    ],
)
def test_form_gives_the_same_taxonomy(table, taxonomy, alias, ranks):
    features = (
        sy.read(FORMS / table, taxonomy=taxonomy and FORMS / taxonomy).tables["taxa"].features
    )
    assert_same(features.loc[ALIASES[alias] if alias else TAXONOMY.index], TAXONOMY.iloc[:, :ranks])


@pytest.mark.parametrize(
    ("table", "metadata"),
    [
        ("biom_v1_dense.biom", None),
        ("workbook_title_row.xlsx", None),
        ("counts.tsv.gz", "workbook_title_row.xlsx"),
        ("counts.tsv.gz", "qiime2_metadata.tsv"),
        ("counts.tsv.gz", "semicolon_decimal_comma_metadata.csv"),
        ("counts.tsv.gz", "utf8_bom_crlf_metadata.csv"),
        ("counts.tsv.gz", "metadata_shuffled.tsv"),
        ("counts.tsv.gz", "metadata_extra_samples.tsv"),
        ("numeric_ids_counts.tsv", "numeric_ids_metadata.tsv"),
        ("numeric_ids_samples_in_rows.csv", "numeric_ids_metadata.tsv"),
        ("r_mangled_counts.csv", "r_mangled_metadata.tsv"),
    ],
)
def test_form_gives_the_same_metadata(table, metadata):
    study = sy.read(FORMS / table, metadata=metadata and FORMS / metadata)
    np.testing.assert_array_equal(study.tables["taxa"].dense(), COUNTS)
    assert_same(study.metadata.loc[study.samples], METADATA)


@pytest.mark.parametrize("file", ["numeric_ids_counts.tsv", "numeric_ids_samples_in_rows.csv"])
def test_ids_that_look_like_numbers_stay_as_written(file):
    samples = sy.read(FORMS / file).samples
    assert list(samples[:7]) == ["001", "01", "1", "1e5", "100000", "1.10", "1.1"]


@pytest.mark.parametrize(
    ("file", "sizes", "noted"),
    [
        ("metadata_extra_samples.tsv", {"control": 12, "treated": 12}, ["BLANK1, S25, S26"]),
        ("metadata_group_none.tsv", {"None": 12, "Antibiotic": 12}, []),
        ("metadata_group_na.tsv", {"NA": 12, "EU": 12}, ["'NA' was read as a label"]),
    ],
)
def test_group_labels_are_kept(file, sizes, noted):
    study = sy.read(COUNTS_FILE, metadata=FORMS / file)
    assert study.column("group").value_counts().to_dict() == sizes
    assert_noted(study, *noted)


def test_gaps_in_metadata_are_missing_values():
    study = sy.read(COUNTS_FILE, metadata=FORMS / "metadata_missing_values.tsv")
    assert list(study.samples[study.column("group").isna()]) == ["S09"]
    assert list(study.samples[study.column("age").isna()]) == ["S02", "S20"]
    assert study.column("age").dtype == float
    study = sy.read(COUNTS_FILE, metadata=FORMS / "metadata_missing_samples.tsv")
    assert study.column("group").notna().sum() == 22
    assert_noted(study, "S04, S17")


def test_ids_rewritten_by_r_are_matched_with_a_note():
    study = sy.read(FORMS / "r_mangled_counts.csv", metadata=FORMS / "r_mangled_metadata.tsv")
    assert {"001", "Gut-13-A"} < set(study.samples)
    assert_noted(study, "24 ids", "'X001'")


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("bad/duplicate_feature_ids.tsv", ["ASV03", "4 and 10"]),
        ("bad/duplicate_sample_ids.tsv", ["'S05'"]),
        ("bad/metadata_duplicate_sample_ids.tsv", ["S07"]),
        ("bad/negative_counts.tsv", ["ASV06", "S11", "-12"]),
        ("bad/text_cell.tsv", ["ASV10", "S08", "n.d."]),
        ("bad/empty_cells.tsv", ["ASV02", "S03", " 3 "]),
        ("bad/metadata_no_common_samples.tsv", ["patient_A", "S01"]),
        ("bad/truncated.tsv", ["Line 10", "11", "25"]),
        ("bad/truncated.tsv.gz", ["incomplete"]),
        ("bad/truncated.qza", ["incomplete"]),
        ("bad/truncated.biom", ["incomplete"]),
        ("bad/header_only.tsv", ["no features"]),
        ("forms/qiime2_taxonomy.qza", ["FeatureData[Taxonomy]", "--taxonomy"]),
        ("clean/count.tsv", ["Did you mean 'counts.tsv'"]),
    ],
)
def test_bad_file_is_refused_by_name_and_place(file, named):
    path = INPUTS / file
    given = {"tables": COUNTS_FILE, "metadata" if "metadata" in file else "tables": path}
    with pytest.raises(sy.InputError) as error:
        sy.read(**given)
    for part in [path.name, *named]:
        assert part in str(error.value)


def test_empty_samples_and_constant_taxa_are_left_out_of_a_fit():
    network = sy.fit(sy.read(BAD / "all_zero_sample.tsv"), "clr-pearson", workers=1)
    assert "S13" in " ".join(network.run.notes)
    assert set(network.edges["n"]) == {23}
    network = sy.fit(sy.read(BAD / "constant_taxon.tsv"), "clr-pearson", workers=1)
    assert all(name in " ".join(network.run.notes) for name in ("ASV15", "ASV16"))
    assert set(network.nodes["feature"]) == set(COUNTS.columns)


def test_a_group_of_two_is_refused_only_when_splitting():
    study = sy.read(COUNTS_FILE, metadata=BAD / "metadata_group_of_two.tsv")
    assert len(sy.fit(study, "clr-pearson", workers=1).nodes) == 14
    with pytest.raises(sy.InputError, match="'treated' has 2"):
        sy.fit(study, "clr-pearson", by="group", workers=1)


def test_awkward_names_stay_intact():
    path = BAD / "awkward_feature_names.tsv"
    table = sy.read(path).tables["taxa"]
    expected = pd.read_csv(path, sep="\t", keep_default_na=False)["feature_id"]
    assert list(table.features.index) == list(expected)
    np.testing.assert_array_equal(table.dense(), COUNTS)


@pytest.mark.parametrize("file", ["biom_v1_sparse.biom", "biom_v2_hdf5.biom", "qiime2_table.qza"])
def test_sparse_files_stay_sparse(file):
    assert isinstance(sy.read(FORMS / file).tables["taxa"].values, sparse.csr_array)


@needs_shared
@pytest.mark.parametrize(
    ("file", "shape", "scale", "compositional"),
    [
        ("amgut1/counts.tsv", (289, 127), "counts", True),
        ("amgut2/counts.tsv", (296, 138), "counts", True),
        ("qiita_1925/table.biom", (407, 3738), "counts", True),
        ("hmp2/bacteria.tsv", (47, 45), "counts", True),
        ("hmp2/proteins.tsv", (47, 43), "counts", True),
        ("qmp/abundances.tsv", (106, 91), "continuous", True),
        ("kim_adenomas/genera.counts.tsv", (240, 499), "counts", True),
        ("kim_adenomas/mtb.tsv", (240, 462), "continuous", False),
        ("kostic_infants/genera.counts.tsv", (103, 584), "counts", True),
        ("kostic_infants/mtb.tsv", (103, 184), "continuous", False),
        ("jacobs_families/genera.counts.tsv", (90, 508), "counts", True),
        ("jacobs_families/mtb.tsv", (90, 4626), "continuous", False),
    ],
)
def test_public_table_is_understood_whatever_its_file_is_called(
    file, shape, scale, compositional, tmp_path
):
    (tmp_path / "x").write_bytes((SHARED / "data" / file).read_bytes())
    (table,) = sy.read(tmp_path / "x").tables.values()
    assert (table.shape, table.scale, table.compositional) == (shape, scale, compositional)


@needs_shared
def test_public_studies_have_their_taxonomy_metadata_and_gaps():
    folder = SHARED / "data/kostic_infants"
    files = [folder / "genera.counts.tsv", folder / "mtb.tsv"]
    study = sy.read(files, metadata=folder / "metadata.tsv", subject="Subject")
    assert study.column("Subject").nunique() == 19
    assert "Actinomyces" in set(study.tables["genera"].features["genus"])
    assert np.isnan(study.tables["mtb"].values).sum() == 1129
    folder = SHARED / "data/amgut2"
    study = sy.read(
        folder / "counts.tsv", metadata=folder / "metadata.tsv", taxonomy=folder / "taxonomy.tsv"
    )
    assert study.notes == ()
    assert study.column("BMI").dtype == float
    assert study.column("SEASONAL_ALLERGIES").value_counts()["None"] == 12
    first = study.tables["taxa"].features.loc["326792"]
    assert first["genus"] == "Faecalibacterium"
    assert pd.isna(first["species"])
