"""Turn a column of a scene's nodes into colours, shapes or sizes, with what the legend says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Vector
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.study import Study
from syntrophy.report import palette
from syntrophy.report.names import clipped, rank_name
from syntrophy.report.scene import Scene
from syntrophy.report.wording import heading, number

Metadata = Study | pd.DataFrame | str | PathLike[str]
SIZES = ("degree", "betweenness", "closeness", "eigenvector", "abundance", "prevalence")
SMALLEST = 0.42  # of the largest node's diameter
_RANKS = dict(
    zip(
        "dkpcofgs",
        ["Domain", "Kingdom", "Phylum", "Class", "Order", "Family", "Genus", "Species"],
        strict=True,
    )
)


@dataclass(frozen=True, eq=False)
class Categories:
    """A colour or shape for each label, and for each panel the label of each node by position."""

    title: str
    labels: list[str]
    marks: list[str]
    codes: list[Indices]


@dataclass(frozen=True, eq=False)
class Sizes:
    """For each panel the diameters, up to 1, and a few labelled diameters for the legend."""

    title: str
    diameters: list[Vector]
    key: list[tuple[str, float]]


def sample_rows(metadata: Metadata, samples: pd.Series) -> pd.DataFrame:
    """Return what a study, a DataFrame or a file says of each of these samples."""
    from syntrophy.io.read import read_sheet

    sheet = metadata.metadata if isinstance(metadata, Study) else metadata
    return read_sheet(sheet, pd.Index(samples))


def with_metadata(scene: Scene, metadata: Metadata) -> Scene:
    """Add a sample sheet's columns to the nodes of a network of samples."""
    rows = sample_rows(metadata, scene.nodes["feature"]).reset_index(drop=True)
    panels = tuple(
        replace(panel, nodes=panel.nodes.drop(columns=rows.columns, errors="ignore").join(rows))
        for panel in scene.panels
    )
    return replace(scene, panels=panels)


def color_columns(scene: Scene) -> list[str]:
    """Return the columns that are worth colouring by, the most telling first."""
    nodes, shown = scene.panels[0].nodes, scene.reference
    kinds = {rank: _text(shown[rank], True).value_counts() for rank in scene.taxonomy}
    ranks = [rank for rank, sizes in kinds.items() if len(sizes) > 1]

    def variety(rank: str) -> float:
        """Return the entropy of the colours, less a charge for the nodes left grey."""
        share = kinds[rank].to_numpy()[: len(palette.CATEGORIES)] / len(shown)
        return float(-share @ np.log(share) - 2.5 * (1 - share.sum()))

    best = [max(ranks, key=variety)] if ranks else []
    first = [name for name in ("group", "table") if name in nodes and nodes[name].nunique() > 1]
    module = ["module"] if "module" in nodes else []
    return list(dict.fromkeys([*first, *best, *module, *ranks])) or ["table"]


def size_columns(scene: Scene) -> list[str]:
    """Return the columns that are worth sizing by."""
    nodes = scene.panels[0].nodes
    return [name for name in SIZES if name in nodes and nodes[name].notna().any()]


def categories(scene: Scene, column: str, marks: Sequence[str], other: str) -> Categories:
    """Give the commonest values a mark each, and the rest the mark ``other``."""
    column = _column(scene, column)
    values = pd.concat([panel.nodes[column] for panel in scene.panels], ignore_index=True)
    shown = np.tile(_shown(scene), len(scene.panels))
    title, rest = _title(scene, column), "Other"
    if column == "module":
        values = values.where(values > 0)
        title += " (within each group)" if len(scene.panels) > 1 else ""
    elif pd.api.types.is_numeric_dtype(values) and values.nunique() > len(marks):
        quarter = pd.qcut(values, 4, labels=False, duplicates="drop")
        ends = values.groupby(quarter).agg(["min", "max"])
        values = quarter.map(ends["min"].map(number) + " to " + ends["max"].map(number))
        marks = palette.STEPS if marks == palette.CATEGORIES else marks
    text = _text(values, column in scene.taxonomy)
    if column in scene.taxonomy:
        labels = list(_text(scene.reference[column], True).value_counts().index[: len(marks)])
    else:
        labels = sorted(text[shown].value_counts().index[: len(marks)], key=_natural_order)
    codes = pd.Index(labels, dtype=object).get_indexer(pd.Index(text)).astype(np.int64)
    if text[shown & (codes < 0)].isna().all():
        rest = "None" if column == "module" else "Unknown"
    codes[codes < 0] = len(labels)
    return Categories(
        title,
        [*(clipped(label, 26) for label in labels), rest],
        [*marks[: len(labels)], other],
        np.split(codes, len(scene.panels)),
    )


