"""Which samples and features of a table take part."""

import numpy as np
from pydantic import PositiveInt

from syntrophy._arrays import Indices
from syntrophy.core.errors import counted, listing
from syntrophy.core.notes import note
from syntrophy.core.settings import Settings
from syntrophy.core.table import Table


class Filter(Settings):
    """Set aside samples and features that hold too little information.

    Parameters
    ----------
    min_samples
        A feature must be present in at least this many samples.
    """

    min_samples: PositiveInt = 1

    def rows(self, table: Table) -> Indices:
        """Return the positions of the samples to keep."""
        empty = (table.depth == 0) & table.compositional
        if empty.any():
            dropped = table.samples[empty]
            note(f"Left out {counted(len(dropped), 'sample')} with no reads: {listing(dropped)}.")
        return np.flatnonzero(~empty)

    def columns(self, table: Table) -> Indices:
        """Return the positions of the features to keep."""
        ids = table.features.index
        rare = table.occurrences < self.min_samples
        if rare.any():
            note(
                f"Set aside {counted(int(rare.sum()), 'feature')} found in fewer than "
                f"{counted(self.min_samples, 'sample')}: {listing(ids[rare])}."
            )
        kept = np.flatnonzero(~rare)
        values = table.dense(kept)
        constant = np.fmin.reduce(values, axis=0) == np.fmax.reduce(values, axis=0)
        if constant.any():
            note(
                f"Set aside {counted(int(constant.sum()), 'feature')} with the same value in "
                f"every sample: {listing(ids[kept[constant]])}."
            )
        return kept[~constant]
