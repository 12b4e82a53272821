"""Every example of the README and the manual runs, on the study of docs/example-study.md."""

import importlib
import importlib.util
import shutil
from pathlib import Path

import pytest

from docs.manual import PAGES, ROOT, blocks, run

EXAMPLE_STUDY = ROOT / "docs" / "example-study.md"


@pytest.fixture(scope="module")
def example_study(tmp_path_factory):
    """Return the study's folder, and the variables that the Python examples start from."""
    names = {"__name__": "manual"}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("manual"))
        for block in blocks(EXAMPLE_STUDY):
            run(block, names)
        return Path.cwd(), names


@pytest.mark.parametrize("page", sorted({*PAGES} - {EXAMPLE_STUDY}), ids=lambda page: page.stem)
def test_the_examples_run(page, example_study, tmp_path, monkeypatch):
    folder, names = example_study
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "study"))
    if importlib.util.find_spec(module := f"docs.side_files.{page.stem.replace('-', '_')}"):
        importlib.import_module(module).write()
    names = dict(names)
    for block in blocks(page):
        run(block, names)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nsyntrophy fit missing.tsv -o out\n```",
        "```python\nassert False\n```",
        "```py\nprint()\n```",
        "```text\nsyntrophy demo\n```",
        "```sh\npip install '.[nothing]'\n```",
        "```sh\nRscript peer.R\n```",
        "<!-- not run: needs SLURM -->\n```python\nprint()\n```",
        "```sh\nsyntrophy methods",
    ],
)
def test_no_example_fails_or_is_passed_over_in_silence(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (page := tmp_path / "page.md").write_text(text, "utf-8")
    with pytest.raises(AssertionError):
        [run(block, {}) for block in blocks(page)]
