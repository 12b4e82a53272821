"""Sphinx builds the manual from pages that also read well as plain Markdown."""

import re
import sys
from pathlib import Path

from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parent))

import reference

from syntrophy import __version__

project, release = "syntrophy", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_site"]
myst_heading_anchors = 4
smartquotes = False  # they would turn --set into a dash
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_title = "syntrophy"
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_show_sphinx = html_use_index = False


def complete(_: Sphinx, page: str, source: list[str]) -> None:
    """Add what only the site has: the captions of files, the menu and the reference."""
    text = re.sub(r'(?m)^```(\w+) title="(.+)"$', r"```{code-block} \1\n:caption: \2\n", source[0])
    if page == "index":
        text += "".join(map(_menu, text.split("\n## ")[1:]))
    elif page.startswith("reference/"):
        text += "\n" + "\n\n".join(reference.PAGES[page.removeprefix("reference/")]())
    source[0] = text


def _menu(section: str) -> str:
    """Turn a section of the first page, a heading and a table of links, into one of the menu."""
    links = re.findall(r"(?m)^\| \[(.+?)\]\((.+?)\.md\)", section)
    entries = "".join(f"{title} <{page}>\n" for title, page in links)
    return f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{entries}```\n"


def setup(app: Sphinx) -> None:
    """Register the hook."""
    app.connect("source-read", complete)
