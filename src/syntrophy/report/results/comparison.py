"""How a comparison of groups presents itself."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from typing_extensions import override

from syntrophy.core.comparison import Comparison
from syntrophy.core.errors import counted
from syntrophy.report import blocks
from syntrophy.report.blocks import Block, Section
from syntrophy.report.results import Figures
from syntrophy.report.results.network import NetworkPresenter
from syntrophy.report.wording import heading, joined, number

_PAIR = ["source", "target", "source_table", "target_table"]


class ComparisonPresenter(NetworkPresenter[Comparison]):
    """What differs between the groups, then each group's network."""

    presents = Comparison

    @property
    def level(self) -> float:
        """The false discovery rate that the tests are judged at."""
        return float(self.result.run.options.get("fdr", 0.05))

    @override
    def title(self) -> str:
        return f"{super().title()}: {joined(self.result.groups)}"

    @override
    def findings(self) -> list[str]:
        return [*super().findings(), self._edges_found(), *self._properties_found()]

    @override
    def cautions(self) -> list[str]:
        return [
            "An edge drawn in one group and not in another is not a difference: it may lie just "
            "either side of the cut. Rely on the permutation tests, and on their q-values.",
            *super().cautions(),
        ]

    @override
    def preview(self) -> pd.DataFrame:
        return self.with_names(self.result.edges)

    @override
    def viewer(self) -> Block:
        from syntrophy.report.scene import differences_scene, scene_of
        from syntrophy.report.viewer import viewer

        scenes = [scene_of(self.result, names=self.names)]
        if len(self.result.differential_edges):
            scenes.append(differences_scene(self.result))
        return viewer(scenes, self.nouns)

    @override
    def further_sections(self) -> list[Section]:
        result = self.result
        found = [
            self._tests(
                "Associations that differ",
                result.differential_edges,
                f"No pair differs at a false discovery rate of {self.level:.0%}.",
            ),
            *self._nulls(),
            self._tests("Tests of global properties", result.global_tests),
            self._tests("Tests of node properties", result.node_tests),
            self._tests(
                f"{self.nouns[1].capitalize()} too rare to test in some group",
                result.group_specific,
            ),
        ]
        return [Section("Differences", found)]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing import diagnostics, network

        figures = super().figures()
        figures["differences"] = partial(network.differences, self.result)
        if self.null_distributions():
            figures["nulls"] = partial(diagnostics.nulls, self.null_distributions())
        return figures

    def null_distributions(self) -> list[dict[str, Any]]:
        """Return each global test's permuted statistics, observed statistic and p-value."""
        details, key = self.result.details, ["property", "contrast"]
        if not len(details.get("nulls", ())) or "observed" not in details:
            return []
        observed = details["observed"].set_index(key)["statistic"]
        tests = self.result.global_tests.set_index(key)
        found = []
        for test, rows in details["nulls"].groupby(key, sort=False):
            values = rows["statistic"].to_numpy(np.float64)
            values = values[np.isfinite(values)]
            if len(values) and test in tests.index and np.isfinite(observed.get(test, np.nan)):
                found.append(
                    dict(zip(key, test, strict=True))
                    | {"values": values, "observed": observed[test]}
                    | tests.loc[test, ["p_value", "q_value"]].to_dict()
                )
        return found

    def _nulls(self) -> list[Block]:
        tests = self.null_distributions()
        shown = "all" if any(test["contrast"] == "all" for test in tests) else None
        charts = [
            blocks.histogram(
                heading(test["property"]),
                test["values"],
                test["observed"],
                f"p = {number(test['p_value'], 2)}, q = {number(test['q_value'], 2)}",
            )
            for test in tests
            if shown in (None, test["contrast"])
        ]
        caption = (
            "Grey: the test statistic when the samples' groups are shuffled. "
            "The line is the one observed."
        )
        return [Block("charts", "Against chance", caption, {"charts": charts})] if charts else []

    def _tests(self, title: str, table: pd.DataFrame, empty: str = "None.") -> Block:
        if len(table):
            table = self.with_names(table).sort_values(["q_value", "p_value"], kind="stable")
        if "property" in table:
            table = table.assign(property=table["property"].map(heading))
        if "contrast" in table and table["contrast"].nunique() == 1:
            table = table.drop(columns="contrast")
        return blocks.table(title, table, headings=self.group_headings(), empty=empty)

    def _edges_found(self) -> str:
        edges = self.result.differential_edges.sort_values("p_value", kind="stable")
        rate = f"at a false discovery rate of {self.level:.0%}"
        if edges.empty:
            return (
                f"No single association differs between the groups {rate}, which does not show "
                "that they are the same."
            )
        count, first = len(edges.drop_duplicates(_PAIR)), self.with_names(edges.head(1)).iloc[0]
        values = (
            f"{first[f'estimate_{name}']:+.2f} in {self.quoted(name)}"
            for name in self.result.groups
        )
        return (
            f"{counted(count, 'association differs', 'associations differ')} between the groups "
            f"{rate}{', most clearly' if count > 1 else ':'} that of {first['source']} and "
            f"{first['target']} ({', '.join(values)})."
        )

    def _properties_found(self) -> list[str]:
        def passing(tests: pd.DataFrame) -> pd.DataFrame:
            return tests[tests["q_value"] <= self.level].sort_values("p_value", kind="stable")

        result, sentences = self.result, []
        overall, nodes = passing(result.global_tests), passing(result.node_tests)
        if len(overall):
            names = (name.replace("_", " ") for name in overall["property"].unique())
            sentences.append(f"As wholes, the networks differ in {joined(names)}.")
        if len(nodes):
            features = self.with_names(nodes)["feature"].unique()
            sentences.append(f"Centrality differs for {joined(features, 4)}.")
        same = [
            what
            for what, tests, found in [
                ("global property", result.global_tests, overall),
                (f"{self.nouns[0]}'s centrality", result.node_tests, nodes),
            ]
            if tests["q_value"].notna().any() and found.empty
        ]
        if same:
            sentences.append(f"No {' and no '.join(same)} differs beyond chance.")
        if len(specific := passing(result.group_specific)):
            features = self.with_names(specific)["feature"]
            sentences.append(
                f"Present in some groups and all but absent in another: {joined(features, 4)}."
            )
        return sentences
