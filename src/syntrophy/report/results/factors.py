"""How factors present themselves."""

from functools import cached_property, partial
from typing import ClassVar

import pandas as pd
from typing_extensions import override

from syntrophy.core.errors import counted
from syntrophy.core.factors import Factors
from syntrophy.core.result import Result
from syntrophy.report import blocks
from syntrophy.report.blocks import Block, Section
from syntrophy.report.names import short_names
from syntrophy.report.results import Figures, Presenter
from syntrophy.report.wording import heading, joined, number

# A metadata column is mentioned from this share of a factor's variance.
_TELLING = 0.1
# Unless a factor is shown to be shared, a table's features are named only if it explains this much
# of that table, as a share of what it explains of the foremost.
_TAKES_PART = 1 / 3
# By section, the title and caption of each figure or table of details that a result may have.
_FIGURES = {
    "Factors": {
        "variance": ("Variance per table", "What each factor explains beyond those before it."),
        "tables": ("Agreement of the tables", "The fit flatters it: trust the held-out figure."),
        "times": ("Patterns over time", ""),
    },
    "Samples": {
        "scores": ("Scores", "Name metadata columns in the setting supplementary to colour these."),
        "metadata": ("Scores by metadata", "Adjusted R² of each column alone. These are no tests."),
        "stability": ("Stability", "Lines lead to a sample's place when one fold is left out."),
    },
    "Features": {
        "loadings": ("Largest loadings", ""),
        "heatmap": ("Clustered heat map", "The features that the factors explain best."),
        "circle": ("Correlation circle", "Features that lie together near the rim vary together."),
    },
}
_TABLES = {
    "Factors": {
        "rv": ("Similarity of the tables", "The adjusted RV coefficient is near 0 by chance."),
        "table_map": ("Map of the tables", "Tables with a high RV coefficient lie together."),
        "validation": ("Cross-validated error", "Each value is predicted without using it."),
        "tuning": ("Tuning", "The held-out fit at each setting that was tried."),
        "core": ("Core", "How strongly each subject pattern, time pattern and factor combine."),
        "kernel_weights": ("Weights of the kernels", ""),
        "sets": ("Links between sets", ""),
    },
    "Samples": {"subjects": ("Scores of subjects", "")},
    "Features": {
        "jackknife": ("Jackknife tests of the loadings", ""),
        "feature_tests": ("Tests of the features", "The p-values allow for their number."),
    },
}


