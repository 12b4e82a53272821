import inspect
import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numba
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import syntrophy as sy
from syntrophy.cli.main import app
from syntrophy.cli.options import assigned
from syntrophy.cli.terminal import announcing_compilation


def read():
    files = {name: f"study/{name}.tsv" for name in ("metadata", "taxonomy")}
    return sy.read("study/counts.tsv", **files)


def test_fit_saves_what_python_returns(command, study):
    said = command(
        f"fit {study} --method clr-pearson --set select.at=0.2 --adjust age "
        "--analysis modules=louvain --seed 4 --figures svg -o out"
    ).out
    network = sy.fit(read(), "clr-pearson", settings={"select.at": 0.2}, adjust="age", seed=4)
    expected, saved = sy.analyze(network, modules="louvain"), sy.load("out")

    assert len(saved.edges) > 5
    assert_frame_equal(saved.edges, expected.edges, check_exact=True)
    assert_frame_equal(saved.nodes, expected.nodes, check_exact=True)
    assert nx.read_graphml("out/network.graphml").number_of_edges() == len(saved.edges)
    assert Path("out/network.svg").is_file()
    assert "Findings" in said
    assert Path(said.splitlines()[-1].removeprefix("Report: ")).samefile("out/report.html")


@pytest.mark.parametrize(
    "verb", ["fit", "compare", "bootstrap", "sensitivity", "evaluate", "inspect"]
)
def test_every_argument_of_a_verb_is_an_option_with_the_same_default(verb):
    arguments = app[verb].assemble_argument_collection()
    options = {a.field_info.name: a.field_info.default for a in arguments}
    options |= {"settings": options.get("set"), "checkpoint": None}
    for name, parameter in list(inspect.signature(getattr(sy, verb)).parameters.items())[1:]:
        assert options[name] in (parameter.default, () if parameter.default is None else ...)


def test_evaluate_needs_no_table(command):
    said = command("evaluate --methods direct --replicates 1 --scenario features=20 -o out").out
    assert set(sy.load("out").recovery["method"]) == {"direct"}
    assert "direct" in said


def test_the_demo_runs_the_command_that_it_shows_and_finds_what_was_planted(command):
    assert "  syntrophy compare syntrophy-demo" in command("demo").out
    truth = pd.read_csv("syntrophy-demo/study/planted_edges.tsv", sep="\t")
    spread = truth.groupby(["source", "target"])["estimate"].std()
    changed = {frozenset(pair) for pair in spread.index[spread > 0]}
    edges = sy.load("syntrophy-demo/results").differential_edges
    found = set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))

    assert len(found & changed) >= 3
    assert len(found - changed) <= 1
    assert {path.name for path in Path("syntrophy-demo").iterdir()} == {"results", "study"}


def test_analyze_takes_a_saved_result_or_a_matrix(command, study):
    command(f"fit {study} --no-report --analysis hub_quantile=0.5 -o out")
    command("analyze out --analysis modules=walktrap --no-report -o out")
    analysis = sy.load("out").run.options["analysis"]
    assert (analysis["hub_quantile"], analysis["modules"]) == (0.5, "walktrap")

    command("export out --matrix -o matrix.csv")
    command("analyze matrix.csv --threshold 0.35 --no-report -o again")
    strong = sy.load("out").edges["estimate"].abs() >= 0.35
    assert 0 < len(sy.load("again").edges) == strong.sum() < len(strong)


def test_methods_lists_filters_and_explains(command):
    listed = json.loads(command("methods --json").out)
    assert [method["name"] for method in listed] == list(sy.presets())
    assert all(method.keys() >= {"name", "returns", "summary", "citation"} for method in listed)
    found = command("methods --search 'KURTZ neighbourhood'").out
    assert "spiec-easi-mb" in found
    assert "clr-pearson" not in found
    first, every = command("methods").out, command("methods --all").out
    assert first.startswith("direct ")
    assert "\nrebacca " not in first
    assert all(f"\n{name} " in f"\n{every}" for name in sy.presets())
    shown = command("methods spiec-easi-mb").out
    assert "penalty.threshold = 0.05" in shown
    assert "filter.min_samples=" in shown
    assert "Kurtz" in shown
    assert "A feature must be present in this" in command("methods spiec-easi-mb --all").out
    assert "Needs:   read counts; a formula\n" in command("methods zinb").out
    assert "At most: 30 nodes\n" in command("methods qtlnet").out
    assert command("methods --search 'column of times' --returns factors").out.startswith("n-pls")


def test_settings_are_typed_as_in_toml():
    typed = [
        "a=1",
        "b = 0.5",
        "c=true",
        "d=stars",
        'e="1"',
        "f={x=[1,2]}",
        "g=null",
        "h=2020-01-01",
    ]
    expected = [1, 0.5, True, "stars", "1", {"x": [1, 2]}, None, "2020-01-01"]
    assert assigned(typed, "--set") == dict(zip("abcdefgh", expected, strict=True))


