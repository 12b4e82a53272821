"""report.html: one file that opens offline and makes no request."""

from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from markupsafe import Markup

from syntrophy.core.result import Result
from syntrophy.report import methods
from syntrophy.report.results import presenter
from syntrophy.report.templates import template


def render(result: Result) -> str:
    """Return the report of a result as HTML."""
    shown = presenter(result)
    sections = [section for section in shown.sections() if section.blocks]
    scripts = [_asset("page.js")]
    if any(block.kind == "viewer" for section in sections for block in section.blocks):
        scripts += [*_bokeh_scripts(), _asset("canvas.js"), _asset("viewer.js")]
    return template("page.html").render(
        title=shown.title(),
        run=result.run,
        findings=shown.findings(),
        cautions=shown.cautions(),
        sections=sections,
        methods=methods.paragraph(result.run, shown.methods()),
        options=methods.settings(result.run.options),
        table_summary=methods.table_summary,
        style=_asset("page.css"),
        scripts=scripts,
    )


def _asset(name: str) -> Markup:
    return Markup((files("syntrophy.report") / "assets" / name).read_text("utf-8"))


def _bokeh_scripts() -> list[Markup]:
    """Read BokehJS from the installed package, whose import would cost more than the report."""
    spec = find_spec("bokeh")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("The report needs the package bokeh.", name="bokeh")
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return [
        Markup((folder / f"{name}.min.js").read_text("utf-8")) for name in ("bokeh", "bokeh-api")
    ]
