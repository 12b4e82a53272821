"""Put names beside nodes so that none covers a node or another name. All lengths are points."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.report import palette
from syntrophy.report.drawing.style import SMALL

_ANGLES = np.arange(16) * np.pi / 8
_FEW_EDGES = 150
_GAPS = np.array([1.2, 6.0, 11.0, 18.0, 26.0])  # from the second on, a line leads to the node


def name_nodes(
    axes: Axes,
    xy: Matrix,
    radius: Vector,
    solid: Mask,
    lines: Matrix,
    wanted: Iterable[tuple[int, str, bool]],
    most: int,
) -> None:
    """Write the names in ``wanted`` (node, text, italic) in turn, skipping any that cannot fit.

    Only ``solid`` nodes are never covered. ``lines`` holds the two ends of each edge, which a name
    would rather not lie on.
    """
    limits = np.array([axes.get_xlim()[1], axes.get_ylim()[1]])
    along = np.linspace(0.1, 0.9, 9)[:, None, None]
    ink = (lines[:, 0] * along + lines[:, 1] * (1 - along)).reshape(-1, 2)
    gap = np.repeat(_GAPS, len(_ANGLES))
    way = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_GAPS), 1))
    names, halves, leaders = np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 2))
    for node, text, italic in wanted:
        if len(names) >= most:
            break
        font = FontProperties(size=SMALL, style="italic" if italic else "normal")
        width = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        half = np.array([width / 2 + 0.8, SMALL / 2 + 0.6])
        tip = xy[node] + way * (radius[node] + gap)[:, None]
        centre = tip + half * np.clip(2.7 * way, -1, 1)
        path = tip[:, None] - way[:, None] * (gap[:, None] * np.linspace(0, 1, 9))[..., None]
        near = (np.abs(xy - xy[node]) < 2 * half + 50).all(axis=1) & solid
        near[node] = False
        room = _distances(centre, half, xy[near]) - radius[near]
        crossed = np.linalg.norm(path[:, :, None] - xy[near], axis=3) < radius[near] + 0.4
        free = (
            ((centre > half) & (centre < limits - half)).all(axis=1)
            & (room > 0).all(axis=1)
            & ~crossed.any(axis=(1, 2))
            & ~(np.abs(centre[:, None] - names) < half + halves + [2, 0]).all(axis=2).any(axis=1)
            & ~(np.abs(path[:, :, None] - names) < halves).all(axis=3).any(axis=(1, 2))
            & (_distances(centre, half, leaders) > 0.5).all(axis=1)
            & (np.linalg.norm(path[:, :, None] - leaders, axis=3) > 2.3).all(axis=(1, 2))
            # Without a line, a name belongs to the nearest node, so no other may be as near.
            & ((gap > _GAPS[0]) | (room > 2.5).all(axis=1))
        )
        if not free.any():
            continue
        local = ink[(np.abs(ink - xy[node]) < 2 * half + 40).all(axis=1)]
        cost = gap + 3 * (_distances(centre, half, local) == 0).sum(axis=1)
        if len(lines) < _FEW_EDGES:  # among more, a line has to cross some
            apart = np.linalg.norm(path[:, :-2, None] - local, axis=3)
            crossings = (apart < 2).any(axis=2).sum(axis=1) * (gap > _GAPS[0])
            cost, free = cost + 5 * crossings, free & (crossings < 3)
            if not free.any():
                continue
        best = int(np.where(free, cost + 1.5 * np.abs(way[:, 1]), np.inf).argmin())
        names, halves = np.vstack([names, centre[best]]), np.vstack([halves, half])
        x, y = centre[best]
        backing = {"boxstyle": "round,pad=0.05", "fc": "white", "ec": "none", "alpha": 0.75}
        axes.text(x, y, text, font=font, ha="center", va="center_baseline", bbox=backing, zorder=5)
        if gap[best] > _GAPS[0]:
            leaders = np.vstack([leaders, path[best]])
            ends = path[best, [0, -1]].T
            axes.plot(*ends, color=palette.INK, lw=0.5, ls=(0, (0.7, 0.6)), zorder=4)


def _distances(centres: Matrix, half: Vector, points: Matrix) -> Matrix:
    """Return the distance from each box to each point; zero for a point inside."""
    return np.linalg.norm(np.maximum(np.abs(centres[:, None] - points) - half, 0), axis=2)
