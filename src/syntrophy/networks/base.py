"""What every network method promises."""

from abc import abstractmethod
from typing import ClassVar, Literal

from typing_extensions import override

from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.prepare.pipeline import PreparedMethod


class NetworkMethod(PreparedMethod):
    """A method that links features, or samples.

    ``estimate`` is called again for every permutation and bootstrap, on any subset of the rows.
    So it builds no data frames, tunes whatever it tunes anew, and gives a feature that is
    constant in those rows no edge.
    """

    returns = "network"
    links: ClassVar[Literal["features", "samples"]] = "features"

    @abstractmethod
    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate: ...
