"""What every method shares that fits all groups at once."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from typing_extensions import override

from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.networks.scored import Scored
from syntrophy.networks.tables import restricted


class Together(Scored):
    """A method whose groups borrow from each other."""

    max_groups: ClassVar[int] = 30

    @abstractmethod
    def estimate_together(
        self, parts: Sequence[Data], names: Sequence[str], context: Context
    ) -> list[NetworkEstimate]:
        """Return the network of each group."""

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        note("No groups were given, so one network was fitted. Name their column with --by.")
        return self.estimate_together([data], [""], context)[0]

    @override
    def fitted_groups(self, parts: Mapping[str, Data], context: Context) -> list[NetworkEstimate]:
        if len(parts) == 1:
            return super().fitted_groups(parts, context)
        if len(parts) > self.max_groups:
            raise InputError(
                f"{self.tag!r} takes at most {self.max_groups} groups, not {len(parts)}. Name "
                "fewer with --groups, or fit each alone with the method 'direct'."
            )
        estimates = self.estimate_together(list(parts.values()), list(parts), context)
        return list(map(restricted, estimates, parts.values()))