class FactorsPresenter(Presenter[Factors]):
    """How many factors the data support, what they explain, and whether they hold up."""

    presents: ClassVar[type[Result]] = Factors

    @cached_property
    def names(self) -> pd.DataFrame:
        """The short name of each feature."""
        return short_names(self.result.loadings, self.result.taxonomy)

    @override
    def title(self) -> str:
        features = counted(len(self.result.loadings), "feature")
        return f"Factors of {features} in {counted(len(self.result.scores), 'sample')}"

    @override
    def findings(self) -> list[str]:
        facts = self.result.factors
        supported = facts.loc[facts["supported"], "factor"].tolist()
        if not supported:
            none = "No factor stands out from noise."
            return [none, *self._similarity(), *self._links(facts.head(1)), *self._sets()]
        shares = self.result.details["variance"].set_index("table")[supported].sum(axis=1)
        explained = joined(
            f"{share:.0%} of the variance of {name}" for name, share in shares.items()
        )
        verb = "explains" if len(supported) == 1 else "together explain"
        sentences = [
            f"The data support {counted(len(supported), 'factor')}, which {verb} {explained}."
        ]
        sentences += [*self._similarity(), *self._links(facts), self._drivers(supported[0])]
        return sentences + self._sets() + self._metadata(supported)

    def _links(self, facts: pd.DataFrame) -> list[str]:
        if "p_value" not in facts:
            untested = "Whether the tables share any factor was not tested; 'mfa' and 'pls' do so."
            return [untested] if len(self.result.details["variance"]) > 1 else []
        shared = facts[facts["p_value"] <= 0.05]
        outcome = self.result.run.settings.get("outcome")
        sentences = []
        for _, row in (shared if len(shared) else facts.head(1)).head(3).iterrows():
            holds = row["p_value"] <= 0.05
            claim = (
                "is shared by the tables" if holds else "is not shown to be shared by the tables"
            )
            if outcome:
                claim = f"{'predicts' if holds else 'is not shown to predict'} {outcome}"
            sentences.append(
                f"{heading(row['factor'])} {claim}: the correlation is {row['correlation']:.2f} in "
                f"the fit and {row['held_out_correlation']:.2f} in held-out samples "
                f"(p = {number(row['p_value'], 2)})."
            )
        if len(shared) > 3:
            sentences.append(f"In all, {len(shared)} factors are shared.")
        if "held_out_accuracy" in facts and len(shared):
            last = facts[facts["supported"]].tail(1)["held_out_accuracy"].item()
            chance = 1 / len(self.result.details["outcome"])
            sentences.append(
                f"The held-out balanced accuracy is {last:.0%}; chance is {chance:.0%}."
            )
        return sentences

    def _similarity(self) -> list[str]:
        pairs = self.result.details.get("rv", pd.DataFrame()).head(3).to_dict("records")
        return [
            f"The RV coefficient of {row['table']} and {row['other']} is {row['rv']:.2f}, or "
            f"{row['adjusted_rv']:.2f} adjusted (p = {number(row['p_value'], 2)})."
            for row in pairs
        ]

    def _sets(self) -> list[str]:
        if (links := self.result.details.get("sets")) is None:
            return []
        if links.empty:
            return ["No link between sets was found."]
        best = links.nlargest(1, "estimate").iloc[0]
        return [
            f"The sets have {counted(len(links), 'link')}. The strongest joins {best['source']} "
            f"and {best['target']} ({best['estimate']:.2f})."
        ]

    def _drivers(self, factor: str) -> str:
        size = self.result.loadings[factor].abs()
        ranked = self.names.loc[size[size > 0].sort_values(ascending=False, kind="stable").index]
        facts = self.result.factors.set_index("factor").loc[factor]
        if not (facts.get("p_value", 1) <= 0.05 or self.result.run.settings.get("outcome")):
            shares = self.result.details["variance"].set_index("table")[factor]
            shares = shares[ranked["table"].unique()]
            named = ranked[ranked["table"].map(shares) >= _TAKES_PART * shares.max()]
        else:
            named = ranked
        each = 3 if named["table"].nunique() == 1 else 2
        leaders = joined(named.groupby("table").head(each)["name"], 6)
        if "set" in facts:
            return f"{heading(factor)} is the set {facts['set']}, and rests most on {leaders}."
        if (size == 0).any():
            kept = counted(len(ranked), "feature")
            return f"{heading(factor)} rests on {kept}, above all {leaders}."
        return f"{heading(factor)} rests most on {leaders}."

    def _metadata(self, supported: list[str]) -> list[str]:
        if "metadata_variance" not in self.result.details:
            return []
        shares = self.result.details["metadata_variance"].set_index("column")[supported[:3]]
        return [
            f"Of the metadata, {own.idxmax()} explains most of {heading(str(name)).lower()}: "
            f"{own.max():.0%}."
            for name, own in shares.items()
            if own.max() >= _TELLING
        ]

    @override
    def cautions(self) -> list[str]:
        cautions = [
            "A factor sums up features that vary together. It may reflect a batch or a diet as "
            "well as a mechanism, and its sign is a convention."
        ]
        if "p_value" in self.result.factors:
            cautions.append(
                "With many features, the correlation in the fit is high even for unrelated tables. "
                "Quote the held-out correlation and the p-value."
            )
        if not self.result.across_tables and not self.result.run.settings.get("outcome"):
            cautions.append("A supported factor explains more than unrelated features would.")
        return cautions

    @override
    def preview(self) -> pd.DataFrame:
        return self.result.factors

    @override
    def sections(self) -> list[Section]:
        from syntrophy.report.drawing.style import styled

        result, figures = self.result, self.figures()
        parts: dict[str, list[Block]] = {name: [] for name in _FIGURES}
        parts["Factors"].append(blocks.table("Summary", result.factors))
        with styled():
            for section, shown in _FIGURES.items():
                parts[section] += [
                    blocks.picture(title, figures[name](), caption)
                    for name, (title, caption) in shown.items()
                    if name in figures
                ]
        parts["Samples"].append(blocks.table("All scores", result.scores, folded=True))
        loadings = self.names[["name", "table"]].join(result.loadings[result.names])
        parts["Features"].append(blocks.table("All loadings", loadings, folded=True))
        for section, shown in _TABLES.items():
            parts[section] += [
                blocks.table(title, result.details[name], caption, folded=name != "rv")
                for name, (title, caption) in shown.items()
                if name in result.details
            ]
        return [Section(title, held) for title, held in parts.items()]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing import factors as draw
        from syntrophy.report.drawing.heatmap import of_factors

        result = self.result
        figures: Figures = {
            "scores": partial(draw.scores, result),
            "loadings": partial(draw.loadings, result, self.names),
            "variance": partial(draw.variance, result),
            "heatmap": partial(of_factors, result, self.names),
        }
        if len(result.names) > 1:
            figures["circle"] = partial(draw.circle, result, self.names)
            if "stability" in result.details:
                figures["stability"] = partial(draw.stability, result)
        if "table_scores" in result.details and "correlation" in result.factors:
            figures["tables"] = partial(draw.tables, result)
        if "metadata_variance" in result.details:
            figures["metadata"] = partial(draw.by_metadata, result)
        if "times" in result.details:
            figures["times"] = partial(draw.times, result)
        return figures
