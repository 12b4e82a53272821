"""How tests of sets, rankings from seeds and activities in a pathway present themselves."""

from functools import partial
from typing import ClassVar

import pandas as pd
from typing_extensions import override

from syntrophy.core.errors import counted
from syntrophy.report import blocks
from syntrophy.report.blocks import Block, Section
from syntrophy.report.figures import plot
from syntrophy.report.names import clipped, short_names
from syntrophy.report.results import Figures
from syntrophy.report.results.effects import EffectsPresenter
from syntrophy.report.wording import heading, joined, number

_MOST_FINDINGS = 8
_NOUNS = {"set": ("set",), "gene": ("gene",), "activity": ("entity", "entities")}
_MOST_COLUMNS = 200


class SetsPresenter(EffectsPresenter):
    """Which sets follow each term, or gather in each module or list."""

    of_methods: ClassVar[tuple[str, ...]] = (
        "enrichment",
        "over-representation",
        "module-enrichment",
        "combined-tests",
        "rtopper",
        "pathway-regression",
    )

    @property
    def part(self) -> str:
        """What the rows are about."""
        return next(iter(self.result.scales))

    @override
    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        table = super().named(table)
        unnamed = table["name"].isna()  # a set, or a node that was not measured
        ids = table["feature"]
        if self.part != "set":  # its id may be a whole lineage
            unnamed |= "table" not in table
            short = short_names(table.loc[unnamed, ["feature"]].assign(table=""), ())
            ids = ids.map(dict(zip(short["feature"], short["name"], strict=True)))
        return table.assign(
            name=table["name"].mask(unnamed, ids), italic=table["italic"].isin([True])
        )

    @override
    def title(self) -> str:
        formula = self.result.run.settings.get("formula")
        noun = "Genes" if self.part == "gene" else "Sets"
        return f"{noun} that follow {formula}" if formula else "Over-represented sets"

    @override
    def findings(self) -> list[str]:
        rate, sentences = f"at a false discovery rate of {number(100 * self.level)}%", []
        terms = self.result.effects.dropna(subset="p_value").groupby("term", sort=False)
        for term, rows in terms:
            rows = rows.sort_values(["p_value", "estimate"], ascending=[True, False])
            found = self.named(rows[rows["q_value"] <= self.level])["name"].map(clipped)
            tested = counted(len(rows), *_NOUNS[self.part])
            if len(found):
                sentences.append(f"{term}: {len(found):,} of {tested} {rate}: {joined(found, 3)}.")
            elif len(terms) <= _MOST_FINDINGS // 2:
                sentences.append(f"{term}: none of {tested} tested passes {rate}.")
        if len(sentences) > _MOST_FINDINGS:
            more = len(sentences) - _MOST_FINDINGS
            return [*sentences[:_MOST_FINDINGS], f"The table has findings for {more:,} more."]
        return sentences or [f"Nothing passes {rate}."]

    @override
    def cautions(self) -> list[str]:
        settings = self.result.run.settings
        if "permuted" not in self.result.effects:
            return [
                "The test compares each set with features drawn at random. Correlated features are "
                "chosen together, so a small p shows that they overlap, not that the set acts."
            ]
        sentences = super().cautions()
        if settings.get("test") == "classic":
            sentences.append(
                "The classic test takes the features for independent, and finds sets whose members "
                "are merely correlated. The default, test=permutation, holds its level."
            )
        if self.part == "set":
            sentences.append(
                "One member can carry a set, and overlapping sets share their evidence."
            )
        return sentences

    @override
    def methods(self) -> list[str]:
        effects = self.result.effects
        if "permuted" not in effects or self.result.run.settings.get("test") == "classic":
            return []
        ways = joined(effects["permuted"].unique())
        return [f"P-values came from permutations ({ways}) that all features shared."]

    @override
    def sections(self) -> list[Section]:
        result, scale = self.result, self.result.scales[self.part]
        main = [
            blocks.picture(
                "Highest scores" if self.part == "score" else "Strongest evidence", plot(result)
            )
        ]
        main += self._table("Results", result.effects, f"The estimate is the {scale}.")
        main += self._table("Each table alone", result.tests, folded=True)
        further: list[Block] = []
        for name, table in result.details.items():
            caption = f"The first {_MOST_COLUMNS} columns." * (table.shape[1] > _MOST_COLUMNS)
            shown = table.iloc[:, :_MOST_COLUMNS]
            further += self._table(heading(name), shown, caption, folded=True)
        return [Section("Results", main), Section("Details", further)]

    @override
    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.drop(columns=["part", "std_error"], errors="ignore")
        if "converged" in table and "sample" not in table and table["converged"].all():
            table = table.drop(columns="converged")
        table = table.dropna(axis=1, how="all")
        if "table" in table or "feature" not in table:
            return super()._shown(table)
        return super()._shown(table).rename(columns={"feature": _NOUNS[self.part][0]})

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing import sets as drawing

        rows = self.named(self.result.effects)
        return {
            "ranking": partial(drawing.ranking, rows, self.result.scales[self.part], self.level)
        }


class ActivitiesPresenter(SetsPresenter):
    """Which parts of a pathway vary, or follow a term."""

    of_methods = ("paradigm",)

    @override
    def title(self) -> str:
        return "Activities in the pathway"

    @override
    def findings(self) -> list[str]:
        settled, effects = self.result.details["convergence"]["converged"], self.result.effects
        converged = f"Beliefs converged in {settled.sum():,} of {counted(len(settled), 'sample')}."
        if "permuted" in effects:
            return [*super().findings(), converged]
        leaders = joined(self.named(effects.nlargest(3, "estimate"))["name"].map(clipped))
        return [f"Activity varies most in {leaders}. Give a formula to test it.", converged]

    @override
    def cautions(self) -> list[str]:
        return [
            "An activity is relative to the other samples, and takes the pathway as true. An "
            "entity shares its neighbours' evidence, so it may follow a term through them alone."
        ]


class RankingPresenter(SetsPresenter):
    """Which features lie nearest to the seeds, and whether hidden seeds are found again."""

    of_methods = ("genemania", "label-propagation", "random-walk")

    @override
    def title(self) -> str:
        return "Features near the seeds"

    @override
    def findings(self) -> list[str]:
        rows, sentences = self.named(self.result.effects.query("rank <= 3 and estimate > 0")), []
        for facts in self.result.details["validation"].head(_MOST_FINDINGS).to_dict("records"):
            nearest = joined(rows["name"][rows["term"] == facts["term"]]) or "none is reached"
            start = "" if facts["term"] == "seeds" else f"{facts['term']}: "
            sentence = f"{start}Nearest to the {counted(facts['seeds'], 'seed')}: {nearest}."
            if pd.notna(auc := facts["held_out_auc"]):
                sentence += f" Hidden seeds are found with an AUC of {auc:.2f}; chance is 0.5."
            sentences.append(sentence)
        return sentences

    @override
    def cautions(self) -> list[str]:
        return [
            "Scores rank the features and are no tests: some feature is always nearest, and hubs "
            "are near everything. Trust a ranking as far as it finds the hidden seeds."
        ]
