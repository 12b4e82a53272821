"""How a flux path presents itself."""

from typing_extensions import override

from syntrophy.report.blocks import Section
from syntrophy.report.results.effects import EffectsPresenter


class FluxPathPresenter(EffectsPresenter):
    """The route, and then the changes that chose it."""

    of_methods = ("flux-path",)

    @override
    def findings(self) -> list[str]:
        path = self.result.details["path"]
        route = " \N{RIGHTWARDS ARROW} ".join([path["substrate"].iloc[0], *path["product"]])
        up, down = ((path["change"] == way).sum() for way in ("up", "down"))
        return [
            f"Best path, with {up} of its steps up and {down} down: {route}.",
            *super().findings(),
        ]

    @override
    def sections(self) -> list[Section]:
        steps = self._table("Steps", self.result.details["path"])
        return [Section("Path", steps), *super().sections()]
