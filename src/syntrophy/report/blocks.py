"""The parts that a report is made of. Each kind of block has a macro in assets/blocks.html."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Vector
from syntrophy.report.wording import heading, number

MAX_ROWS = 20_000


@dataclass(frozen=True)
class Block:
    """``kind`` names the macro that shows ``data``."""

    kind: str
    title: str
    caption: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """A heading in the report's contents, and what stands under it."""

    title: str
    blocks: Sequence[Block]


def table(
    title: str,
    frame: pd.DataFrame,
    caption: str = "",
    *,
    headings: Mapping[str, str] | None = None,
    empty: str = "None.",
    folded: bool = False,
) -> Block:
    """Return a table that readers can sort and search; ``empty`` stands in for one with no row."""
    if frame.empty:
        return Block("text", title, empty, folded=folded)
    if len(frame) > MAX_ROWS:
        caption += f" The first {MAX_ROWS:,} of {len(frame):,} rows; the .tsv file has them all."
    columns = [
        {"title": (headings or {}).get(str(name)) or heading(str(name))} | packed(values)
        for name, values in frame.head(MAX_ROWS).items()
        if values.notna().any()
    ]
    return Block("table", title, caption.strip(), {"columns": columns}, folded)


def picture(title: str, figure: Any, caption: str = "") -> Block:
    """Return one of our matplotlib figures as an image inside the page."""
    svg = base64.b64encode(figure.as_bytes("svg", 200)).decode("ascii")
    width = round(figure.get_figwidth() * 135)
    return Block("picture", title, caption, {"svg": svg, "alt": title, "width": width})


def packed(values: pd.Series) -> dict[str, Any]:
    """Return a column as JSON: ``numbers``, or each distinct text once and ``codes`` into them."""
    if pd.api.types.is_bool_dtype(values):
        values = values.map({True: "yes", False: "no"})
    elif pd.api.types.is_numeric_dtype(values):
        return {"numbers": rounded(values.to_numpy(np.float64, na_value=np.nan))}
    codes, levels = pd.factorize(values)
    return {"levels": [str(level) for level in levels], "codes": codes.tolist()}


def rounded(values: Vector) -> list[float | None]:
    """Return whole numbers as they are, others to four digits, and None for the rest."""
    return [
        int(value) if value.is_integer() else float(f"{value:.4g}") if finite else None
        for value, finite in zip(values.tolist(), np.isfinite(values).tolist(), strict=True)
    ]


def histogram(title: str, values: Vector, mark: float, caption: str = "") -> dict[str, Any]:
    """Return a small chart of a distribution, with one value marked."""
    heights, ends = np.histogram(values, bins_for(values, mark))
    share = (ends - ends[0]) / (ends[-1] - ends[0])
    return {
        "title": title,
        "caption": caption,
        "bars": list(zip(share[:-1], np.diff(share), heights / heights.max(), strict=True)),
        "mark": (mark - ends[0]) / (ends[-1] - ends[0]),
        "ends": [number(min(values.min(), mark), 2), number(max(values.max(), mark), 2)],
    }


def bins_for(values: Vector, mark: float) -> Vector:
    """Return about 24 bins that reach the mark, and leave no gaps where values lie on a grid."""
    low, high = min(values.min(), mark), max(values.max(), mark)
    steps = np.diff(np.unique(values.round(12)))
    if len(steps) and np.allclose(steps / steps.min(), (steps / steps.min()).round()):
        step = steps.min() * np.ceil(((high - low) / steps.min() + 1) / 24)
        return np.arange(low - steps.min() / 2, high + step, step)
    return np.linspace(low, high if high > low else low + 1, 25)


def curve(title: str, x: Vector, y: Vector, mark: int, ends: list[str], caption: str) -> Any:
    """Return a small chart of a line, with the point at position ``mark`` marked."""
    across, up = ((v - v.min()) / (np.ptp(v) or 1) for v in (x, y))
    points = list(zip(across, up, strict=True))
    return {
        "title": title,
        "caption": caption,
        "points": points,
        "mark": across[mark],
        "ends": ends,
    }
