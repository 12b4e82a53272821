"""Place a network's nodes in the plane, once for all its groups."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.sparse import csgraph

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.graphs.layout import follow_forces, push_apart, reduce_stress
from syntrophy.core.comparison import Comparison
from syntrophy.core.network import Network

_EDGE_LENGTH = 1.6  # the least median length, where 1 is the least distance between nodes
_ROOM = 2.8  # the least area for each node of a component
_MARGIN = 1.6  # between components
_CELL = np.array([0.8, 1.6])  # components start on this grid, so that small ones line up
_SMALL = 40  # up to this many nodes, a component is drawn with edges of one length
_GUIDING_EDGES = 8  # for each node; weaker ones would only pull a dense network into a ball
_TERMS = 250_000  # pairs whose distance is fitted; larger components use a sample of anchors


def positions(network: Network, *, seed: int = 0) -> pd.DataFrame:
    """Return ``feature``, ``table``, ``x`` and ``y`` for each node, the same in every group.

    Nodes that the edges of any group join lie close together, but about 1 or more apart.
    Components are packed from the top left, the largest first, and nodes
    without an edge lie in rows below them.
    """
    nodes = network.nodes[["feature", "table"]].drop_duplicates(ignore_index=True)
    source, target = edge_ends(nodes, network.edges)
    estimate = network.edges["estimate"].to_numpy(np.float64)
    closeness = np.abs(estimate) if network.kind == "association" else -estimate
    if isinstance(network, Comparison):  # a changed pair need be an edge in no group
        changed = np.array(edge_ends(nodes, network.differential_edges))
        changed = changed[:, (changed >= 0).all(axis=0)]
        source, target = np.hstack([[source, target], changed])
        closeness = np.append(closeness, np.full(changed.shape[1], -np.inf))
    xy = _arrange(_guiding_graph(len(nodes), source, target, closeness), seed)
    return nodes.assign(x=xy[:, 0], y=xy[:, 1])


def edge_ends(nodes: pd.DataFrame, edges: pd.DataFrame) -> tuple[Indices, Indices]:
    """Return the rows of ``nodes`` that each edge joins, with -1 for a node that is not there."""
    known = pd.MultiIndex.from_frame(nodes[["table", "feature"]])
    source, target = (
        known.get_indexer(pd.MultiIndex.from_frame(edges[[f"{end}_table", end]])).astype(np.int64)
        for end in ("source", "target")
    )
    return source, target


def _guiding_graph(n: int, source: Indices, target: Indices, closeness: Vector) -> sparse.csr_array:
    """Return the symmetric lengths of each node's closest edges, and of enough to connect them."""
    keys = (np.minimum(source, target) * n + np.maximum(source, target))[source != target]
    keys = pd.unique(keys[np.argsort(-closeness[source != target], kind="stable")])
    if not len(keys):
        return sparse.csr_array((n, n))
    ends = np.column_stack(np.divmod(keys, n)).astype(np.int32)
    turn = pd.Series(ends.ravel()).groupby(ends.ravel()).cumcount().to_numpy().reshape(-1, 2)
    kept = turn.min(axis=1) < _GUIDING_EDGES
    ranks = sparse.csr_array((np.arange(1.0, len(keys) + 1), tuple(ends.T)), shape=(n, n))
    kept[csgraph.minimum_spanning_tree(ranks).data.astype(np.int64) - 1] = True
    a, b = ends[kept].T
    both = np.append(a, b), np.append(b, a)
    linked = sparse.csr_array((np.ones(2 * len(a)), both), shape=(n, n))
    # An edge between two circles of neighbours is long, so that modules draw apart.
    degree, shared = np.diff(linked.indptr), (linked[a] * linked[b]).sum(axis=1)
    fewer = np.minimum(degree[a], degree[b])
    rank = np.flatnonzero(kept) / len(keys)
    length = np.sqrt(fewer / (1 + shared)) * (1 + rank)
    return sparse.csr_array((np.tile(length, 2), both), shape=(n, n))


def _arrange(lengths: sparse.csr_array, seed: int) -> Matrix:
    n = lengths.shape[0]
    xy = np.zeros((n, 2))
    if not n:
        return xy
    _, component = csgraph.connected_components(lengths, directed=False)
    size = np.bincount(component)[component]
    order = np.lexsort((component, -size))
    linked, alone = order[size[order] > 1], order[size[order] == 1]
    if len(linked):
        lengths = lengths[linked][:, linked]
        bounds = np.flatnonzero(np.diff(component[linked], prepend=-1, append=-1))
        drawn: dict[bytes, Matrix] = {}  # small components repeat a few shapes
        shapes = []
        for start, stop in pairwise(bounds.tolist()):
            part = lengths[start:stop][:, start:stop]
            key = part.indptr.tobytes() + part.indices.tobytes()
            if key not in drawn:
                drawn[key] = _component(part, np.random.default_rng(seed))
            shapes.append(drawn[key])
        xy[linked] = _pack(shapes)
    per_row = max(int(xy[:, 0].max() / 1.2) + 1, int(np.sqrt(len(alone))) + 1)
    row, column = np.divmod(np.arange(len(alone)), per_row)
    xy[alone] = np.column_stack([1.2 * column, xy[:, 1].min() - 1.2 * _MARGIN - 1.2 * row])
    return xy


