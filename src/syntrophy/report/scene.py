"""What a picture of a network shows, whether matplotlib or a browser draws it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy.core.comparison import OVERALL, Comparison, contrast_name
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.network import Network, each_once
from syntrophy.report import palette
from syntrophy.report.names import short_names
from syntrophy.report.wording import group_title
from syntrophy.topology.layout import edge_ends, positions

_MAX_HIGHLIGHTS = 40  # more would hide the network; the differences have their own picture


class Stroke(NamedTuple):
    """One kind of edge."""

    label: str
    color: str
    dashed: bool = False


@dataclass(frozen=True, eq=False)
class Panel:
    """One group's network. ``nodes`` has the scene's rows, and ``edges`` names them in i and j.

    Each edge also has ``stroke``, a position among the scene's strokes, and ``strength``.
    """

    name: str
    title: str
    nodes: pd.DataFrame
    edges: pd.DataFrame

    @property
    def degree(self) -> Vector:
        """The number of edges drawn at each node."""
        ends = self.edges[["i", "j"]].to_numpy(np.int64).ravel()
        return np.bincount(ends, minlength=len(self.nodes)).astype(np.float64)

    @property
    def n(self) -> int:
        """The number of samples behind the edges, or 0 if that is not known."""
        if "n" not in self.edges or (self.nodes["table"] == "samples").all():
            return 0
        return int(self.edges["n"].fillna(0).to_numpy().max(initial=0))

    @property
    def hubs(self) -> Mask:
        """Which nodes are hubs."""
        if "hub" not in self.nodes:
            return np.zeros(len(self.nodes), bool)
        return self.nodes["hub"].isin([True]).to_numpy()


@dataclass(frozen=True, eq=False)
class Scene:
    """Panels on one layout. ``nodes`` has feature, table, name, italic, x, y and linked.

    ``reference`` holds the linked nodes of the whole result. Taxa take their colours from it, so
    that an excerpt or the differences look like the full network. ``changed`` holds the pairs of
    nodes to highlight, because their association differs between the groups.
    """

    nodes: pd.DataFrame
    panels: tuple[Panel, ...]
    strokes: tuple[Stroke, ...]
    strength: str
    taxonomy: tuple[str, ...]
    directed: bool
    reference: pd.DataFrame
    changed: Indices

    @property
    def strongest(self) -> float:
        """The strength that gets the widest line."""
        values = np.concatenate([panel.edges["strength"].to_numpy() for panel in self.panels])
        return float(values[np.isfinite(values)].max(initial=0)) or 1.0


def scene_of(network: Network, *, seed: int = 0, names: pd.DataFrame | None = None) -> Scene:
    """Lay out a network, with one panel for each group."""
    names = short_names(network.nodes, network.taxonomy) if names is None else names
    nodes = positions(network, seed=seed).merge(names, how="left", on=["feature", "table"])
    network = replace(network, edges=each_once(network.edges))
    i, j = edge_ends(nodes, network.edges)
    changed = _changed_pairs(network, nodes)
    nodes["linked"] = np.isin(np.arange(len(nodes)), np.concatenate([i, j, changed.ravel()]))
    estimate = network.edges["estimate"].to_numpy(np.float64)
    strokes: tuple[Stroke, ...]
    if network.kind == "association":
        strength, stroke, meaning = np.abs(estimate), (estimate < 0).astype(int), "Strength"
        strokes = Stroke("Positive", palette.POSITIVE), Stroke("Negative", palette.NEGATIVE, True)
    else:
        strength = pd.Series(-estimate).rank(pct=True).to_numpy()
        stroke, meaning = np.zeros(len(estimate), int), ""
        strokes = (Stroke("Similar (wider is closer)", palette.POSITIVE),)
    edges = network.edges.assign(i=i, j=j, stroke=stroke, strength=strength)
    edges["arrow"] = edges.get("oriented", network.directed)

    def panel(name: str, title: str, rows: pd.DataFrame, links: pd.DataFrame) -> Panel:
        aligned = nodes[["feature", "table"]].merge(rows, how="left", on=["feature", "table"])
        return Panel(name, title, aligned, links.reset_index(drop=True))

    # Groups of samples share no node, so they are one picture.
    if network.groups and not (nodes["table"] == "samples").all():
        panels = tuple(
            panel(
                name,
                group_title(network.run, name),
                network.nodes[network.nodes["group"] == name].drop(columns="group"),
                edges[edges["group"] == name],
            )
            for name in network.groups
        )
    else:
        panels = (panel("", "", network.nodes.drop_duplicates(["table", "feature"]), edges),)
    return Scene(
        nodes,
        panels,
        strokes,
        meaning,
        network.taxonomy,
        network.directed,
        linked_nodes(network),
        changed,
    )


def _changed_pairs(network: Network, nodes: pd.DataFrame) -> Indices:
    none = np.zeros((0, 2), np.int64)
    if not isinstance(network, Comparison) or len(network.groups) < 2:
        return none
    edges = network.differential_edges
    shown = [contrast_name(*two) for two in combinations(network.groups, 2)]
    whole = {f"estimate_{name}" for name in network.groups} >= set(edges.filter(regex="^estimate_"))
    edges = edges[edges["contrast"].isin([OVERALL] if whole and len(shown) > 1 else shown)]
    pairs = np.column_stack(edge_ends(nodes, edges))
    return pairs[(pairs >= 0).all(axis=1)] if len(pairs) <= _MAX_HIGHLIGHTS else none


def linked_nodes(network: Network) -> pd.DataFrame:
    """Return a row for each node with an edge in any group; for all nodes if none has."""
    nodes = network.nodes.drop_duplicates(["table", "feature"])
    return nodes.iloc[np.unique(edge_ends(nodes, network.edges))] if len(network.edges) else nodes


def differences_scene(result: Comparison, *, contrast: str | None = None, seed: int = 0) -> Scene:
    """Lay out the pairs whose association differs, each drawn by the group where it is highest."""
    network = result.differential_network(contrast)
    pairs = {contrast_name(*two): two for two in combinations(result.groups, 2)}
    groups = pairs.get(network.run.options["contrast"], result.groups)
    estimates = network.edges[[f"estimate_{name}" for name in groups]].to_numpy(np.float64)
    estimates = np.nan_to_num(estimates)
    network = replace(network, edges=network.edges.assign(estimate=np.ptp(estimates, axis=1)))
    scene = scene_of(network, seed=seed)
    (panel,) = scene.panels
    word = "Higher" if len(groups) == 2 else "Highest"
    strokes = tuple(
        Stroke(f"{word} in {group_title(result.run, name)}", palette.group_line(k), k % 2 == 1)
        for k, name in enumerate(groups)
    )
    panel = Panel(
        "Differences",
        "Associations that differ",
        panel.nodes.assign(degree=panel.degree),
        panel.edges.assign(stroke=estimates.argmax(axis=1)),
    )
    scene = replace(scene, reference=linked_nodes(result))
    return replace(scene, panels=(panel,), strokes=strokes, strength="Difference")


def excerpt(
    network: Network,
    names: pd.DataFrame,
    *,
    top: int | None = None,
    around: str | Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
) -> Network:
    """Keep some groups, the best connected nodes or a neighbourhood. No statistic changes."""
    nodes, edges = network.nodes, network.edges
    if groups is not None:
        wanted = [groups] if isinstance(groups, str) else list(groups)
        for name in wanted:
            if name not in network.groups:
                raise unknown("group", name, network.groups, "this result")
        nodes, edges = nodes[nodes["group"].isin(wanted)], edges[edges["group"].isin(wanted)]
    i, j = edge_ends(names, edges)
    kept = np.ones(len(names), bool)
    if around is not None:
        centre = named(names, around)
        kept = centre | np.isin(np.arange(len(names)), np.append(i[centre[j]], j[centre[i]]))
    if top is not None:
        if top < 1:
            raise InputError(f"top must be 1 or more, not {top}.")
        degree = np.bincount(np.append(i, j), minlength=len(names))
        best = np.argsort(-np.where(kept, degree, -1), kind="stable")[:top]
        kept = kept & np.isin(np.arange(len(names)), best)
    shown = nodes.merge(names.loc[kept, ["feature", "table"]], on=["feature", "table"])
    return replace(network, nodes=shown, edges=edges[kept[i] & kept[j]])


def named(names: pd.DataFrame, wanted: str | Sequence[str]) -> Mask:
    """Find nodes by id, by short name, or by the start of it: "Blautia" is every Blautia."""
    found = np.zeros(len(names), bool)
    short = names["name"].str.lower()
    for text in [wanted] if isinstance(wanted, str) else map(str, wanted):
        match = (names["feature"] == text) | (short == text.lower())
        if not match.any():
            match = short.str.startswith(text.lower() + " ")
        if not match.any():
            raise unknown("feature", text, names["name"], "this network")
        found |= match.to_numpy(bool)
    return found
