"""Draw the edges that join different tables, between two columns of names."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import sparse
from scipy.sparse import csgraph

from syntrophy._arrays import Indices
from syntrophy.core.errors import InputError
from syntrophy.core.network import Network, each_once
from syntrophy.report import palette
from syntrophy.report.drawing.charts import by_group
from syntrophy.report.drawing.style import DASH, SMALL, Plate, grid, italicise, marker
from syntrophy.report.wording import joined, number
from syntrophy.topology.layout import edge_ends

_WIDEST = 2.4  # points


def crossing(network: Network) -> pd.DataFrame:
    """Return the edges between different tables, the strongest first."""
    edges = each_once(network.edges.query("source_table != target_table"))
    return edges.iloc[np.argsort(-edges["estimate"].abs().to_numpy(), kind="stable")]


def across(result: Network, names: pd.DataFrame, /, *, top: int = 40) -> Plate:
    """Draw each group's ``top`` strongest edges between tables."""
    if top < 1:
        raise InputError(f"top must be 1 or more, not {top}.")
    panels = {title: crossing(one) for title, one in by_group(result).items()}
    rows = min(top, max(map(len, panels.values())))
    figure, cells = grid(len(panels), 2, 4.8, 0.115 * rows + 0.9)
    strongest = float(crossing(result)["estimate"].abs().max()) or 1.0
    for axes, (title, edges) in zip(cells, panels.items(), strict=True):
        directed = result.directed and all(edges.get("oriented", ()))
        _panel(axes, names, edges.head(top), strongest, directed)
        count = f"{min(top, len(edges)):,} of {len(edges):,} edges between tables"
        axes.set_title(f"{title}\n{count}".strip(), loc="center", pad=14)
    levels = [float(f"{strongest * share:.1g}") for share in (0.3, 0.9)]
    keys = [_line(1, 0.5), _line(-1, 0.5), *(_line(1, level / strongest) for level in levels)]
    texts = ["Positive", "Negative", *(f"Strength {number(level)}" for level in levels)]
    figure.legend(keys, texts, loc="outside lower center", ncols=4)
    return figure


def _line(sign: float, share: float) -> Line2D:
    color, style = (palette.NEGATIVE, DASH) if sign < 0 else (palette.POSITIVE, "-")
    return Line2D([], [], color=color, ls=style, lw=_WIDEST * (0.2 + 0.8 * share))


def _panel(
    axes: Axes, names: pd.DataFrame, edges: pd.DataFrame, strongest: float, directed: bool
) -> None:
    axes.set(xticks=[], yticks=[], xlim=(-0.04, 1.04))
    axes.spines[:].set_visible(False)
    if edges.empty:
        return
    ends = np.column_stack(edge_ends(names, edges))
    if not directed:  # the table that comes first stands on the left
        table = pd.factorize(names["table"])[0][ends]
        ends = np.where(table[:, :1] < table[:, 1:], ends, ends[:, ::-1])
    (left, at_left), (right, at_right) = (np.unique(e, return_inverse=True) for e in ends.T)
    height = _heights(at_left, at_right + len(left))
    for a, b, estimate in zip(at_left, at_right + len(left), edges["estimate"], strict=True):
        line = _line(estimate, abs(estimate) / strongest)
        line.set_data([0, 1], height[[a, b]])
        axes.add_line(line)
    for x, (nodes, y) in enumerate([(left, height[: len(left)]), (right, height[len(left) :])]):
        side, own = axes.twinx() if x else axes, names.iloc[nodes]
        for k, name in enumerate(sorted(names["table"].unique(), key=str.lower)):
            rows, color = y[own["table"].to_numpy() == name], palette.CATEGORIES[k % 7]
            axes.plot(np.full(len(rows), x), rows, marker(k), color=color, mew=0)
        side.set(ylim=(height.max() + 0.6, -0.6))
        side.set_yticks(y, own["name"], size=SMALL)
        side.tick_params(length=0, pad=2)
        side.spines[:].set_visible(False)
        italicise(side.get_yticklabels(), own["italic"])
        heading = joined(own["table"].unique(), 3)
        heading = f"{('From', 'To')[x]} {heading}" if directed else heading
        place = {"transform": axes.transAxes, "color": palette.MUTED}
        axes.text(x, 1, heading, ha=("right", "left")[x], va="bottom", **place)  # type: ignore[arg-type]


def _heights(left: Indices, right: Indices) -> np.ndarray:
    """Give each node a row in its column, with each component in a band of its own."""
    n, is_right = right.max() + 1, np.arange(right.max() + 1) > left.max()
    links = sparse.csr_array((np.ones(len(left)), (left, right)), shape=(n, n))
    links = (links + links.T).tocsr()
    order = csgraph.reverse_cuthill_mckee(links, symmetric_mode=True)  # few crossings
    component = csgraph.connected_components(links)[1]
    height, top = np.zeros(n), 0
    for part in pd.unique(component[left]):  # by its strongest edge
        nodes = order[component[order] == part]
        sides = nodes[~is_right[nodes]], nodes[is_right[nodes]]
        rows = max(map(len, sides))
        for side in sides:
            height[side] = top + (np.arange(len(side)) + 0.5) * rows / len(side) - 0.5
        top += rows
    return height
