"""Which tables are linked, and which are conditioned on."""

from dataclasses import replace
from itertools import compress

import numpy as np

from syntrophy._arrays import Mask
from syntrophy.core.data import Data
from syntrophy.core.errors import unknown


def linked_features(data: Data, given: tuple[str, ...] | None) -> Mask:
    """Return the features outside the ``given`` tables, which by default are all but the first."""
    tables = [block.name for block in data.blocks]
    for name in set(given or ()) - set(tables):
        raise unknown("table", name, tables, "the study")
    return ~np.isin(tables, tables[1:] if given is None else given)[data.table_of]


def only_features(data: Data, kept: Mask) -> Data:
    """Return the data of some features. A composition must be kept whole, or not at all."""
    blocks, tables, start = [], np.unique(data.table_of[kept]), 0
    for block in (data.blocks[k] for k in tables):
        own = kept[block.columns]
        columns = slice(start, start := start + int(own.sum()))
        blocks.append(
            replace(block, columns=columns, variables=tuple(compress(block.variables, own)))
        )
    return replace(
        data,
        values=data.values.compress(kept, axis=1),
        present=data.present.compress(kept, axis=1),
        blocks=tuple(blocks),
        features=data.features[kept],
        depth=data.depth[:, tables],
    )
