"""What a study holds, and what it can show, before any method is fitted."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from syntrophy.core.errors import InputError
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.measures.nulls.prevalence import PowerLaw, samples_needed
from syntrophy.measures.testability import CLASSES, Test, class_counts
from syntrophy.workflow.advice import advice

_PREVALENCE_CUTS = (0, 0.05, 0.1, 0.2, 0.5)
_WIDTH = 100
_MAX_ROWS = 20
_SHARES = {"zeros", "missing", "min_prevalence", "testable", *CLASSES}


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """A description of a study. Print it, or read its tables.

    Attributes
    ----------
    tables
        What each table was taken for: its scale and size, its shares of zeros and of missing
        values, and how many of its samples are in the metadata and in all other tables.
    samples
        Each sample of each table, with its ``depth``, its ``richness`` and whether it matched.
    metadata
        Each column's kind, distinct values, samples without a value, and role in the design.
    testability
        For each table of abundances and each test, the share of pairs for which both signs of
        association could be significant, one, or none. Features found nowhere do not count.
    power_law
        The exponent of the power law that fits each table's prevalences best.
    planning
        For several prevalence filters: the features kept, the share of their pairs that is fully
        testable by a correlation, and the samples needed to bring that to ``wanted_share``.
    notes
        What was guessed, dropped or assumed in reading.
    """

    tables: pd.DataFrame
    samples: pd.DataFrame
    metadata: pd.DataFrame
    testability: pd.DataFrame
    power_law: pd.DataFrame
    planning: pd.DataFrame
    wanted_share: float
    notes: tuple[str, ...]
    advice: tuple[str, ...]

    @property
    def depth(self) -> pd.DataFrame:
        """The least, median and greatest number of reads in each table of counts."""
        by_table = self.samples.dropna(subset="depth").groupby("table", sort=False)["depth"]
        return by_table.agg(["min", "median", "max"]).round().astype(int).reset_index()

    def __repr__(self) -> str:
        sections = {
            "Tables": _grid(self.tables.dropna(axis=1, how="all")),
            "Notes from reading": _bullets(self.notes),
            "Metadata": _grid(self.metadata),
            "Reads per sample": _grid(self.depth),
            "Pairs by the signs of association that could be significant": _grid(self.testability),
            "Power law of prevalence (real communities: -2 to -1)": _grid(self.power_law),
            f"Samples needed for {self.wanted_share:.0%} of pairs to be fully testable": _grid(
                self.planning
            ),
            "Advice": _bullets(self.advice),
        }
        return "\n\n".join(
            f"{title}\n{textwrap.indent(body, '  ')}" for title, body in sections.items() if body
        )


def inspect(study: Study, *, share: float = 0.8) -> Inspection:
    """Describe a study: what was read, its depth and sparsity, what can be tested, and advice.

    Parameters
    ----------
    share
        Report the number of samples at which this share of the pairs would be fully testable.
    """
    if not 0 < share <= 1:
        raise InputError(f"The wanted share must be above 0 and at most 1, not {share}.")
    samples = pd.concat([_samples(study, name) for name in study.tables], ignore_index=True)
    with_absences = {
        name: table
        for name, table in study.tables.items()
        if (table.holds_abundances or table.scale == "binary")
        and np.count_nonzero(table.occurrences) > 1
        and table.shape[0] > 2
    }

    def rows(of_table: Any, *columns: str) -> pd.DataFrame:
        found = [(name, *row) for name, table in with_absences.items() for row in of_table(table)]
        return pd.DataFrame(found, columns=["table", *columns])

    planning = rows(
        lambda table: _planning(table, share),
        *("min_prevalence", "features", "testable", "samples_needed"),
    ).astype({"samples_needed": "Int64"})
    return Inspection(
        tables=pd.DataFrame([_overview(study, name, samples) for name in study.tables]),
        samples=samples,
        metadata=_metadata(study),
        testability=rows(_testability, "test", *CLASSES),
        power_law=rows(_power_law, "exponent"),
        planning=planning,
        wanted_share=share,
        notes=study.notes,
        advice=tuple(advice(study, planning, share)),
    )


def _samples(study: Study, name: str) -> pd.DataFrame:
    table = study.tables[name]
    values: Any = table.values
    matched = [table.samples.isin(other.samples) for other in study.tables.values()]
    return pd.DataFrame(
        {
            "sample": table.samples,
            "table": name,
            "depth": table.depth if table.scale == "counts" else np.nan,
            "richness": (abs(values) > 0).sum(axis=1),
            "in_metadata": table.samples.isin(study.metadata.index),
            "in_all_tables": np.all(matched, axis=0),
        }
    )


def _overview(study: Study, name: str, samples: pd.DataFrame) -> dict[str, Any]:
    table, own = study.tables[name], samples[samples["table"] == name]
    n_cells = max(table.shape[0] * table.shape[1], 1)
    n_missing = np.isnan(table.values).sum() if isinstance(table.values, np.ndarray) else 0
    return {
        "table": name,
        "file": study.sources[name].file if name in study.sources else None,
        "scale": table.scale,
        "compositional": table.compositional,
        "samples": table.shape[0],
        "features": table.shape[1],
        "zeros": 1 - (table.occurrences.sum() + n_missing) / n_cells,
        "missing": n_missing / n_cells,
        "taxonomy": table.features.columns[-1] if table.features.shape[1] else None,
        "in_metadata": own["in_metadata"].sum() if study.metadata.shape[1] else None,
        "in_all_tables": own["in_all_tables"].sum() if len(study.tables) > 1 else None,
    }


def _metadata(study: Study) -> pd.DataFrame:
    sheet = study.metadata.reindex(study.samples)
    roles = {column: role for role, column in vars(study.design).items()}
    described = [
        (
            name,
            _kind(column),
            column.nunique(),
            column.isna().sum(),
            roles.get(name, ""),
        )
        for name, column in sheet.items()
    ]
    return pd.DataFrame(described, columns=["column", "kind", "values", "without_value", "role"])


def _kind(column: pd.Series) -> str:
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date"
    return "number" if pd.api.types.is_numeric_dtype(column) else "text"


def _testability(table: Table) -> Iterator[tuple[Any, ...]]:
    for test in get_args(Test):
        counts = class_counts(table.occurrences[table.occurrences > 0], table.shape[0], test)
        yield test, *counts / counts.sum()


def _power_law(table: Table) -> Iterator[tuple[float]]:
    prevalences = table.occurrences[table.occurrences > 0] / table.shape[0]
    if prevalences.min() < prevalences.max():
        # A table filtered before it came here has no law below its rarest feature.
        yield (PowerLaw.fit(prevalences, prevalences.min()).exponent,)


def _planning(table: Table, share: float) -> Iterator[tuple[Any, ...]]:
    n, n_before = table.shape[0], 0
    for cut in _PREVALENCE_CUTS:
        kept = table.occurrences[table.occurrences >= max(cut * n - 1e-9, 1)]
        if len(kept) > 1 and len(kept) != n_before:
            counts, n_before = class_counts(kept, n), len(kept)
            yield cut, len(kept), counts[0] / counts.sum(), samples_needed(kept / n, share)


def _grid(frame: pd.DataFrame) -> str:
    if frame.empty:
        return ""

    def cell(column: str, value: Any) -> str:
        if pd.isna(value):
            return "-"
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if column in _SHARES:
            return f"{value:.1%}"
        if isinstance(value, str):
            return value
        return f"{value:.2f}" if column == "exponent" else f"{value:,.0f}"

    shown = {
        str(name).replace("_", " "): [cell(str(name), value) for value in column[:_MAX_ROWS]]
        for name, column in frame.items()
    }
    rest = f"\nand {len(frame) - _MAX_ROWS:,} more" if len(frame) > _MAX_ROWS else ""
    padded = pd.DataFrame(shown).to_string(index=False, col_space=[len(name) + 1 for name in shown])
    return textwrap.dedent(padded) + rest


def _bullets(texts: tuple[str, ...]) -> str:
    return "\n".join(
        textwrap.fill(f"- {text}", _WIDTH - 2, subsequent_indent="  ", break_on_hyphens=False)
        for text in texts
    )
