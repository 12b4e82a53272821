"""What every network method promises."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Literal

from typing_extensions import override

from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data, Pairs
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import notes_about
from syntrophy.networks.tables import pair_by_pair, restricted
from syntrophy.prepare.measurements import LogIfSkewed
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.prepare.transforms import Transform


class NetworkMethod(PreparedMethod):
    """A method that links features, or samples.

    ``estimate`` is called again for every permutation and bootstrap, on any subset of the rows.
    So it builds no data frames, tunes whatever it tunes anew, and gives a feature that is
    constant in those rows no edge.

    Parameters
    ----------
    pairs
        Look for edges "within" tables, "between" them, or among "all" pairs.
    match
        Where tables cover different samples: use those "shared" by all, or fit each table and
        each two tables "pairwise" on the samples that they have.
    """

    returns = "network"
    links: ClassVar[Literal["features", "samples"]] = "features"
    matrix_copies: ClassVar[float] = 3
    """How many matrices of all pairs are alive at a fit's peak."""
    keeps_to_pairs: ClassVar[bool] = False
    """Whether ``estimate`` itself leaves out the pairs not chosen, which saves a pass over all."""

    continuous: Transform = LogIfSkewed()
    pairs: Pairs = "all"
    match: Literal["shared", "pairwise"] = "shared"

    @property
    @override
    def chosen_pairs(self) -> Pairs:
        return self.pairs if self.links == "features" else "all"

    @property
    @override
    def needs_every_table(self) -> bool:
        return self.match == "shared" or self.links == "samples"

    def matrix_side(self, job: Job) -> int:
        """Return the number of nodes in the matrices of pairs that a fit holds."""
        return job.features if self.links == "features" else job.samples

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(
            job.bytes_of(self.table_copies) + 8 * self.matrix_copies * self.matrix_side(job) ** 2
        )

    @override
    def fitted(self, data: Data, context: Context) -> NetworkEstimate:
        if data.measured is not None:
            return pair_by_pair(lambda part: self.estimate(part, context), data)
        estimate = self.estimate(data, context)
        as_it_is = self.keeps_to_pairs or self.links == "samples"
        return estimate if as_it_is else restricted(estimate, data)

    @abstractmethod
    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate: ...

    def fitted_groups(self, parts: Mapping[str, Data], context: Context) -> list[NetworkEstimate]:
        """Return the network of each named group. A joint method fits them all at once."""
        estimates = []
        for name, part in parts.items():
            with notes_about(name or None):
                estimates.append(self.fitted(part, context))
        return estimates
