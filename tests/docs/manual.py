"""Find the examples of a page, and run them as a reader would."""

import importlib.util
import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import NamedTuple

import dev
from syntrophy.cli.main import app, status_of

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if "```" in page.read_text("utf-8")
]

_BLOCK = re.compile(
    r"^(?:<!-- not run: (?P<excuse>.*) -->\n+)?(?P<indent> *)```(?P<language>\w*)"
    r'(?: title="(?P<file>.+)")?\n(?P<code>(?s:.*?))^(?P=indent)```$',
    re.MULTILINE,
)
# The only reasons for which a block is not run, each with what such a block must contain.
_EXCUSES = {"needs SLURM": "SLURMCluster", "needs a cluster": "--scheduler"}


class Block(NamedTuple):
    """A fenced block. ``code`` is padded, so that its line numbers are those of the page."""

    page: Path
    language: str
    code: str
    file: str | None
    excuse: str | None


def blocks(page):
    text = page.read_text("utf-8")
    found = list(_BLOCK.finditer(text))
    assert 2 * len(found) == text.count("```"), f"{page} has a fence that is not understood"
    for block in found:
        code = re.sub(f"(?m)^{block['indent']}", "", block["code"])
        padding = "\n" * text.count("\n", 0, block.start("code"))
        yield Block(page, block["language"], padding + code, block["file"], block["excuse"])


def run(block, names):
    """Run a block in the working directory. Python blocks share the variables in ``names``."""
    if block.excuse:
        assert _EXCUSES[block.excuse] in block.code, f"{block.page}: this block could be run"
    if block.file:
        Path(block.file).write_text(block.code.lstrip("\n"), "utf-8")
    elif block.language == "python":
        code = compile(block.code, block.page, "exec")
        if not block.excuse:
            exec(code, names)
    elif block.language == "sh":
        for line in block.code.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                _run_line(words, only_parse=bool(block.excuse))
    else:  # output, a formula or a peer's call
        assert block.language in ("text", "r"), f"{block.page}: cannot run {block.language!r}"
        assert not re.search(r"(?m)^syntrophy \w|\bsy\.\w+\(", block.code), "an example in disguise"


def _run_line(words, only_parse):
    """Run our own commands. Those that install or take long must name something that exists."""
    match words:
        case ["syntrophy", *rest] if only_parse:
            app.parse_args(rest)
        case ["syntrophy", *rest]:
            assert status_of(rest) == 0, shlex.join(words)
        case ["cd", folder]:
            os.chdir(folder)
        case ["pip", "install", target]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
            path, *extras = re.findall(r"[^][,]+", target)
            assert path == "."
            assert set(extras) <= project["optional-dependencies"].keys()
        case ["python", "dev.py", task, *_]:
            assert task in dev.TASKS
        case ["python", "-m", module, *_] if module.startswith("benchmarks"):
            assert importlib.util.find_spec(module)
        case _:
            raise AssertionError(f"Cannot run or check: {shlex.join(words)}")
