"""Repeated samples of a subject are allowed for without being asked."""

import json

import pandas as pd
import pytest

import syntrophy as sy
from syntrophy.cli.main import status_of


@pytest.fixture(scope="module")
def visits():
    study = sy.simulate(samples=120, features=40, graph="null", repeats=8, between_subjects=0.8)
    return study.study.tables["taxa"].to_frame(), study.study.metadata


@pytest.mark.parametrize("name", ["subject", "Patient ID", "host_subject_id"])
def test_unnamed_subjects_give_no_false_edges(visits, name):
    counts, sheet = visits
    sheet = sheet.rename(columns={"subject": name})
    study = sy.read(counts, metadata=sheet)
    assert study.design.subject == name
    assert any("--subject none" in note for note in study.notes)
    assert sy.fit(study).edges.empty
    assert len(sy.fit(sy.read(counts, metadata=sheet, subject="None")).edges) > 10


@pytest.mark.parametrize("values", [["yes", "no"] * 60, range(120), [*range(9)] * 2 + [None] * 102])
def test_kinds_unique_ids_and_mostly_empty_columns_are_no_subjects(visits, values):
    sheet = pd.DataFrame({"patient": values}, index=visits[0].index)
    assert sy.read(visits[0], metadata=sheet).design.subject is None


def test_a_repeated_run_keeps_the_choice_of_no_subjects(visits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits[0].to_csv("counts.csv", index_label="sample")
    visits[1].to_csv("sheet.csv", index_label="sample")
    assert not status_of(
        [
            "fit",
            "counts.csv",
            "--metadata",
            "sheet.csv",
            "--subject",
            "none",
            "--no-report",
            "-o",
            "a",
        ]
    )
    assert not status_of(["run", "a", "--no-report", "-o", "b"])
    assert json.loads((tmp_path / "b" / "run.json").read_text())["options"].get("subject") is None
    assert (tmp_path / "a" / "edges.tsv").read_text() == (tmp_path / "b" / "edges.tsv").read_text()