def colors(scene: Scene, column: str) -> Categories:
    """Colour the nodes by a column."""
    marks = palette.MODULES if column.lower() == "module" else palette.CATEGORIES
    return categories(scene, column, marks, palette.OTHER)


def shapes(scene: Scene, column: str) -> Categories:
    """Shape the nodes by a column."""
    return categories(scene, column, palette.SHAPES[:-1], palette.SHAPES[-1])


def sizes(scene: Scene, column: str) -> Sizes:
    """Let area grow with a column on one scale for all panels; with its logarithm for abundance."""
    column = _column(scene, column)
    if not pd.api.types.is_numeric_dtype(scene.panels[0].nodes[column]):
        raise InputError(f"Column {column!r} holds no numbers, so it cannot give sizes.")
    values = np.array([p.nodes[column].to_numpy(float, na_value=np.nan) for p in scene.panels])
    logged = column == "abundance"
    seen = values[:, _shown(scene)]
    seen = seen[np.isfinite(seen) & (seen > 0 if logged or column == "degree" else True)]
    low, high = (seen.min(), seen.max()) if len(seen) else (1.0, 1.0)
    ceiling = max(high, low + 5) if column == "degree" and high == round(high) > low else high
    scale = np.log if logged else np.positive

    def diameter(value: Vector) -> Vector:
        value = np.clip(np.nan_to_num(value, nan=low), low, high)
        share = (scale(value) - scale(low)) / ((scale(ceiling) - scale(low)) or 1)
        return np.sqrt(SMALLEST**2 + (1 - SMALLEST**2) * (share if high > low else share + 0.3))

    ticks = np.array([low, np.sqrt(low * high) if logged else (low + high) / 2, high])
    ticks = np.unique(ticks.round() if np.array_equal(seen, seen.round()) else ticks)
    share = logged or column == "prevalence"
    labels = [f"{number(100 * tick, 2)}%" if share else number(tick, 2) for tick in ticks]
    key = list(zip(labels, diameter(ticks).tolist(), strict=True))
    return Sizes(heading(column), list(diameter(values)), key)


def _shown(scene: Scene) -> np.ndarray:
    linked = scene.nodes["linked"].to_numpy(bool)
    return linked | (not linked.any() or (scene.nodes["table"] == "samples").all())


def _column(scene: Scene, name: str) -> str:
    columns = scene.panels[0].nodes.columns
    if name in columns:
        return name
    spellings = {str(column).lower(): column for column in columns}
    spellings |= {_title(scene, rank).lower(): rank for rank in scene.taxonomy}
    if name.lower() not in spellings:
        hint = " (give metadata= for a sample sheet's)" if "samples" in {*scene.nodes.table} else ""
        raise unknown("column", name, columns, f"the nodes{hint}")
    return spellings[name.lower()]


def _title(scene: Scene, column: str) -> str:
    """Name a column such as "Rank2" by the prefix of its values."""
    if column in scene.taxonomy and re.search(r"\d$", column):
        for value in scene.panels[0].nodes[column].dropna()[:1]:
            if str(value)[1:3] == "__" and value[0] in _RANKS:
                return _RANKS[value[0]]
    return heading(column)


def _text(values: pd.Series, is_rank: bool) -> pd.Series:
    def text(value: object) -> str | None:
        if is_rank:
            return rank_name(value) or None
        return f"{value:.15g}" if isinstance(value, float) else str(value)

    return values.astype(object).map({value: text(value) for value in values.dropna().unique()})


def _natural_order(label: str) -> tuple[float, str]:
    start = re.match(r"-?\d[\d,]*\.?\d*", label)
    return (float(start[0].replace(",", "")) if start else np.inf), label.lower()
