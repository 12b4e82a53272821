"""How the places of features in networks, and the best subnetworks, present themselves."""

from functools import partial

from typing_extensions import override

from syntrophy.core.errors import counted
from syntrophy.core.network import Network
from syntrophy.report import blocks
from syntrophy.report.blocks import Section
from syntrophy.report.figures import plot
from syntrophy.report.results import Figures
from syntrophy.report.results.factors import FactorsPresenter
from syntrophy.report.results.network import NetworkPresenter
from syntrophy.report.wording import number


class PlacesPresenter(FactorsPresenter):
    """How many dimensions the networks have, and where the features lie in them."""

    of_methods = ("diffusion-components",)

    @override
    def title(self) -> str:
        return f"Diffusion components of {counted(len(self.result.loadings), 'feature')}"

    @override
    def findings(self) -> list[str]:
        facts = self.result.factors[self.result.factors["supported"]]
        if facts.empty:
            return ["No component is stronger than those of rewired networks."]
        return [
            f"The networks support {counted(len(facts), 'component')}, with "
            f"{facts['share_of_walks'].sum():.0%} of the variance of their walks.",
            self._drivers(facts["factor"].iloc[0]),
            *self._metadata(facts["factor"].tolist()),
        ]

    @override
    def cautions(self) -> list[str]:
        return [
            "The components come from the networks alone, and a feature without edges lies at 0. "
            "A supported one is stronger than any of networks rewired with the same degrees."
        ]

    @override
    def sections(self) -> list[Section]:
        shown = [blocks.picture("Places", plot(self.result))] if len(self.result.names) > 1 else []
        return [*([Section("Embedding", shown)] if shown else []), *super().sections()]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing.sets import places

        own: Figures = {"places": partial(places, self.result.loadings, self.names)}
        return (own if len(self.result.names) > 1 else {}) | super().figures()


class FrontPresenter(NetworkPresenter[Network]):
    """The best subnetworks, and whether relabelled samples give as good ones."""

    of_methods = ("pareto-subnetworks",)

    @override
    def title(self) -> str:
        return f"Subnetworks that follow {self.result.run.settings['formula']}"

    @override
    def findings(self) -> list[str]:
        nodes = counted(int((self.result.nodes["front_share"] > 0).sum()), *self.nouns)
        front = counted(len(self.result.details["front"]), "subnetwork")
        return [f"The Pareto front holds {front}, which cover {nodes}."] + [
            (f"{test['group']}: " if "group" in test else "")
            + f"The front is {'' if test['p_value'] <= 0.05 else 'not shown to be '}better than "
            f"chance: its hypervolume is {number(test['hypervolume'])}, against "
            f"{number(test['by_chance'])} when relabelled (p = {number(test['p_value'], 2)})."
            for test in self.result.details["front_test"].to_dict("records")
        ]

    @override
    def cautions(self) -> list[str]:
        return [
            "Even noise has a best subnetwork. The p-value is for the front as a whole, not for "
            "any one of its members. The edges and their weights are those of the given network."
        ]

    @override
    def further_sections(self) -> list[Section]:
        details = self.result.details
        members = details["members"].merge(self.names).drop(columns="italic")
        tables = [blocks.table("Subnetworks", details["front"]), blocks.table("Members", members)]
        if "front" in self.figures():
            tables.insert(0, blocks.picture("Objectives", plot(self.result, "front")))
        return [Section("Pareto front", tables)]

    @override
    def figures(self) -> Figures:
        from syntrophy.report.drawing.sets import front

        table = self.result.details["front"]
        plane = table.columns.str.endswith("_score").sum() > 1
        return super().figures() | ({"front": partial(front, table)} if plane else {})
