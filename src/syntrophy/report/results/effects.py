"""How the estimates and tests of a model present themselves."""

from functools import cached_property, partial

import pandas as pd
from typing_extensions import override

from syntrophy.core.effects import Effects
from syntrophy.core.errors import counted
from syntrophy.report import blocks
from syntrophy.report.blocks import Block, Section
from syntrophy.report.figures import plot
from syntrophy.report.names import short_names
from syntrophy.report.results import Figures, Presenter
from syntrophy.report.wording import heading, joined, number

_IDS = ["feature", "table"]
_HEADINGS = {"name": "Name", "feature": "Id", "aic": "AIC", "bic": "BIC", "df": "df"}
_MOST_FINDINGS = 8
_TESTS = {
    "score": "Terms were tested by their scores, against the saddlepoint approximation of what "
    "drawing the term again would give.",
    "lr": "Terms were tested by likelihood ratios.",
    "wald": "Terms were tested by Wald's statistic.",
    "sandwich": "Terms were tested by Wald's statistic with sandwich errors.",
}
_CAPTIONS = {
    "estimates": (
        "Strongest evidence",
        "The features with the smallest p-values for the first term.",
    ),
    "volcano": ("All features", ""),
    "zeros": ("Observed and expected zeros", "Above the line, the model expects too few zeros."),
}


class EffectsPresenter(Presenter[Effects]):
    """Which features depend on each term, and how well the model fits."""

    presents = Effects

    @property
    def level(self) -> float:
        """The false discovery rate that the tests are judged at."""
        return float(self.result.run.settings.get("fdr", 0.05))

    @cached_property
    def names(self) -> pd.DataFrame:
        """The short name of each feature."""
        return short_names(self.result.features, self.result.taxonomy)

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table with each feature's ``name`` and ``italic``."""
        if not set(_IDS) <= set(table) or self.result.features.empty:
            return table.assign(name=table.get("feature", ""), italic=False)
        return table.merge(self.names, on=_IDS, how="left")

    @override
    def title(self) -> str:
        formula = self.result.run.settings.get("formula")
        return f"Effects of {formula}" if formula and formula != "1" else "Effects"

    @override
    def findings(self) -> list[str]:
        effects, tests, sentences = self.result.effects, self.result.tests, []
        if "q_value" not in effects:
            return []
        rate = f"at a false discovery rate of {number(100 * self.level)}%"
        for term, rows in list(self.named(effects).groupby("term", sort=False))[:_MOST_FINDINGS]:
            found = rows[rows["q_value"] <= self.level].sort_values("p_value", kind="stable")
            tested = rows["name"][rows["p_value"].notna()].nunique()
            if found.empty:
                sentences.append(
                    f"{term}: none of {counted(tested, 'feature')} tested passes {rate}."
                )
                continue
            rises = (found["estimate"] > 0) != (found["part"] == "zero")  # more zeros is less
            spread = found["part"] == "dispersion"
            kinds = {"Higher": rises & ~spread, "Lower": ~rises & ~spread, "In spread": spread}
            ways = [
                f"{word}: {joined(names, 3)}"
                for word, own in kinds.items()
                if len(names := found[own].dropna(subset="estimate")["name"].unique())
            ]
            if rows["std_error"].isna().all():  # such an estimate has no direction
                ways = [f"Foremost: {joined(found['name'].unique(), 3)}"]
            count = f"{found['name'].nunique():,} of {counted(tested, 'feature')}"
            sentences.append(". ".join([f"{term}: {count} {rate}", *ways]) + ".")
        if {"feature", "q_value"} <= set(tests):
            passed = self.named(tests[tests["q_value"] <= self.level])
            counts = passed.groupby("term", sort=False)["name"].nunique()
            told = [f"{counted(count, 'feature')} for {term}" for term, count in counts.items()]
            sentences += [f"Tests of whole terms find {joined(told)}."] if told else []
        if "model" in self.result.features:
            chosen = self.result.features["model"].value_counts()
            sentences.append(
                f"Best fit: {joined((f'{k} for {n:,}' for k, n in chosen.items()), 6)}."
            )
        return sentences

    @override
    def cautions(self) -> list[str]:
        run, sentences = self.result.run, []
        if run.settings.get("test") in ("lr", "wald", "sandwich"):
            sentences.append(
                "On real counts this test finds effects that are not there far more often than "
                "its p-values say. The default, test=score, holds its level."
            )
        if any(facts.get("scale") in ("counts", "proportions") for facts in run.inputs.values()):
            sentences += {
                "robust": [
                    "Effects are relative to the typical feature, not changes in absolute amount."
                ],
                "depth": [
                    "Effects are on shares of the reads: if one taxon blooms, all others fall."
                ],
                "none": [
                    "Samples' sizes were ignored, so a difference in depth passes for an effect."
                ],
            }.get(run.settings.get("offset", ""), [])
        if "zero" in self.result.scales:
            sentences.append("A positive estimate in the zero part means more zeros.")
        return sentences

    @override
    def methods(self) -> list[str]:
        test = self.result.run.settings.get("test")
        return [_TESTS[test]] if test in _TESTS else []

    @override
    def preview(self) -> pd.DataFrame:
        tables = (self.result.effects, self.result.tests, *self.result.details.values())
        table = self._shown(next((table for table in tables if len(table)), self.result.features))
        return table.drop(columns="feature") if "name" in table else table

    @override
    def sections(self) -> list[Section]:
        result = self.result
        pictures = {
            kind: blocks.picture(title, plot(result, kind), caption)
            for kind, (title, caption) in _CAPTIONS.items()
            if kind in self.figures()
        }
        meaning = " ".join(
            f"{part.capitalize()} part: {scale}." for part, scale in result.scales.items()
        )
        effects = [pictures[kind] for kind in ("estimates", "volcano") if kind in pictures]
        effects += self._table("Estimates", result.effects, meaning)
        effects += self._table("Tests of whole terms", result.tests)
        fit = [pictures["zeros"]] if "zeros" in pictures else []
        features = result.features.drop(columns=list(result.taxonomy))
        fit += self._table("Features", features, folded=True)
        for name, table in result.details.items():
            fit += self._table(heading(name), table, folded=True)
        return [Section("Effects", effects), Section("Fit", fit)]

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        if "p_value" in table:
            table = table.sort_values("p_value", kind="stable")
        if not set(_IDS) <= set(table):
            return table
        table = self.named(table).drop(columns="italic")
        unsaid = ["table"] * (table["table"].nunique() < 2) + ["converged"] * ("status" in table)
        middle = [name for name in table if name not in ("name", "feature", *unsaid)]
        return table[["name", *middle, "feature"]]

    def _table(
        self, title: str, table: pd.DataFrame, caption: str = "", *, folded: bool = False
    ) -> list[Block]:
        if table.empty:
            return []
        return [blocks.table(title, self._shown(table), caption, headings=_HEADINGS, folded=folded)]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing import effects as drawing

        result, figures = self.result, Figures()
        if {"p_value", "q_value", "std_error", "estimate"} <= set(result.effects):
            rows = self.named(result.effects)
            if rows["estimate"].notna().any():
                figures["estimates"] = partial(drawing.estimates, result, rows, self.level)
            if rows[["estimate", "p_value"]].notna().all(axis=1).any():
                figures["volcano"] = partial(drawing.volcano, result, rows, self.level)
        if "expected_zeros" in result.features:
            figures["zeros"] = partial(drawing.zeros, result, result.features)
        return figures