def _component(lengths: sparse.csr_array, rng: np.random.Generator) -> Matrix:
    """Lay out a connected graph with its long axis level and its corner at the origin."""
    n = lengths.shape[0]
    edges = (lengths if n > _SMALL else lengths.sign()).tocoo()
    xy = _least_stress(edges, rng)
    if n > _SMALL:
        xy = _with_modules_apart(xy, lengths, rng)
    xy -= xy.mean(axis=0)
    variances, axes = np.linalg.eigh(xy.T @ xy / n)
    xy = xy @ axes[:, ::-1]
    scale = _EDGE_LENGTH / np.median(np.hypot(*(xy[edges.row] - xy[edges.col]).T))
    area = 4 * np.pi * np.sqrt(max(variances.prod(), 0.05 * variances[1] ** 2))
    if variances[0] < 0.01 and n == len(edges.data) // 2 + 1:  # a chain, not quite straightened
        xy[:, 1] = 0
    elif n > 10:
        scale = max(scale, np.sqrt(_ROOM * n / area))
    x, y = np.ascontiguousarray(xy.T * scale)
    for _ in range(150):
        if push_apart(x, y, np.argsort(x)) > 0.97:
            break
    return np.column_stack([x - x.min(), y - y.min()])


def _least_stress(edges: sparse.coo_array, rng: np.random.Generator) -> Matrix:
    n = edges.shape[0]
    anchors = rng.permutation(n)[: max(_TERMS // n, 60)]
    far = csgraph.dijkstra(edges.tocsr(), indices=anchors)
    x, y = np.ascontiguousarray(_classical_scaling(far).T + rng.normal(0, 0.05, (2, n)))
    row, moved = np.nonzero(far)
    anchor, distance = anchors[row], far[row, moved]
    weight = distance**-2.0
    if len(anchors) < n:  # an anchor stands for many nodes, and the edges keep the detail
        moved, anchor = np.append(moved, edges.row), np.append(anchor, edges.col)
        weight = np.append(weight * np.sqrt(n / len(anchors)), edges.data**-2.0)
        distance = np.append(distance, edges.data)
    order = rng.permutation(len(moved))
    rates = np.geomspace(0.3 * far.max() ** 2, 0.02, 60)
    reduce_stress(x, y, moved[order], anchor[order], distance[order], weight[order], rates)
    return np.column_stack([x, y])


def _with_modules_apart(xy: Matrix, lengths: sparse.csr_array, rng: np.random.Generator) -> Matrix:
    n = len(xy)
    order = rng.permutation(n)
    edges = lengths[order][:, order]
    pull = 1 / edges.data
    pull *= np.clip(0.08 * n ** (1 / 3), 0.35, 1.5) / pull.mean()  # large modules need more
    starts, neighbour = edges.indptr.astype(np.int64), edges.indices.astype(np.int64)
    x, y = np.ascontiguousarray(xy[order].T) * 0.5 / np.median(edges.data)
    steps = np.geomspace(2, 0.03, 200)
    follow_forces(x, y, starts, neighbour, pull, min(n, 600), steps)
    return np.column_stack([x, y])[np.argsort(order)]


def _classical_scaling(far: Matrix) -> Matrix:
    """Return a start from the distances to a few anchors (Brandes and Pich 2007)."""
    squares = far[:40] ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    xy = centred.T @ np.linalg.eigh(centred @ centred.T)[1][:, -2:]
    return xy * far.max() / max(np.ptp(xy, axis=0).max(), 1e-12)


def _pack(shapes: list[Matrix]) -> Matrix:
    """Put each shape as high, then as far left, as it fits, in the width that looks squarest."""
    spans = np.array([shape.max(axis=0) for shape in shapes])
    boxes = np.maximum(np.round((spans + _MARGIN) / _CELL + 0.2), 1).astype(np.int64)
    side = np.sqrt((boxes * _CELL).prod(axis=1).sum()) / _CELL[0]
    tries = np.linspace(0.8, 1.5, 8) if len(shapes) < 200 else [1.1]
    widths = sorted({int(max(side * factor, boxes[:, 0].max())) for factor in tries})

    def extent(corners: Indices) -> float:
        return float(((corners + boxes).max(axis=0) * _CELL * [1, 1.15]).max())

    outline = _outline(shapes[0], boxes[0])
    corners = min((_corners(boxes, outline, width) for width in widths), key=extent)
    return np.vstack([s + c * _CELL for s, c in zip(shapes, corners, strict=True)]) * [1, -1]


def _outline(shape: Matrix, box: Indices) -> Indices:
    """Return the rows that a shape's hull takes in each column, so that others fill its corners."""
    if len(shape) <= _SMALL // 2:
        return np.full(box[0], box[1])
    angle = np.linspace(0, np.pi, 25)[1:-1]
    reach = (shape @ [np.cos(angle), np.sin(angle)]).max(axis=0) + _MARGIN
    depth = (reach - _CELL[0] * np.arange(box[0])[:, None] * np.cos(angle)) / np.sin(angle)
    return np.minimum(np.ceil(depth.min(axis=1) / _CELL[1]).astype(np.int64), box[1])


def _corners(boxes: Indices, first_outline: Indices, width: int) -> Indices:
    filled = np.pad(first_outline, (0, width - len(first_outline)))
    corners = np.zeros_like(boxes)
    for number, (across, down) in enumerate(boxes[1:], 1):
        tops = sliding_window_view(filled, across).max(axis=1)
        left = int(tops.argmin())
        corners[number] = left, tops[left]
        filled[left : left + across] = tops[left] + down
    return corners
