import re
import tomllib
from pathlib import Path

from syntrophy.core.extras import EXTRAS


def test_messages_name_the_packages_of_every_extra():
    text = (Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8")
    declared = {
        extra: " ".join(re.match(r"[\w-]+", package)[0] for package in packages)
        for extra, packages in tomllib.loads(text)["project"]["optional-dependencies"].items()
        if extra not in ("test", "lint", "docs")
    }
    assert declared == EXTRAS
