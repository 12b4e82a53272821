"""How a comparison of groups presents itself."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from typing_extensions import override

from syntrophy.core.comparison import OVERALL, Comparison
from syntrophy.core.errors import counted
from syntrophy.report import blocks
from syntrophy.report.blocks import Block, Section
from syntrophy.report.results import Figures
from syntrophy.report.results.network import NetworkPresenter
from syntrophy.report.wording import heading, joined, number
from syntrophy.workflow.labels.network import PAIR


class ComparisonPresenter(NetworkPresenter[Comparison]):
    """What differs between the groups, then each group's network."""

    presents = Comparison

    @property
    def fdr(self) -> float:
        """The false discovery rate that the tests are judged at."""
        return float(self.result.run.options.get("fdr", 0.05))

    @property
    def _rule(self) -> str:
        if self.result.run.options.get("edge_test") == "discordant":
            return "by the Discordant model, which does not limit false discoveries"
        return f"at a false discovery rate of {number(100 * self.fdr)}%"

    @override
    def title(self) -> str:
        return (
            f"Networks of {self.nouns[1]} compared by {self.result.run.options.get('by', 'group')}"
        )

    @override
    def findings(self) -> list[str]:
        found = [self._edges_found(), *self._properties_found()]
        return [*found, *self.group_sizes(), *self.advice()]

    @override
    def cautions(self) -> list[str]:
        sentences = [
            "An edge drawn in one group and not in another is not a difference: it may lie just "
            "either side of the cut. Rely on the tests, and on their q-values."
        ]
        if self.result.run.options.get("match_depth") is False:
            sentences.append("Depths were not matched, so depth alone can make the groups differ.")
        return [*sentences, *super().cautions()]

    @override
    def methods(self) -> list[str]:
        options, done = self.result.run.options, self.result.details.get("permutations")
        sentences = [f"The groups were {joined(self.result.groups, 99)} ({options.get('by')})."]
        if options.get("match_depth") and any(
            facts.get("scale") == "counts" for facts in self.result.run.inputs.values()
        ):
            sentences.append("Where their read depths differed, reads were thinned to match.")
        if done is not None and len(done):
            counts = dict.fromkeys(f"{n:,}" for n in done["permutations"].agg(["min", "max"]))
            sentences.append(f"Tests used {' to '.join(counts)} permutations.")
        return [*sentences, f"Changed associations are reported {self._rule}."]

    @override
    def preview(self) -> pd.DataFrame:
        found = self.result.differential_edges
        return self.with_names(found if len(found) else self.result.global_tests)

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
        more = {
            "Tests of global properties": result.global_tests,
            "Tests of node properties": result.node_tests,
            "Overlap of the most central nodes": result.overlap,
            "Agreement of the modules": result.module_agreement,
            f"{self.nouns[1].capitalize()} too rare to test in some group": result.group_specific,
        }
        changed = self._tests("Associations that differ", result.differential_edges)
        if result.differential_edges.empty:
            changed = Block("text", changed.title, f"None {self._rule}.")
        tables = [self._tests(title, table) for title, table in more.items() if len(table)]
        found = [changed, *self._nulls(), *(replace(table, folded=True) for table in tables)]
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
        if not len(nulls := self.result.details.get("nulls", pd.DataFrame())):
            return []
        permuted = nulls.groupby(["property", "contrast"]).indices
        statistics, found = nulls["statistic"].to_numpy(np.float64), []
        for test in self.result.global_tests.to_dict("records"):
            values = statistics[permuted.get((test["property"], test["contrast"]), [])]
            values = values[np.isfinite(values)]
            # The largest component repeats most tests; the table has those.
            repeat = test["property"].startswith("lcc_") and not test["q_value"] <= self.fdr
            if len(set(values)) > 1 and np.isfinite(test["statistic"]) and not repeat:
                found.append({str(key): value for key, value in test.items()} | {"values": values})
        return found

    def _nulls(self) -> list[Block]:
        tests = self.null_distributions()
        shown = OVERALL if any(test["contrast"] == OVERALL for test in tests) else None
        charts = [
            blocks.histogram(
                heading(test["property"]),
                test["values"],
                test["statistic"],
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

    def _tests(self, title: str, table: pd.DataFrame) -> Block:
        if len(table):
            table = self.with_names(table).sort_values(["q_value", "p_value"], kind="stable")
        if "property" in table:
            table = table.assign(property=table["property"].map(heading))
        if "contrast" in table and table["contrast"].nunique() == 1:
            table = table.drop(columns="contrast")
        return blocks.table(title, table, headings=self.group_headings())

    def _edges_found(self) -> str:
        edges = self.result.differential_edges.sort_values("p_value", kind="stable")
        rate = self._rule
        if edges.empty:
            return (
                f"No single association differs between the groups {rate}, which does not show "
                "that they are the same."
            )
        count, first = len(edges.drop_duplicates(PAIR)), self.with_names(edges.head(1)).iloc[0]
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
            return tests[tests["q_value"] <= self.fdr].sort_values("p_value", kind="stable")

        result, sentences = self.result, []
        overall, nodes = passing(result.global_tests), passing(result.node_tests)
        if len(overall):
            names = (heading(name).lower() for name in overall["property"].unique())
            names = (re.sub(r", (.*)", r" (\1)", name) for name in names)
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
