"""Networks of pairs judged one at a time."""

from typing_extensions import override

from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.measures import Measure, Pearson
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.selection import Selection, Significant, Threshold
from syntrophy.prepare import Clr

__all__ = ["Marginal", "Selection", "Significant", "Threshold"]


class Marginal(NetworkMethod):
    """Link features that are associated, whether directly or through others.

    Parameters
    ----------
    measure
        The association of each pair.
    select
        Which pairs become edges.
    """

    measure: Measure = Pearson()
    select: Selection = Threshold()

    @override
    def check(self, data: Data) -> None:
        self.measure.check(data)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        return self.select.select(self.measure.matrix(data, context), self.measure, data, context)


preset(
    "clr-pearson",
    Marginal(transform=Clr()),
    "Pearson correlations of centred log-ratios, kept from 0.3 in size.",
)
