"""How a trial of methods on planted networks presents itself."""

from functools import partial

import pandas as pd
from typing_extensions import override

from syntrophy.core.errors import counted
from syntrophy.core.evaluation import Evaluation
from syntrophy.report import blocks
from syntrophy.report.blocks import Section
from syntrophy.report.results import Figures, Presenter
from syntrophy.report.wording import joined, number

_HEADINGS = {
    "null_edges": "Edges with no network",
    "null_any": "Share of those studies with any",
    "seconds": "CPU seconds",
}
_GOOD_RECALL = 0.8


class EvaluationPresenter(Presenter[Evaluation]):
    """Which method recovered the most, and which invented edges."""

    presents = Evaluation

    @override
    def title(self) -> str:
        return "Recovery of planted networks"

    @override
    def findings(self) -> list[str]:
        rows = self.preview()
        most = int(rows["samples"].max())
        ranked = rows[rows["samples"] == most].sort_values("f1", ascending=False, kind="stable")
        sentences = [
            f"With {counted(most, 'sample')}, {_outcome(row)}" for _, row in ranked.iterrows()
        ]
        if rows["samples"].nunique() > 1:
            method = ranked["method"].iloc[0]
            enough = rows.loc[(rows["method"] == method) & (rows["recall"] >= _GOOD_RECALL)]
            sentences.append(
                f"The fewest samples tried with which {method} found {_GOOD_RECALL:.0%} of the "
                f"planted edges: {enough['samples'].min():,}."
                if len(enough)
                else f"At no size tried did {method} find {_GOOD_RECALL:.0%} of the planted edges."
            )
        return sentences

    @override
    def cautions(self) -> list[str]:
        studies = counted(self.result.run.options["replicates"], "study", "studies")
        return [
            f"Each figure is a mean over {studies}, so small gaps between methods are chance.",
            "The networks were planted in a Gaussian copula. Real associations may be weaker, "
            "denser or of another shape, and a method that assumes this model has an advantage.",
            "Only direct associations count as true, so a correlation that runs through a third "
            "taxon counts as a false edge.",
        ]

    @override
    def methods(self) -> list[str]:
        options = self.result.run.options
        return [
            f"For each size ({joined((f'{n:,}' for n in options['samples']), 99)} samples) we "
            f"simulated {counted(options['replicates'], 'study', 'studies')} with a network and "
            "as many with none. All methods saw the same studies."
        ]

    @override
    def preview(self) -> pd.DataFrame:
        rows = self.result.recovery
        return rows[rows["sign"] == "all"].drop(columns="sign")

    @override
    def sections(self) -> list[Section]:
        rows = self.result.recovery
        caption = (
            "Precision is the share of the edges found that were planted, recall the share of the "
            "planted edges that were found, and F1 their harmonic mean."
        )
        signed = rows[rows["sign"] != "all"]
        shown = [
            blocks.picture("", self.result.plot(), caption),
            blocks.table("All edges", self.preview(), headings=_HEADINGS),
            blocks.table("By sign", signed, headings=_HEADINGS, folded=True),
        ]
        return [Section("Recovery", shown)]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing.recovery import recovery

        return {"recovery": partial(recovery, self.result.recovery)}


def _outcome(row: pd.Series) -> str:
    if pd.isna(row["precision"]):
        found = "found no edge"
    elif pd.isna(row["recall"]):
        found = f"gave {number(row['edges'], 2)} edges"
    else:
        found = (
            f"found {row['recall']:.0%} of the planted edges, and {row['precision']:.0%} of its "
            f"edges were true (F1 {row['f1']:.2f})"
        )
    invented = f"{number(row['null_edges'], 2)} on average" if row["null_edges"] else "none"
    return f"{row['method']} {found}. False edges where nothing was planted: {invented}."
