"""The forms in which users bring a study, through the command."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import syntrophy as sy

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
COUNTS, METADATA = INPUTS / "clean/counts.tsv", INPUTS / "clean/metadata.tsv"
QUICK = "--method clr-pearson --no-report -o out"
# Each row of the folder's own README: the file, what it is, and the right outcome.
ROWS = re.findall(
    r"^\| `((?:forms|bad)/.+?)` \| (.+) \| (.+) \|$",
    (INPUTS / "README.md").read_text("utf-8"),
    re.M,
)
OUTCOMES = {name: outcome for name, _, outcome in ROWS}
PARTNERS = {
    name: found[1] for name, what, _ in ROWS if (found := re.search("Partner: `(.+)`", what))
}


def with_outcome(*starts):
    return [name for name, outcome in OUTCOMES.items() if outcome.startswith(starts)]


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0, keep_default_na=False)


def files(name):
    """Return the words that read a file together with its partner."""
    partner = {sheet: counts for counts, sheet in PARTNERS.items()}.get(name)
    if "metadata" in name:
        return [INPUTS / partner if partner else COUNTS, "--metadata", INPUTS / name]
    return [INPUTS / name, "--metadata", INPUTS / PARTNERS[name] if name in PARTNERS else METADATA]


def test_the_readme_lists_every_file():
    assert set(OUTCOMES) == {f"{p.parent.name}/{p.name}" for p in INPUTS.glob("[fb]*/*")}


@pytest.mark.parametrize("name", with_outcome("Same matrix", "Same proportions"))
def test_a_table_converts_to_the_clean_one_and_is_fitted(command, name):
    command("convert -o table.tsv", *files(name))
    found, clean = table("table.tsv"), table(COUNTS)
    if set(found) == set(clean):
        found = found[clean.columns]
    if OUTCOMES[name].startswith("Same proportions"):
        found, clean = found / found.sum(), clean / clean.sum()
    else:
        assert {dtype.kind for dtype in found.dtypes} == {"i"}
    np.testing.assert_allclose(
        sorted(found.values.tolist()), sorted(clean.values.tolist()), atol=1e-6
    )

    command(f"fit --by group {QUICK}", *files(name))
    assert len(sy.load("out").nodes) == 28


@pytest.mark.parametrize("name", with_outcome("Same metadata"))
def test_a_sample_sheet_converts_to_the_clean_one(command, name):
    command("convert -o table.tsv --metadata-output sheet.tsv", *files(name))
    assert table("sheet.tsv").values.tolist() == table(METADATA).values.tolist()


@pytest.mark.parametrize("name", with_outcome("Same taxonomy"))
def test_a_taxonomy_converts_to_the_clean_one(command, name):
    partners = {"dada2": "forms/dada2_write_csv.csv", "mothur": "forms/mothur.shared"}
    counts = next((INPUTS / path for tool, path in partners.items() if tool in name), COUNTS)
    command("convert -o a.tsv --taxonomy-output b.tsv", counts, "--taxonomy", INPUTS / name)
    clean = table(INPUTS / "clean/taxonomy.tsv").rename(columns=str.lower)
    assert list(table("b.tsv")["genus"]) == list(clean["genus"])


@pytest.mark.parametrize("name", with_outcome("Works", "Two groups"))
def test_what_was_dropped_or_assumed_is_said(command, name):
    said = command(f"compare --by group --adjust age --permutations 9 {QUICK}", *files(name)).out
    for word in re.findall(r"`(\w+)`", OUTCOMES[name].partition("with a note")[2].split(";")[0]):
        assert word in said
    assert len(sy.load("out").groups) == 2


@pytest.mark.parametrize("line", ["inspect", "convert -o a.tsv", f"compare --by group {QUICK}"])
@pytest.mark.parametrize("name", with_outcome("Error"))
def test_a_bad_file_is_named_and_nothing_is_written(command, name, line):
    said = command(line, *files(name), status=2).err
    for word in [Path(name).name, *re.findall(r"`(\w+)`", OUTCOMES[name].split(";")[0])]:
        assert word in said
    assert not list(Path().iterdir())


def test_a_group_of_two_is_refused_but_can_be_pooled(command):
    words = files("bad/metadata_group_of_two.tsv")
    assert "'treated' has 2" in command(f"compare --by group {QUICK}", *words, status=2).err
    command(f"fit {QUICK}", *words)


def test_awkward_names_stay_text_in_every_output(command):
    words = files("bad/awkward_feature_names.tsv")
    names = list(table(words[0]).index)
    command("fit --method clr-pearson --figures svg -o out", *words)
    for suffix in ("gexf", "cyjs", "xlsx", "csv"):
        command(f"export out -o net.{suffix}")
    command("convert -o table.csv", *words)

    assert list(sy.load("out").nodes["feature"]) == names
    assert list(sy.read("table.csv").tables["taxa"].features.index) == names
    assert list(nx.read_graphml("out/network.graphml")) == list(nx.read_gexf("net.gexf")) == names
    nodes = json.loads(Path("net.cyjs").read_text())["elements"]["nodes"]
    assert [node["data"]["id"] for node in nodes] == names
    cells = openpyxl.load_workbook("net.xlsx")["nodes"]["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]
    assert not ElementTree.parse("out/network.svg").findall(".//{*}script")
    (script,) = (name for name in names if "<script" in name)
    assert script not in Path("out/report.html").read_text("utf-8")
    for path in ("net.csv", "table.csv"):
        assert not pd.read_csv(path).iloc[:, 0].str.match("[-=+@]").any()
