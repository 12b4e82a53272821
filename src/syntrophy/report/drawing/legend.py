"""A legend in several titled parts, measured so that the figure can make room for it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from syntrophy.report.drawing.style import NORMAL

Part = tuple[str, list[tuple[Artist, str]]]
_ACROSS, _DOWN = 16, 9  # points between parts


def dot(color: str, size: float = 6, marker: str = "o", **options: Any) -> Line2D:
    """Return the key of a kind of node."""
    style = {"markeredgewidth": 0, **options}
    return Line2D([], [], ls="", marker=marker, markersize=size, markerfacecolor=color, **style)


def _tallest(entries: list[tuple[Artist, str]]) -> float:
    return max(key.get_markersize() if isinstance(key, Line2D) else 0 for key, _ in entries)


class Legend:
    """Parts that flow down a column and then into the next. All lengths are points."""

    def __init__(self, figure: Figure, parts: Sequence[Part], rows: int = 99) -> None:
        self._figure = figure
        self._parts = [
            figure.legend(
                *zip(*entries, strict=True),
                title=title,
                title_fontproperties={"weight": "bold", "size": NORMAL},
                loc="upper left",
                alignment="left",
                ncols=-(-len(entries) // rows),
                borderpad=0,
                borderaxespad=0,
                handlelength=2.0 if "Edge" in title else 1.3,
                handletextpad=0.5,
                labelspacing=max(0.5, _tallest(entries) / NORMAL - 0.85),
                columnspacing=1,
            )
            for title, entries in parts
            if entries
        ]
        sizes = [part.get_window_extent().size for part in self._parts]
        self._sizes = np.reshape(sizes, (-1, 2)) * 72 / figure.dpi

    def extent(self, height: float) -> tuple[float, float]:
        """Return the width and height taken when columns may be this high."""
        across, down = (self._corners(height) + self._sizes).max(axis=0, initial=0)
        return across, down

    def place(self, left: float, top: float, height: float) -> None:
        """Put the top left corner here, measured from the figure's bottom left."""
        size = self._figure.get_size_inches() * 72
        for part, (across, down) in zip(self._parts, self._corners(height), strict=True):
            part.set_bbox_to_anchor(((left + across) / size[0], (top - down) / size[1]))

    def _corners(self, height: float) -> np.ndarray:
        corners, left, right, down = [], 0.0, 0.0, 0.0
        for wide, high in self._sizes:
            if down and down + high > height:
                left, down = right + _ACROSS, 0.0
            corners.append((left, down))
            right, down = max(right, left + wide), down + high + _DOWN
        return np.reshape(corners, (-1, 2))
