"""Set up ``.venv`` in this clone, then run the demo, the tests or the linters, or build the manual.

Usage: python dev.py {demo,test,lint,docs} [further arguments]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
CONSTRAINTS = ROOT / ".ci" / "constraints.txt"
# Any warning, such as for a broken link or anchor, fails the build.
SPHINX = "--fail-on-warning --quiet --fresh-env --conf-dir docs/_site --doctree-dir .docs_cache"

# task: (what to install, the commands to run)
TASKS = {
    "demo": (".", [["syntrophy", "demo"]]),
    "test": (".[test]", [["pytest", "--numprocesses=auto"]]),
    "docs": (".[docs]", [["sphinx-build", *SPHINX.split(), "docs", "site"]]),
    "lint": (
        ".[test,lint]",
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
}


def run(program: str, *arguments: str) -> None:
    """Run one of the environment's programs, and stop if it fails."""
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(target: str) -> None:
    """Install ``target``, unless that was done for the present requirements."""
    requirements = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    digest = hashlib.sha256(target.encode() + requirements).hexdigest()
    done = ENVIRONMENT / f"installed-{digest[:16]}"
    if done.exists():
        return
    print(f"Installing into {ENVIRONMENT}; this happens once.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run("python", "-m", "pip", "install", "--quiet", "-c", str(CONSTRAINTS), "-e", target)
    done.touch()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    target, commands = TASKS[sys.argv[1]]
    install(target)
    for command in commands:
        run(*command, *sys.argv[2:])
