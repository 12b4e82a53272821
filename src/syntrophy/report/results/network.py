"""How a network, or one for each group, presents itself."""

from functools import cached_property, partial
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from typing_extensions import override

import syntrophy
from syntrophy.core.errors import counted
from syntrophy.core.network import Network, each_once
from syntrophy.core.result import Result
from syntrophy.report import blocks, trust
from syntrophy.report.blocks import Block, Section
from syntrophy.report.names import short_names
from syntrophy.report.results import Figures, Presenter
from syntrophy.report.wording import group_title, heading, joined, number

N = TypeVar("N", bound=Network)
DENSE = 0.15  # the share of pairs from which a network says little
_OPEN = ("variants", "agreement", "module_links")
_UNTESTED = "These networks were not tested against each other; `syntrophy compare` does that."


class NetworkPresenter(Presenter[N]):
    """The size, signs, modules and hubs of each network."""

    presents: ClassVar[type[Result]] = Network

    @cached_property
    def analyzed(self) -> Network:
        """The result with centralities and modules, computed here if it came without."""
        return self.result if "degree" in self.result.nodes else syntrophy.analyze(self.result)

    @cached_property
    def names(self) -> pd.DataFrame:
        """The short name of each node."""
        return short_names(self.result.nodes, self.result.taxonomy)

    @cached_property
    def nouns(self) -> tuple[str, str]:
        """What to call one node, and several."""
        tables = set(self.result.nodes["table"])
        if tables == {"samples"}:
            return "sample", "samples"
        taxa = len(tables) == 1 and (self.result.taxonomy or self.names["italic"].any())
        return ("taxon", "taxa") if taxa or tables == {"taxa"} else ("feature", "features")

    @override
    def title(self) -> str:
        if self.result.groups:
            return f"Networks of {self.nouns[1]} by {self.result.run.options.get('by', 'group')}"
        return f"Network of {counted(len(self.names), *self.nouns)}"

    @override
    def findings(self) -> list[str]:
        if not self.result.groups:
            sentences = [self._size(self.analyzed, "The network"), *self._structure()]
        else:
            sentences = [*self.group_sizes(), _UNTESTED]
        return [*sentences, *trust.repeatability(self.analyzed), *self.advice()]

    def group_sizes(self) -> list[str]:
        """Return a sentence on each group's network."""
        return [
            self._size(self.analyzed.group(name), f"The network of {self.quoted(name)}")
            for name in self.result.groups
        ]

    @override
    def cautions(self) -> list[str]:
        return trust.of_network(self.result, self.nouns)

    @override
    def preview(self) -> pd.DataFrame:
        return self.with_names(self.result.edges)

    @override
    def sections(self) -> list[Section]:
        return [
            Section("Network", [self.viewer()]),
            *self.further_sections(),
            Section("Edges and nodes", self._edges_and_nodes()),
            Section("Diagnostics", self._diagnostics()),
        ]

    def further_sections(self) -> list[Section]:
        """Return what stands right under the picture."""
        return []

    def viewer(self) -> Block:
        """Return the interactive network."""
        from syntrophy.report.scene import scene_of
        from syntrophy.report.viewer import viewer

        return viewer([scene_of(self.analyzed, names=self.names)], self.nouns)

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing import across, charts, diagnostics, network

        result, names = self.analyzed, self.names
        figures: Figures = {"network": partial(network.network, result, names)}
        if len(result.edges):
            if result.kind == "association" and len(across.crossing(result)):
                figures["across"] = partial(across.across, result, names)
            figures["heatmap"] = partial(charts.heatmap, result, names)
            figures["degree"] = partial(charts.degree, result)
            figures["centrality"] = partial(charts.centrality, result, names)
        if "estimate_low" in result.edges and len(result.edges):
            figures["intervals"] = partial(diagnostics.intervals, result, names)
        if self._criterion():
            figures["path"] = partial(diagnostics.path, result, self._criterion())
        shares = result.nodes.reindex(columns=["prevalence", "abundance"])
        if shares.notna().all(axis=None) and (shares["prevalence"] < 1).any():
            figures["testability"] = partial(diagnostics.testability, result)
        return figures

    def quoted(self, group: str) -> str:
        """Return a group's name for use inside a sentence."""
        return f"“{group_title(self.result.run, group)}”"

    def with_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put short names for the ids of a table, and drop columns that name the only table."""
        name = self.names.set_index(["table", "feature"])["name"]
        columns = {"feature": "table", "source": "source_table", "target": "target_table"}
        for ids, tables in columns.items():
            if ids in table and tables in table:
                found = name.reindex(pd.MultiIndex.from_frame(table[[tables, ids]])).to_numpy()
                unknown = pd.isna(found)
                if unknown.any():  # such as features that were set aside
                    others = table[[ids, tables]].set_axis(["feature", "table"], axis=1)[unknown]
                    found = found.copy()
                    found[unknown] = others.merge(short_names(others, ()), how="left")["name"]
                table = table.assign(**{ids: found})
                if self.names["table"].nunique() == 1:
                    table = table.drop(columns=tables)
        return table

    def _size(self, network: Network, subject: str) -> str:
        nodes, edges = network.nodes, each_once(network.edges)
        among = counted(len(nodes), *self.nouns)
        if edges.empty:
            return f"{subject} has no edge among its {among}."
        linked = int((nodes["degree"] > 0).sum())
        sentence = f"{subject} links {linked:,} of {among} by {counted(len(edges), 'edge')}"
        if network.kind != "association":
            return sentence + "."
        negative = int((edges["estimate"] < 0).sum())
        return f"{sentence}: {len(edges) - negative:,} positive and {negative:,} negative."

    def _structure(self) -> list[str]:
        nodes, edges = self.with_names(self.analyzed.nodes), each_once(self.result.edges)
        if edges.empty:
            return []
        sentences = []
        if self.names["table"].nunique() > 1:
            across = int((edges["source_table"] != edges["target_table"]).sum())
            sentences.append(f"{counted(across, 'edge joins', 'edges join')} different tables.")
        modules = nodes.loc[nodes["degree"] > 0, "module"].value_counts()
        if len(modules) > 1:
            sentences.append(
                f"The linked {self.nouns[1]} fall into {len(modules):,} modules, the largest of "
                f"{counted(int(modules.iloc[0]), *self.nouns)}."
            )
        hubs = nodes[nodes["hub"]].sort_values("degree", ascending=False, kind="stable")["feature"]
        if len(hubs):
            sentences.append(f"The {'hubs are' if len(hubs) > 1 else 'hub is'} {joined(hubs, 4)}.")
        if self.result.kind == "association":
            best = self.with_names(edges.iloc[[int(edges["estimate"].abs().argmax())]]).iloc[0]
            pair = (
                "from {} to {}"
                if best.get("oriented", self.result.directed)
                else "between {} and {}"
            )
            sentences.append(
                f"The strongest association is {pair.format(best['source'], best['target'])} "
                f"({best['estimate']:+.2f})."
            )
        return sentences

    def advice(self) -> list[str]:
        """Explain a network that is empty or very dense."""
        networks = [self.result.group(name) for name in self.result.groups] or [self.result]
        sizes = np.array([(len(one.nodes), len(one.edges)) for one in networks])
        pairs = sizes[:, 0] * (sizes[:, 0] - 1) / (1 if self.result.directed else 2)
        density = (sizes[:, 1] / np.maximum(pairs, 1))[sizes[:, 0] >= 20].max(initial=0)
        if (sizes[:, 1] == 0).all():
            return [trust.why_empty(self.result, self.nouns)]
        return [trust.why_dense(self.result, density)] if density >= DENSE else []

    def _edges_and_nodes(self) -> list[Block]:
        result = self.analyzed
        nodes = self.with_names(result.nodes)
        nodes = nodes[[*nodes.columns.drop(list(result.taxonomy)), *result.taxonomy]]
        if (nodes["feature"] != result.nodes["feature"]).any():
            nodes["id"] = result.nodes["feature"]
        nodes = nodes.sort_values("degree", ascending=False, kind="stable")
        return [
            blocks.table(
                "Edges",
                _group_first(self.with_names(result.edges)),
                empty="No pair became an edge.",
            ),
            blocks.table("Nodes", _group_first(nodes), headings={"feature": "Name"}),
            *self.property_tables(),
        ]

    def property_tables(self) -> list[Block]:
        """Return the global properties, with a column for each group."""
        table = self.analyzed.properties
        if "group" in table:
            values = table.pivot(index="property", columns="group", values="value")
            values = values.loc[table["property"].unique(), list(self.result.groups)]
            table = values.add_prefix("value_").reset_index()
        table = table.assign(property=table["property"].map(heading))
        return [
            blocks.table("Global properties", table, headings=self.group_headings(), folded=True)
        ]

    def group_headings(self) -> dict[str, str]:
        """Return the headings of the columns that hold one group's values."""
        return {"feature": "Name"} | {
            f"{prefix}_{name}": f"{heading(prefix)}, {name}"
            for prefix in ("value", "estimate", "prevalence")
            for name in self.result.groups
        }

    def _criterion(self) -> str:
        """Return the column of the tuning path that the penalty was chosen by, if any."""
        path = self.result.details.get("path", pd.DataFrame())
        if not {"penalty", "chosen"} <= set(path):
            return ""
        others = path.select_dtypes("float").columns.drop("penalty", errors="ignore")
        return "instability" if "instability" in path else next(iter(others), "")

    def _diagnostics(self) -> list[Block]:
        charts: list[dict[str, Any]] = []
        if criterion := self._criterion():
            path = self.result.details["path"].dropna(subset=criterion)
            for name, rows in (
                path.groupby("group", sort=False) if "group" in path else [("", path)]
            ):
                penalty, chosen = rows["penalty"].to_numpy(), int(rows["chosen"].argmax())
                charts.append(
                    blocks.curve(
                        group_title(self.result.run, str(name)) if name else heading(criterion),
                        -np.log(penalty),
                        rows[criterion].to_numpy(),
                        chosen,
                        [number(penalty.max(), 2), number(penalty.min(), 2)],
                        f"penalty {number(penalty[chosen])}, "
                        f"{criterion} {number(rows[criterion].iloc[chosen], 2)}",
                    )
                )
        caption = f"The {criterion} as the penalty falls. The line marks the penalty chosen."
        found = [Block("charts", "Choice of penalty", caption, {"charts": charts})]
        return found[: bool(charts)] + [
            blocks.table(
                heading(name), _group_first(self.with_names(table)), folded=name not in _OPEN
            )
            for name, table in self.result.details.items()
            if len(table) and name not in ("path", "nulls", "graphlet_orbits")
        ]


def _group_first(table: pd.DataFrame) -> pd.DataFrame:
    return table[["group", *table.columns.drop("group")]] if "group" in table else table
