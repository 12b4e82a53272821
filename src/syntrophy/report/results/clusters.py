"""How clusters present themselves."""

from functools import cached_property, partial
from typing import ClassVar

import pandas as pd
from typing_extensions import override

from syntrophy.core.clusters import Clusters
from syntrophy.core.errors import counted
from syntrophy.core.result import Result
from syntrophy.report import blocks
from syntrophy.report.blocks import Block, Section
from syntrophy.report.names import short_names
from syntrophy.report.results import Figures, Presenter
from syntrophy.report.wording import joined, number

# Hennig's (2007) bar for a stable cluster, and the association from which a column is mentioned.
_STABLE, _TELLING = 0.75, 0.3
_FIGURES = {
    "Clusters": {
        "samples": ("Samples", "A hollow mark left its cluster in over a fifth of the subsamples."),
        "map": ("Self-organising map", "Dark cells lie where the map is stretched over a gap."),
        "choice": ("How many clusters?", "The least distinct two decide for each number."),
        "similarity": ("Fused similarity", "Each sample's strongest ties, in order of cluster."),
    },
    "Features": {
        "heatmap": ("Clustered heat map", "The features that differ most between the clusters."),
    },
}
_TABLES = {
    "metadata": ("Clusters and metadata", "From 0 to 1, as Cramér's V. These are no tests."),
    "layers": ("Layers", "Agreement is the correlation of a layer with the fused network."),
    "agreement": ("Agreement of the tables", "φ is 0 if two tables cluster independently."),
    "convergence": ("Convergence", "R-hat is near 1 if the four groups of pooled chains agree."),
    "tables": ("Tables", "How closely each table's own clusters match the merged ones."),
    "sets": ("Sets", "The share of each set's features that was selected."),
    "choice": ("Numbers of clusters tried", ""),
}


class ClustersPresenter(Presenter[Clusters]):
    """Whether there are clusters, how stable they are, and what marks them."""

    presents: ClassVar[type[Result]] = Clusters

    @cached_property
    def names(self) -> pd.DataFrame:
        """The short name of each feature."""
        return short_names(self.result.features, self.result.taxonomy)

    @override
    def title(self) -> str:
        return f"Clusters of {counted(len(self.result.clusters), 'sample')}"

    @override
    def findings(self) -> list[str]:
        result, facts = self.result, self.result.summary
        if result.count == 1:
            nearest = result.details["choice"].nsmallest(1, "p_value").query("p_value < 0.2")
            return [
                "The samples form no distinct clusters: no partition that was tried has a valley "
                "between every two of its groups.",
                *(
                    f"The nearest to it has {row['clusters']} (p = {number(row['p_value'], 2)})."
                    for row in nearest.to_dict("records")
                ),
                "They may still differ along gradients, which 'pca' or 'mfa' would show. To cut "
                "them into groups all the same, give the setting clusters.",
            ]
        sizes = joined((f"{size:,}" for size in facts["samples"]), 12)
        sentences = [f"There are {result.count} clusters, of {sizes} samples."]
        if facts["supported"].all():
            worst = number(facts["p_value"].max(), 2)
            sentences.append(f"A valley parts every two of them (largest p = {worst}).")
        else:
            blurred = joined(map(str, facts.loc[~facts["supported"], "cluster"]), 12)
            sentences.append(
                f"Clusters {blurred} are not distinct. Read them as slices of a continuum."
            )
        if facts["stability"].notna().any():
            shaky = facts.loc[facts["stability"] < _STABLE, "cluster"]
            verdict = f"unstable: {joined(map(str, shaky), 12)}" if len(shaky) else "all are stable"
            sentences.append(
                f"In subsamples they return with a Jaccard index of {facts['stability'].min():.2f} "
                f"or more ({verdict})."
            )
        leaders = self.names.loc[result.features["explained"].nlargest(4).index, "name"]
        sentences.append(f"They differ most in {joined(leaders)}.")
        related = result.details.get("metadata", pd.DataFrame()).head(1).to_dict("records")
        return sentences + [
            f"Of the metadata, they follow {row['column']} most ({row['association']:.2f} of 1)."
            for row in related
            if row["association"] >= _TELLING
        ]

    @override
    def cautions(self) -> list[str]:
        if self.result.count == 1:
            return ["A cluster that is small, or that overlaps another, can be missed."]
        return [
            "A cluster may be a batch or a diet as well as a type. If it follows such a column, "
            "adjust for that.",
            "The features made the clusters, so testing them between the clusters proves nothing.",
        ]

    @override
    def methods(self) -> list[str]:
        sentences = [
            "Two clusters were taken as distinct if, along their cross-validated discriminant, "
            "fewer subjects lay midway than around either centre (one-sided binomial tests), "
            "also along any arch that they formed."
        ]
        if self.result.summary["stability"].notna().any():
            sentences.append("Stability is the mean Jaccard index in subsamples (Hennig 2007).")
        return sentences

    @override
    def preview(self) -> pd.DataFrame:
        return self.result.summary

    @override
    def sections(self) -> list[Section]:
        from syntrophy.report.drawing.style import styled

        result, figures = self.result, self.figures()
        parts: dict[str, list[Block]] = {name: [] for name in _FIGURES}
        if result.count > 1:
            parts["Clusters"].append(blocks.table("Summary", result.summary))
        with styled():
            for section, shown in _FIGURES.items():
                parts[section] += [
                    blocks.picture(title, figures[name](), caption)
                    for name, (title, caption) in shown.items()
                    if name in figures
                ]
        parts["Clusters"] += [
            blocks.table(title, result.details[name], caption, folded=name == "choice")
            for name, (title, caption) in _TABLES.items()
            if name in result.details
        ]
        parts["Clusters"].append(blocks.table("All samples", result.clusters, folded=True))
        features = self.names[["name", "table"]].join(result.features.loc[:, "explained":])
        parts["Features"].append(blocks.table("All features", features, folded=True))
        return [Section(title, held) for title, held in parts.items()]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing import clusters as draw

        result = self.result
        figures: Figures = {"samples": partial(draw.samples, result)}
        if result.count > 1:
            figures["heatmap"] = partial(draw.heatmap, result, self.names)
        if len(result.details["choice"]) > 1:
            figures["choice"] = partial(draw.choice, result)
        if "row" in result.clusters:
            figures["map"] = partial(draw.grid_map, result)
        if "fused_edges" in result.details:
            figures["similarity"] = partial(draw.similarity, result)
        return figures
