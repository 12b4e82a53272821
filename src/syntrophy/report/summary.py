"""A result in a few sentences for a terminal, and a study or result as HTML for a notebook."""

import numpy as np
import pandas as pd

from syntrophy.core.errors import counted
from syntrophy.core.result import Result
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.report.names import clipped
from syntrophy.report.results import presenter
from syntrophy.report.wording import heading, joined, number

_PREVIEW_ROWS = 6


def findings(result: Result) -> list[str]:
    """Return what was found, in a few plain sentences."""
    return presenter(result).findings()


def summary_html(subject: Study | Result) -> str:
    """Return the fragment of HTML that a notebook shows for a study or a result."""
    from syntrophy.report.templates import template

    cautions: list[str] = []
    if isinstance(subject, Study):
        title = f"Study of {counted(len(subject.samples), 'sample')}"
        sentences = _study_sentences(subject)
        table = pd.DataFrame([_table_row(*item) for item in subject.tables.items()])
    else:
        shown = presenter(subject)
        title = f"{shown.title()} ({subject.run.method})"
        sentences, cautions, table = shown.findings(), shown.cautions(), shown.preview()
    limit = len(table) if isinstance(subject, Study) else _PREVIEW_ROWS
    rows = [
        [number(cell) if isinstance(cell, float) else clipped(str(cell), 60) for cell in row]
        for row in table.head(limit).itertuples(index=False)
    ]
    return template("summary.html").render(
        title=title,
        sentences=sentences,
        headings=[heading(str(name)) for name in table],
        rows=rows,
        more=len(table) - len(rows),
        folded={"How far to trust it": cautions, "Notes": subject.notes},
    )


def _study_sentences(study: Study) -> list[str]:
    columns = [str(name) for name in study.metadata.columns]
    sentences = [f"Metadata: {joined(columns, 12)}." if columns else "No sample metadata."]
    design = [f"{role} in {name}" for role, name in vars(study.design).items() if name]
    return [*sentences, f"Design: {joined(design)}."] if design else sentences


def _table_row(name: str, table: Table) -> dict[str, str]:
    samples, features = table.shape
    counts = table.scale == "counts" and samples > 0
    low, middle, high = np.quantile(table.depth, [0, 0.5, 1]) if counts else (0, 0, 0)
    zeros = 1 - table.occurrences.sum() / max(samples * features, 1)
    return {
        "table": name,
        "samples": f"{samples:,}",
        "features": f"{features:,}",
        "scale": table.scale,
        "zero_or_missing": f"{zeros:.0%}",
        "median_depth_(range)": f"{middle:,.0f} ({low:,.0f} to {high:,.0f})" if counts else "",
        "annotation": joined(map(str, table.features.columns), 8),
    }
