"""Log-ratios from which links may be read: free of what the shared denominator adds."""

from dataclasses import replace

import numpy as np

from syntrophy._solvers.low_rank.axes import side_by_side
from syntrophy.core.data import Data
from syntrophy.factors.preparation import LogRatios, Tables
from syntrophy.prepare.adjust import Residuals, residuals
from syntrophy.prepare.pipeline import PreparedBlock


def for_links(tables: Tables, data: Data) -> tuple[Residuals, Data]:
    """Return independent rows, and the data as the corrections for closure need them described.

    A bloom leaves all other taxa fewer reads, so the level of a sample's zeros is adjusted for.
    """
    blocks = tuple(
        replace(block, sensitivity=np.ones(block.n_features))
        if isinstance(block, PreparedBlock) and isinstance(block.transform, LogRatios)
        else block
        for block in data.blocks
    )
    data = replace(data, blocks=blocks)
    if (levels := tables.zero_levels) is not None:
        data = replace(data, size_factors=np.hstack([data.size_factors, levels, levels**2]))
    return residuals(data, side_by_side(tables.values)), data
