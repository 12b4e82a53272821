"""How heritability and scans over variants present themselves."""

from functools import partial

from typing_extensions import override

from syntrophy.core.errors import counted
from syntrophy.report import blocks
from syntrophy.report.blocks import Section
from syntrophy.report.figures import plot
from syntrophy.report.results import Figures
from syntrophy.report.results.effects import EffectsPresenter
from syntrophy.report.wording import joined, number


class HeritabilityPresenter(EffectsPresenter):
    """Which features relatives have in common."""

    of_methods = ("heritability",)

    @override
    def title(self) -> str:
        genetic = self.result.effects["term"].eq("heritability").any()
        return "Heritability" if genetic else "Resemblance within families"

    @override
    def findings(self) -> list[str]:
        effects, tests = self.named(self.result.effects), self.result.tests
        found = effects[effects["q_value"] <= self.level].sort_values("estimate", ascending=False)
        shares = [f"{row.name} ({row.estimate:.0%})" for row in found.itertuples()]
        sentences = [
            f"Relatives are alike in {len(found):,} of {counted(len(effects), 'feature')}, at a "
            f"false discovery rate of {number(100 * self.level)}%."
        ]
        sentences += [f"Largest shares of the variance: {joined(shares, 3)}."] if shares else []
        if len(tests):
            count = counted(int((tests["q_value"] <= self.level).sum()), "feature")
            sentences.append(f"The stricter test of kinship within families finds {count}.")
        return sentences

    @override
    def cautions(self) -> list[str]:
        shared = "A shared home passes for heritability, except in the test within families."
        return [shared, *super().cautions()]


class ScanPresenter(EffectsPresenter):
    """Which variants go with which features."""

    of_methods = ("genome-scan", "x-scan")

    @override
    def title(self) -> str:
        return "Host variants"

    @override
    def findings(self) -> list[str]:
        tests, scan = self.named(self.result.tests), self.result.details["scan"].iloc[0]
        found = tests[tests["q_value"] <= self.level]
        pairs = [
            f"{row.term} with {row.name} (p = {row.p_value:.1e})" for row in found.itertuples()
        ]
        return [
            f"{counted(int(scan['variants']), 'variant')} against "
            f"{counted(int(scan['features']), 'feature')} in {scan['people']:,} people: "
            f"{counted(len(found), 'pair')} at a false discovery rate of "
            f"{number(100 * self.level)}%.",
            *([f"Strongest: {joined(pairs, 3)}."] if pairs else []),
        ]

    @override
    def methods(self) -> list[str]:
        return [
            "Scores were judged by the saddlepoint approximation of what dealing the alleles "
            "again within families would give."
        ]

    @override
    def sections(self) -> list[Section]:
        result, caption = self.result, "With no associations, the points stay at or below the line."
        shown = [blocks.picture("P-values", plot(result, k), caption) for k in self.figures()]
        meaning = " ".join(f"{k.capitalize()} part: {text}." for k, text in result.scales.items())
        shown += self._table("Variants and features", result.tests)
        shown += self._table("Estimates", result.effects, meaning, folded=True)
        return [Section("Associations", shown)]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing.genetics import quantiles

        return {"quantiles": partial(quantiles, self.result)} if len(self.result.tests) else {}
