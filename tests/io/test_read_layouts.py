"""Tables as users lay them out give the same study as clean ones, or a message."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import syntrophy as sy
from syntrophy.io import limits

CLEAN = Path(__file__).parents[1] / "data" / "inputs" / "clean"
COUNTS, METADATA, TAXONOMY = (
    pd.read_csv(CLEAN / f"{name}.tsv", sep="\t", index_col=0)
    for name in ("counts", "metadata", "taxonomy")
)
TEXT = COUNTS.to_csv()
LINES = TEXT.splitlines()
LINEAGES = TAXONOMY.agg(";".join, axis=1)


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def assert_clean(study):
    frame = study.tables["taxa"].to_frame().T
    assert list(frame.index) == list(COUNTS.index)
    assert list(frame.columns) == list(COUNTS.columns)
    np.testing.assert_array_equal(frame, COUNTS)
    assert study.tables["taxa"].scale == "counts"


def with_totals(frame):
    frame = frame.assign(Total=frame.sum(axis=1))
    return pd.concat([frame, frame.sum().to_frame("Grand Total").T])


LAYOUTS = {
    "padding": "\n,,\n" + "\n".join(f",,{line},," for line in LINES) + "\n,,,\n\n",
    "title and footnote": f"Table S1. Reads, by sample\nMade,today\n\n{TEXT}\nSource: our lab\n",
    "totals": with_totals(COUNTS).to_csv(),
    "totals, turned": with_totals(COUNTS.T).to_csv(),
    "unnamed totals": TEXT + "," + ",".join(map(str, COUNTS.sum())),
    "totals under another name": COUNTS.T.assign(Reads=COUNTS.sum()).to_csv(),
    "row numbers": COUNTS.reset_index().to_csv(),
    "row numbers, turned": COUNTS.T.reset_index(names="animal").to_csv(index_label="No."),
    "row numbers from R": COUNTS.reset_index().to_csv(index_label=False, sep=" ", quoting=2),
    "R's short header, padded": "\n".join([LINES[0].partition(",")[2] + ",", *LINES[1:]]),
    "ranks after": COUNTS.join(TAXONOMY).to_csv(),
    "ranks before the id": TAXONOMY.join(COUNTS.reset_index().set_index(COUNTS.index)).to_csv(
        index=False
    ),
    "lineage with semicolons": COUNTS.assign(taxonomy=LINEAGES).to_csv(),
    "sample sheet before": METADATA.join(COUNTS.T).to_csv(),
    "sample sheet after": COUNTS.T.join(METADATA).assign(reads_kept=7.5).to_csv(),
    "groups under the header": "\n".join(
        [LINES[0], ",".join(["group", *METADATA["group"]]), *LINES[1:]]
    ),
    "groups over the header": ",".join(["group", *METADATA["group"]]) + "\n" + TEXT,
    "ids last": COUNTS.assign(OTU=COUNTS.index).to_csv(index=False),
    "units under the header": "\n".join([LINES[0], ",reads" * 24, *LINES[1:]]),
    "stray spaces": TEXT.replace(",", " , "),
    "aligned with spaces": COUNTS.reset_index().to_string(index=False),
    "all quoted": COUNTS.to_csv(quoting=1),
    "thousands with commas": COUNTS.map("{:,}".format).to_csv(),
    "thousands with points": COUNTS.map("{:,}".format).to_csv(sep=";").replace(",", "."),
    "header repeated": "\n".join([*LINES[:5], LINES[0], *LINES[5:]]),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "long": COUNTS.T.rename_axis("Sample").stack().rename("Abundance").to_csv(),
    "unclassified share": TEXT + "UNCLASSIFIED" + ",0.5" * 24,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_gives_the_clean_table(layout, file):
    assert_clean(sy.read(file(LAYOUTS[layout])))
    assert_clean(sy.read(file(LAYOUTS[layout]), metadata=CLEAN / "metadata.tsv"))


def test_columns_beside_the_counts_become_taxonomy_and_metadata(file):
    for layout in ("ranks after", "lineage with semicolons"):
        features = sy.read(file(LAYOUTS[layout])).tables["taxa"].features
        assert features.to_numpy().tolist() == TAXONOMY.to_numpy().tolist()
    metadata = sy.read(file(LAYOUTS["sample sheet before"])).metadata
    assert metadata[METADATA.columns].to_numpy().tolist() == METADATA.to_numpy().tolist()
    groups = sy.read(file(LAYOUTS["groups over the header"])).column("group")
    assert list(groups) == list(METADATA["group"])


def test_a_workbook_may_start_with_notes(tmp_path):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Simulated", "2024"]}).to_excel(book, sheet_name="Sheet1")
        with_totals(COUNTS).to_excel(book, sheet_name="Sheet2", startrow=3, startcol=2)
        METADATA.to_excel(book, sheet_name="Sheet3")
    study = sy.read(path, metadata=path)
    assert_clean(study)
    assert list(study.column("bmi")) == list(METADATA["bmi"])
    with pytest.raises(sy.InputError, match="Did you mean 'Sheet2'"):
        sy.read(path, sheet="sheet 2")


def test_lineages_that_end_early_are_not_taken_for_stacked_ranks():
    ids = ["k__B", "k__B;p__F", "k__B;p__F;c__C", "k__B;p__F;c__D", "k__B;p__G"]
    frame = COUNTS.T.iloc[:, [13, 10, 0, 1, 2]].set_axis(ids, axis=1)
    assert sy.read(frame).tables["taxa"].shape == (24, 5)


def test_orientation_is_asked_for_when_nothing_tells(file):
    values = np.random.default_rng(0).poisson(50, (9, 9))
    frame = pd.DataFrame(values, list("abcdefghi"), list("jklmnopqr"))
    path = file(frame.to_csv())
    with pytest.raises(sy.InputError, match="--orientation"):
        sy.read(path)
    assert sy.read(path, orientation="features-in-rows").samples[0] == "j"
    assert sy.read(path, metadata=pd.DataFrame({"x": 1}, frame.index)).samples[0] == "a"
    study = sy.read({"unclear": path, "clear": frame.T})
    assert study.tables["unclear"].samples[0] == "j"


def test_a_table_without_a_header_is_refused(file):
    with pytest.raises(sy.InputError, match="no header"):
        sy.read(file("\n".join(LINES[1:])))


def test_a_row_with_a_cell_too_many_is_named(file):
    with pytest.raises(sy.InputError, match="Line 4 has 26 cells, but the header has 25"):
        sy.read(file(TEXT.replace("ASV03,", "ASV03,3,")))
    with pytest.raises(sy.InputError, match="Line 25 has 16 cells, but the header has 15"):
        sy.read(file(COUNTS.T.to_csv().replace("S24,", "S24,3,")))


def test_a_comma_that_could_mean_two_things_is_asked_about(file):
    path = file((COUNTS % 999 + 1000).map("{:,}".format).to_csv(sep="\t"))
    with pytest.raises(sy.InputError, match="--decimal"):
        sy.read(path)
    assert sy.read(path, decimal="point").tables["taxa"].dense()[0, 0] == 1199
    assert sy.read(path, decimal=",").tables["taxa"].dense()[0, 0] == 1.199


def test_empty_cells_are_zero_only_when_told(file):
    path = file(TEXT.replace(",0,", ",,").replace(",0,", ",n.d.,"))
    assert_clean(sy.read(path, empty="zero"))
    (table,) = sy.read(path, empty="missing").tables.values()
    assert np.isnan(table.values).any()
    assert (table.scale, table.compositional) == ("continuous", False)


def test_options_go_to_the_table_that_they_name(file):
    paths = {"a": file(TEXT), "b": file(TEXT.replace("ASV01", "ASVł").encode("cp1250"), "b.csv")}
    study = sy.read(paths, compositional={"b": False}, encoding={"b": "cp1250"})
    assert [table.compositional for table in study.tables.values()] == [True, False]
    assert study.read_options["encoding"] == {"b": "cp1250"}
    assert study.tables["b"].features.index[0] == "ASVł"
    with pytest.raises(sy.InputError, match="no table 'c'"):
        sy.read(paths, scale={"c": "counts"})
    with pytest.raises(sy.InputError, match="Did you mean 'orientation'"):
        sy.read(paths, orient="samples-in-rows")


def test_tables_with_the_same_feature_ids_keep_their_own_taxonomy(file):
    paths = [file(TEXT, "gut.csv"), file(TEXT, "skin.counts.csv")]
    study = sy.read(paths, taxonomy={"skin": TAXONOMY})
    assert [len(study.tables[name].features.columns) for name in ("gut", "skin")] == [0, 7]


def test_tables_with_no_sample_in_common_are_refused():
    with pytest.raises(sy.InputError, match="no sample in common"):
        sy.read({"a": COUNTS.T, "b": COUNTS.T.rename(index="other {}".format)})


SHEETS = {
    "id last": METADATA.assign(specimen=METADATA.index).to_csv(index=False),
    "row numbers": METADATA.reset_index().to_csv(),
    "R's short header": METADATA.to_csv(index_label=False, sep=" ", quoting=2),
    "title": "Our cohort, 2024\n\n" + METADATA.to_csv(sep=";", decimal=","),
    "turned": METADATA.T.to_csv(),
    "lower-case ids": METADATA.rename(index=str.lower).to_csv(),
    "typed in two cases": METADATA.to_csv().replace("S02,treated", "S02,Treated "),
    "line break in a note": METADATA.assign(remark='see\n"log", p. 2').to_csv(),
    "row pasted twice": pd.concat([METADATA, METADATA[:1]]).to_csv(),
}


@pytest.mark.parametrize("layout", SHEETS)
def test_sample_sheet_layout_gives_the_clean_metadata(layout, file):
    study = sy.read(COUNTS.T, metadata=file(SHEETS[layout]))
    for name, column in METADATA.items():
        assert list(study.column(name)) == list(column)


def test_row_numbers_never_pair_samples_by_position(file):
    counts = COUNTS.T.set_axis(range(1, 25))
    sheet = METADATA.assign(animal=range(1, 25))[::-1].set_axis(range(1, 25))
    study = sy.read(counts, metadata=file(sheet.to_csv()))
    assert list(study.column("age")) == list(METADATA["age"])
    with pytest.raises(sy.InputError, match="no sample in common"):
        sy.read(counts, metadata=file(METADATA.reset_index().to_csv()))


def test_numeric_ids_after_row_numbers_are_the_ids(file):
    counts = COUNTS.T.set_axis(range(101, 125)).reset_index(names="animal")
    study = sy.read(file(counts.to_csv()))
    assert (study.samples[0], study.tables["taxa"].shape) == ("101", (24, 14))


def test_a_taxonomy_given_as_metadata_does_not_turn_the_table():
    with pytest.raises(sy.InputError, match="look like taxa"):
        sy.read(CLEAN / "counts.tsv", metadata=CLEAN / "taxonomy.tsv")


def test_ranks_alone_make_the_ids(file):
    features = sy.read(file(TAXONOMY.join(COUNTS).to_csv(index=False))).tables["taxa"].features
    assert list(features.index) == list(LINEAGES)
    assert features.to_numpy().tolist() == TAXONOMY.to_numpy().tolist()


def test_mass_and_retention_time_are_not_samples(file):
    peaks = (COUNTS / 7).rename(index=lambda name: f"peak{name[3:]}")
    study = sy.read({"x": file(peaks.assign(**{"m/z": 101.5, "RT [min]": 2.5}).to_csv())})
    assert list(study.samples) == list(COUNTS.columns)


def test_ids_are_not_matched_loosely_where_two_would_fit():
    counts = COUNTS.T.iloc[:4].set_axis(["a.1", "b.1", "c", "d"])
    sheet = pd.DataFrame({"x": range(5)}, ["a-1", "a_1", "b-1", "c", "d"])
    assert list(sy.read(counts, metadata=sheet).column("x").fillna(-1)) == [-1, 2, 3, 4]


def test_na_among_labels_is_missing_and_codes_stay_text(file):
    sheet = METADATA.assign(subject=[f"{n:03}" for n in range(24)])
    study = sy.read(COUNTS.T, metadata=file(sheet.to_csv().replace("S02,treated", "S02,NA")))
    assert study.column("group").isna().sum() == 1
    assert study.column("subject").iloc[7] == "007"


@pytest.mark.parametrize(
    "lineage",
    [
        "d__Bacteria; p__Firmicutes; c__; o__uncultured; f__Lachnospiraceae",
        "D_0__Bacteria;D_1__Firmicutes;D_2__;D_3__;D_4__Lachnospiraceae;__",
        "k__Bacteria.p__Firmicutes.f__Lachnospiraceae",
        "Root;Bacteria;Firmicutes;NA;unknown;Lachnospiraceae;Lachnospiraceae_unclassified;",
        "d:Bacteria(1.00),p:Firmicutes(0.99),f:Lachnospiraceae(0.80)",
    ],
)
def test_lineages_of_each_database_give_the_same_ranks(lineage):
    study = sy.read(COUNTS.T, taxonomy=pd.DataFrame({"Taxon": lineage}, COUNTS.index))
    expected = {"kingdom": "Bacteria", "phylum": "Firmicutes", "family": "Lachnospiraceae"}
    assert study.tables["taxa"].features.iloc[0].to_dict() == expected


def unnamed(values):
    return pd.DataFrame(np.asarray(values)).add_prefix("v")


NOISE = np.random.default_rng(1).lognormal(size=(24, 14))
SHARES = COUNTS.T.div(COUNTS.sum(), axis=0)


@pytest.mark.parametrize(
    ("name", "frame", "scale", "compositional"),
    [
        ("x", unnamed(COUNTS.T), "counts", True),
        ("x", unnamed(SHARES), "proportions", True),
        ("x", SHARES.iloc[:, 2:] * 100, "proportions", True),
        ("x", COUNTS.T * NOISE, "continuous", True),
        ("x", np.log(SHARES + 1e-4), "continuous", False),
        ("x", COUNTS.T > 5, "binary", False),
        ("x", unnamed(NOISE), "continuous", False),
        ("x", unnamed(np.round(NOISE * 1e6)), "continuous", False),
        ("x", unnamed(np.where(NOISE < 0.3, np.nan, NOISE)), "continuous", False),
        ("metabolites", unnamed(COUNTS.T), "continuous", False),
        ("x", unnamed(NOISE * (NOISE > 1)).add_suffix(" acid"), "continuous", False),
    ],
)
def test_scale_is_told_from_values_and_names(name, frame, scale, compositional):
    table = sy.read({name: frame}).tables[name]
    assert (table.scale, table.compositional) == (scale, compositional)
    np.testing.assert_array_equal(table.dense(), frame)


def test_archives_that_unpack_past_the_limit_are_refused(file, monkeypatch):
    packed = [file(gzip.compress(TEXT.encode()), "a.gz"), file("", "a.zip")]
    with zipfile.ZipFile(packed[1], "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../table.csv", TEXT)
    for path in packed:
        assert_clean(sy.read(path))
    monkeypatch.setattr(limits, "MAX_BYTES", len(TEXT) - 1)
    for path in packed:
        with pytest.raises(sy.InputError, match="unpacks to"):
            sy.read(path)
    with pytest.raises(sy.InputError, match="the limit"):
        sy.read(file(TEXT))


def test_tables_past_the_limits_are_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FEATURES", 13)
    with pytest.raises(sy.InputError, match="14 features"):
        sy.read(file(TEXT))
    monkeypatch.setattr(limits, "machine_memory", lambda: 5400)
    with pytest.raises(sy.InputError, match="350 cells"):
        sy.read(file(TEXT))


def test_a_job_too_large_names_the_loosest_filter_that_fits(monkeypatch):
    study = sy.read(unnamed(np.triu(np.full((30, 30), 2))))  # feature k occurs k + 1 times
    monkeypatch.setattr(limits, "machine_memory", lambda: 100)
    limits.check_memory(study, 10, lambda p: p * p)
    with pytest.raises(sy.InputError, match=r"filter\.min_samples=21 keeps 10 features"):
        limits.check_memory(study, 30, lambda p: p * p)
