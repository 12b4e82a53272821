import json
from pathlib import Path

import pytest

import syntrophy as sy

RUN_FILE = """
command = "compare"
metadata = "metadata.tsv"
by = "group"
groups = ["b", "a"]
method = "clr-pearson"
permutations = 19
match_depth = false
report = false
output = "../from-file"

[tables]
taxa = "counts.tsv"
mtb = "mtb.tsv"

[scale]
mtb = "continuous"

[set]
select.at = 0.25

[analysis]
hubs = ["degree", "closeness"]
"""


def files(folder):
    found = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    return found | {"run.json": json.loads(found["run.json"])}


def test_a_run_file_equals_its_command_line(command, study):
    Path("study/run.toml").write_text(RUN_FILE, encoding="utf-8-sig")
    command("run study/run.toml")
    command(
        "compare taxa=study/counts.tsv mtb=study/mtb.tsv --metadata study/metadata.tsv --by group "
        "--groups b a --method clr-pearson --permutations 19 --no-match-depth --no-report "
        "--scale mtb=continuous --set select.at=0.25 -o typed --analysis",
        'hubs=["degree","closeness"]',
    )
    assert files("from-file") == files("typed")
    assert sy.load("typed").run.settings["select"]["at"] == 0.25


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("permutations", "permutation", "no key 'permutation' in study/run.toml. Did you mean"),
        ("select.at", "select.att", "Did you mean 'at'"),
        ("hubs", "hub", "Did you mean 'hubs'"),
        ("19", '"many"', "run.toml"),
        ('by = "group"', "", "--by"),
        ('by = "group"', "by = group", "line 4"),
        ('"compare"', '"compar"', "Did you mean 'compare'"),
        ('command = "compare"', "", "names no command"),
        ('"metadata.tsv"', "3", "takes a path"),
    ],
)
def test_a_mistake_in_a_run_file_is_an_error(command, study, old, new, message):
    Path("study/run.toml").write_text(RUN_FILE.replace(old, new))
    assert message in command("run study/run.toml", status=2).err
    assert not Path("from-file").exists()


@pytest.mark.parametrize(
    "line",
    [
        "fit {study} --method spiec-easi-mb --set penalty.threshold=0.1 --seed 7 --by group "
        "--analysis modules=leiden --analysis seed=2",
        "fit study/counts.tsv --scale continuous --orientation counts=features-in-rows",
        "fit bugs=study/counts.tsv mtb=study/mtb.tsv --taxonomy bugs=study/taxonomy.tsv "
        '--method \'{{type="marginal", measure="spearman"}}\'',
        "compare {study} --by group --groups b a --adjust age --permutations 19 --no-centre",
        "fit {study} --method linear --formula 'group + age'",
        "bootstrap {study} --replicates 40 --level 0.8 --seed 2",
        "sensitivity {study} --methods direct clr-pearson --grid select.at=[0.2,0.4]",
        "analyze study/planted_edges.tsv --threshold 0.1 --analysis distance=unsigned",
    ],
)
def test_the_record_of_a_run_repeats_it_exactly(command, study, line):
    command(line.format(study=study), "--no-report", "-o", "first")
    command("run first/run.json --data study --no-report -o second")
    assert files("second") == files("first")


def test_a_simulation_and_a_run_in_python_are_repeated_too(command, study):
    command("run study -o twin")
    assert files("twin") == files("study")
    command("simulate study/counts.tsv --samples 30 --seed 5 -o like")
    command("run like --data study -o twin")
    assert files("twin") == files("like")

    method = sy.networks.Neighborhood(penalty=0.2)
    sy.analyze(sy.fit(sy.read("study/counts.tsv"), method)).save("first", report=False)
    command("run first --data study --no-report -o second")
    assert files("second") == files("first")


def test_an_evaluation_is_repeated_but_for_its_times(command, study):
    command("evaluate study/counts.tsv --methods direct --samples 30 40 --replicates 1 -o first")
    command("run first --data study -o second")
    first, second = (sy.load(name).recovery.drop(columns="seconds") for name in ("first", "second"))
    assert set(first["samples"]) == {30, 40}
    assert first.equals(second)


def test_a_changed_or_missing_input_is_not_passed_off_as_the_same(command, study):
    command(f"fit {study} --no-report -o first")
    assert "--data" in command("run first -o second", status=2).err
    Path("study/counts.tsv").write_text(Path("study/counts.tsv").read_text() + "\n")
    assert "checksum differs" in command("run first --data study -o second", status=2).err
    assert str(Path.cwd()) not in json.dumps(json.loads(Path("first/run.json").read_text()))


def test_a_run_file_carries_a_formula(command, study):
    Path("study/run.toml").write_text(
        'command = "fit"\ntables = "counts.tsv"\nmetadata = "metadata.tsv"\n'
        'method = "linear"\nformula = "age"\n'
    )
    command("run study/run.toml --no-report -o out")
    assert set(sy.load("out").effects["term"]) - {"Intercept"} == {"age"}


def test_a_guess_overridden_in_python_is_repeated(command, study):
    sy.analyze(sy.fit(sy.read("study/counts.tsv", scale="continuous"))).save("first", report=False)
    command("run first --data study --no-report -o second")
    assert files("second") == files("first")