def test_reading_options_address_one_table(command, study):
    command(
        "fit bugs=study/counts.tsv mtb=study/mtb.tsv --taxonomy bugs=study/taxonomy.tsv "
        "--scale bugs=continuous --compositional bugs=false --header-row 1 --no-report -o out"
    )
    saved = sy.load("out")
    assert saved.run.inputs["bugs"]["scale"] == "continuous"
    assert saved.nodes.groupby("table")["genus"].count().to_dict() == {"bugs": 15, "mtb": 0}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fot", 'Did you mean "fit"'),
        ("fit {study}", "--output"),
        ("fit -o out", "Give the table"),
        ("fit {study} --sed 1 -o out", "--seed"),
        ("fit {study} --seed x -o out", "--seed"),
        ("fit study/count.tsv -o out", "count.tsv"),
        ("fit {study} --method drect -o out", "Did you mean 'direct'"),
        ("fit {study} --set fdr -o out", "KEY=VALUE"),
        ("fit {study} --set fdrr=1 -o out", "Did you mean 'fdr'"),
        ("fit {study} --analysis module=leiden -o out", "Did you mean 'modules'"),
        ("fit {study} --scale cnts -o out", "--scale"),
        ("fit {study} --figures jpg -o out", "figure format 'jpg'"),
        ("fit a=study/counts.tsv a=study/mtb.tsv -o out", "a name of its own"),
        ("fit {study} -o study", "would replace study"),
        ("fit {study} -o .", "not a result of syntrophy"),
        ("compare {study} --by grup -o out", "Did you mean 'group'"),
        ("compare {study} --by group --groups a c -o out", "no group 'c'"),
        ("convert study/counts.tsv -o study/counts.tsv", "would replace"),
        ("convert study/counts.tsv -o a.tsv --taxonomy-output b.tsv", "no taxonomy"),
        ("analyze study -o out", "simulated study"),
        ("analyze study/counts.tsv -o out", "neither a square matrix"),
        ("export nowhere -o a.gexf", "no folder nowhere"),
        ("simulate --graph bnad -o out", "band"),
        ("fit {study} --method pca --analysis modules=leiden -o out", "no network to analyse"),
        ("methods drect", "Did you mean 'direct'"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(command, study, line, message):
    before = {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")}
    outcome = command(line.format(study=study), status=2)
    assert outcome.err.count("Error: ") == 1
    assert message in outcome.err
    assert {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")} == before


def test_the_destination_is_checked_before_the_study_is_read(command, study):
    command(f"fit {study} --no-report -o out")
    Path("out/network.svg").write_text("mine")
    assert "network.svg" in command("fit absent.tsv --figures svg -o out", status=2).err


def test_names_never_drive_the_terminal(command, study):
    counts = pd.read_csv("study/counts.tsv", sep="\t", index_col=0)
    counts.loc["\x1b[2J[bold]x[/bold]\u202e"] = 0
    counts.to_csv("odd.tsv", sep="\t")
    assert r"\x1b[2J[bold]x[/bold]\u202e" in command("fit odd.tsv --no-report -o out").out
    for line in ("fit odd.tsv -o out --by", "fit odd.tsv -o out --seed", ""):
        assert "\x1b" not in command(line, "\x1b[2J", status=2).err


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from syntrophy.cli.main import status_of; status_of(['compare', '--help']);"
        "print({'numpy', 'pandas', 'numba', 'pydantic'} & sys.modules.keys())"
    )
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"--permutations" in said
    assert said.splitlines()[-1] == b"set()"


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(lambda: 1), numba.njit(lambda: 2)
    for expected in (1, 0):
        with announcing_compilation():
            assert first() + second() == 3
        assert capsys.readouterr().err.count("one-off") == expected


def test_plot_draws_a_saved_result_with_options_and_a_sample_sheet(command, study):
    command("fit study/counts.tsv --method bray-curtis --no-report -o out")
    command("plot out --metadata study/metadata.tsv --set color=age --set shape=group -o one.svg")
    assert ">Age<" in Path("one.svg").read_text()
    assert "'degree'" in command("plot out degre -o two.pdf", status=2).err
    assert "svg, pdf, png" in command("plot out -o two.jpg", status=2).err
    assert {path.name for path in Path().iterdir()} == {"study", "out", "one.svg"}


def test_a_method_is_found_without_importing_the_others_and_takes_a_part_of_theirs():
    code = (
        "import sys; from syntrophy.workflow.presets import choose; choose('zinb');"
        "print('syntrophy.factors.preparation' in sys.modules);"
        "print(choose('pearson', {'transform': 'root-shares'}).method.transform.tag)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["False", "root-shares"]
