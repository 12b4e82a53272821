"""How the models of whole communities present themselves."""

from dataclasses import replace
from functools import cached_property, partial
from typing import ClassVar

import pandas as pd
from typing_extensions import override

from syntrophy.core.errors import counted
from syntrophy.report import blocks
from syntrophy.report.blocks import Section
from syntrophy.report.figures import plot
from syntrophy.report.results import Figures
from syntrophy.report.results.effects import EffectsPresenter
from syntrophy.report.wording import joined, number

_MOST_FINDINGS = 8
_HEADINGS = {"df": "df", "r2": "R²", "chance_r2": "R² by chance"}
_HEADINGS |= {"shift_p_value": "p, shift", "spread_p_value": "p, spread"}
_HEADINGS |= {"low": "95% from", "high": "to", "r_hat": "R-hat", "ess": "Effective draws"}


class CommunityPresenter(EffectsPresenter):
    """Which terms the whole community depends on, and then which of its taxa."""

    of_methods: ClassVar[tuple[str, ...]] = ("dirichlet-multinomial", "zigdm", "logistic-normal")
    explains = "the taxa's scores"

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The tests of the whole community, named by table if there are several."""
        tests = self.result.tests
        if tests.empty:
            return tests
        if tests["table"].nunique() > 1:
            tests = tests.assign(term=tests["term"] + " in " + tests["table"])
        return tests.drop(columns="table")

    @cached_property
    def of_taxa(self) -> EffectsPresenter:
        """The presenter of all that concerns single taxa."""
        details = {key: rows for key, rows in self.result.details.items() if key != "traces"}
        run = replace(self.result.run, settings={**self.result.run.settings, "type": ""})
        return EffectsPresenter(
            replace(self.result, run=run, tests=pd.DataFrame(), details=details)
        )

    def _tested(self) -> pd.DataFrame:
        return self.tests.dropna(subset="p_value") if len(self.tests) else self.tests

    @override
    def findings(self) -> list[str]:
        return [
            f"{row['term']} explains {number(100 * row['r2'], 2)}% of {self.explains}, "
            f"{'more than' if row['p_value'] <= self.level else 'no more than'} chance might "
            f"(p = {number(row['p_value'], 2)})."
            for _, row in self._tested().head(_MOST_FINDINGS).iterrows()
        ] + self.of_taxa.findings()

    @override
    def cautions(self) -> list[str]:
        by_ratio = self.result.run.settings.get("test") == "lr"
        trusting = ["On real counts the likelihood ratio finds effects that are not there."]
        zeros = ["A positive estimate in the zero part means more zeros."]
        return trusting * by_ratio + zeros * ("zero" in self.result.scales)

    @override
    def methods(self) -> list[str]:
        if self.result.run.settings.get("test") == "lr":
            return ["The whole community was tested by likelihood ratios."]
        count = self.result.run.settings.get("permutations", 0)
        return [f"The whole community was tested by {count:,} permutations of each term."]

    @override
    def preview(self) -> pd.DataFrame:
        return self.tests if len(self.tests) else self.of_taxa.preview()

    @override
    def sections(self) -> list[Section]:
        whole = [blocks.table("Tests", self.tests, headings=_HEADINGS)]
        if "shares" in self.figures():
            whole.insert(0, blocks.picture("Shares explained", plot(self.result, "shares")))
        taxa = self.of_taxa.sections() if len(self.result.effects) else []
        return [Section("Whole community", whole), *taxa]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing.community import shares

        own = {"shares": partial(shares, self._tested(), self.level, self.explains)}
        return {**(own if len(self._tested()) else {}), **self.of_taxa.figures()}


class PermanovaPresenter(CommunityPresenter):
    """How much of the distances each term explains."""

    of_methods = ("permanova",)
    explains = "the squared distances"

    @override
    def findings(self) -> list[str]:
        if "spread_p_value" not in self.tests:
            return super().findings()
        uneven = self._tested().query(f"spread_p_value <= {self.level}").head(_MOST_FINDINGS)
        return super().findings() + [
            f"The spread of the samples follows {row['term']} (p = "
            f"{number(row['spread_p_value'], 2)}). Allowing for that, a shift of their centre is "
            f"{'' if row['shift_p_value'] <= self.level else 'not '}shown (p = "
            f"{number(row['shift_p_value'], 2)})."
            for row in uneven.to_dict("records")
        ]


class SelectionPresenter(CommunityPresenter):
    """Which terms and taxa a penalised model kept."""

    of_methods = ("sparse-dirichlet-multinomial", "sparse-logistic-normal")

    def _selected(self) -> pd.DataFrame:
        rows = self.named(self.result.effects[self.result.effects["selected"]])
        rows = rows.sort_values("estimate", key=abs, ascending=False, kind="stable")
        return rows[["name", "term", "estimate", "feature"]]

    @override
    def findings(self) -> list[str]:
        terms = list(self._selected().groupby("term", sort=False))
        return [
            f"{term}: {counted(len(rows), 'feature')} selected, foremost {joined(rows['name'], 3)}."
            for term, rows in terms[:_MOST_FINDINGS]
        ] or ["No term was selected for any feature."]

    @override
    def cautions(self) -> list[str]:
        return ["Estimates are shrunken and have no test. For both, use 'dm' or 'lnm'."]

    @override
    def methods(self) -> list[str]:
        given = self.result.run.settings.get("penalty")
        return [] if given else ["The penalty was chosen by permuting the terms."]

    @override
    def preview(self) -> pd.DataFrame:
        return self._selected().drop(columns="feature")

    @override
    def sections(self) -> list[Section]:
        chosen = blocks.table("Selected", self._selected(), empty="Nothing was selected.")
        return [Section("Effects", [chosen]), *self.of_taxa.sections()[1:]]

    @override
    def figures(self) -> Figures:
        return {name: draw for name, draw in self.of_taxa.figures().items() if name == "zeros"}


class LatentPresenter(CommunityPresenter):
    """How the terms move a cluster's latent variable, and whether the chains converged."""

    of_methods = ("latent-variable",)

    @override
    def findings(self) -> list[str]:
        sentences = []
        for _, row in self.tests.head(_MOST_FINDINGS).iterrows():
            what = "the cluster's" + (" zeros'" if row["part"] == "zero" else "")
            sentences.append(
                f"{row['term']} moves {what} latent variable by {number(row['estimate'], 2)} "
                f"(95% interval {number(row['low'], 2)} to {number(row['high'], 2)})."
                if row["converged"]
                else f"{row['term']}: the chains disagree on its effect on {what} latent variable."
            )
        return sentences + self.of_taxa.findings()

    @override
    def cautions(self) -> list[str]:
        return [
            "An effect through the cluster is the term's effect on the latent variable times the "
            "taxon's loading, so the taxa are not separate evidence.",
            *self.of_taxa.cautions(),
        ]

    @override
    def methods(self) -> list[str]:
        chains, sweeps = self.result.details["fit"].loc[0, ["chains", "sweeps"]]
        return [
            f"Each of {chains} chains kept {sweeps:,} sweeps. A p-value is twice the smaller "
            "posterior tail; for a direct effect, that of the score test if it is larger."
        ]

    @override
    def sections(self) -> list[Section]:
        caption = "In standard deviations of the latent variable's noise."
        cluster = [
            blocks.table("Effects on the latent variable", self.tests, caption, headings=_HEADINGS),
            blocks.picture("Traces", plot(self.result, "traces"), "Converged chains overlap."),
        ]
        return [Section("Cluster", cluster), *self.of_taxa.sections()]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing.community import traces

        return {"traces": partial(traces, self.result.details["traces"]), **self.of_taxa.figures()}
