"""How a cross-validated predictor presents itself: its held-out performance comes first."""

from functools import partial

import pandas as pd
from typing_extensions import override

from syntrophy.core.errors import counted
from syntrophy.report import blocks
from syntrophy.report.blocks import Section
from syntrophy.report.figures import plot
from syntrophy.report.results import Figures
from syntrophy.report.results.effects import EffectsPresenter
from syntrophy.report.wording import joined

MEASURES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "r_squared": "R²",
    "correlation": "Correlation",
}
_HEADINGS = {"low": "95% from", "high": "to", "alone": "Over this table alone"}


class PredictionPresenter(EffectsPresenter):
    """How well the outcome of unseen subjects is predicted, and from which features."""

    of_methods = (
        *("lasso-predictor", "graph-glm", "kernel-predictor", "omic-kriging", "netclass"),
        *("nearest", "discriminant", "mixture-classifier", "trees"),
    )

    @property
    def _foremost(self) -> pd.DataFrame:
        """The first measure, of all tables and then of each."""
        table = self.result.details["performance"]
        return table[table["measure"] == table["measure"].iloc[0]]

    @property
    def _beats_chance(self) -> bool:
        row = self._foremost.iloc[0]
        return bool(row["p_value"] <= 0.05 if "p_value" in row else row["low"] > row["chance"])

    @property
    def _weights(self) -> pd.DataFrame:
        """The estimates that are not zero, the largest first."""
        effects = self.result.effects
        used = effects[effects["estimate"] != 0]
        return used.sort_values("estimate", key=abs, ascending=False, kind="stable")

    @override
    def title(self) -> str:
        settings = self.result.run.settings
        return f"Prediction of {settings.get('outcome') or settings.get('formula')}"

    @override
    def findings(self) -> list[str]:
        first, *alone = self._foremost.to_dict("records")
        name = MEASURES[first["measure"]]
        tested = f"; permutation p = {first['p_value']:.2g}" if "p_value" in first else ""
        verdict = "better" if self._beats_chance else "not clearly better"
        sentences = [
            f"Held-out {name} is {first['estimate']:.2f} (95% interval {first['low']:.2f} to "
            f"{first['high']:.2f}{tested}), which is {verdict} than chance, {first['chance']:g}."
        ]
        if alone:
            gains = self.result.details["comparison"]
            helps = (gains["low"][gains["measure"] == first["measure"]] > 0).all()
            each = joined(f"{row['estimate']:.2f} from {row['tables']}" for row in alone)
            verdict = "better than each" if helps else "not clearly better than the best"
            sentences.append(f"Alone, the tables give {each}. Together they are {verdict}.")
        if self._beats_chance and len(weights := self.named(self._weights)):
            names = weights["name"].unique()
            sentences.append(
                f"The model of all samples has {counted(len(names), 'feature')}, led by "
                f"{joined(names[:3])}."
            )
        return sentences

    @override
    def cautions(self) -> list[str]:
        sentences = [
            "The performance is that of new subjects from this same study. Another cohort or "
            "batch usually gives less, and so does the best of several methods tried.",
            "A feature's weight is no test of it: of correlated features, any may be chosen.",
        ]
        if not self._beats_chance:
            sentences.append("With no clear gain over chance, the weights may be only noise.")
        if "subject" not in self.result.run.options:
            sentences.append(
                "Samples were taken to be independent. If some share a subject, give --subject, "
                "or the model is credited for recognising subjects."
            )
        return sentences

    @override
    def methods(self) -> list[str]:
        settings, folds = self.result.run.settings, self.result.details["predictions"]["fold"]
        return [
            f"Performance was measured by {folds.max()}-fold cross-validation with whole subjects "
            "per fold. Features were filtered, transformed (abundances by "
            f"{settings['transform']['type']}), adjusted and standardised, and the model was "
            "selected and tuned, on each fold's training samples alone.",
            *["What the covariates explain was also taken out of the held-out scores."]
            * bool(self.result.run.options.get("adjust")),
            "Intervals come from the subjects' influence on each measure, with the variance "
            "doubled because the folds train each other's models.",
        ]

    @override
    def preview(self) -> pd.DataFrame:
        return self.result.details["performance"]

    @override
    def sections(self) -> list[Section]:
        result, details = self.result, self.result.details
        held_out = [
            blocks.picture("Performance", plot(result), "Lines: 95% intervals. Dashes: chance."),
            blocks.picture("Predictions", plot(result, "predictions")),
        ]
        titles = {"performance": "Measures", "comparison": "Gain from all tables together"}
        for name, title in titles.items():
            if name in details:
                table = details[name].assign(measure=details[name]["measure"].map(MEASURES))
                held_out.append(blocks.table(title, table, headings=_HEADINGS))
        held_out += self._table("Each sample", details["predictions"], folded=True)
        model = []
        if "weights" in self.figures():
            model.append(blocks.picture("Largest weights", plot(result, "weights")))
        meaning = f"Estimate: {result.scales['count']}."
        if "stability" in result.effects:
            meaning += " Stability: the share of folds that gave it a weight of the same sign."
        weights = self._weights.drop(columns=["part", "p_value"])
        model += self._table("Weights", weights, meaning) or [
            blocks.table("Weights", weights, empty="The model uses no feature.")
        ]
        model += self._table("Tuning", details.get("tuning", pd.DataFrame()), folded=True)
        return [Section("Held-out performance", held_out), Section("Model of all samples", model)]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing import prediction as drawing

        details = self.result.details
        figures: Figures = {
            "performance": partial(drawing.performance, details["performance"], MEASURES),
            "predictions": partial(drawing.predictions, details["predictions"]),
        }
        if len(weights := self.named(self._weights)):
            figures["weights"] = partial(drawing.weights, weights, self.result.scales["count"])
        return figures
