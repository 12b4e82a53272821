"""Level the samples' sizes where they follow the tested terms.

More reads find more taxa and smaller abundances. An offset mends the mean count, but neither the
zeros nor the logarithms, and no covariate mends them fully. Thinning the reads does.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from syntrophy.core.data import Terms
from syntrophy.core.notes import note
from syntrophy.models.abundances import Abundances

_LEVEL = 0.001
_LEAST_RATIO = 1.5


def matched(table: Abundances, terms: Terms, rng: np.random.Generator) -> Abundances:
    """Return the table with counts thinned until the terms no longer predict a sample's size."""
    n, k = terms.values.shape
    if table.reach is None or not table.as_read or not 0 < k < n - 1:
        return table
    columns = terms.values - terms.values.mean(axis=0)
    trend = columns @ np.linalg.lstsq(columns, table.reach)[0]
    left = table.reach - trend
    ratio = (trend @ trend / k) / (left @ left / (n - k - 1) + 1e-300)
    # The third smallest, so that one extreme value of a term does not cost everyone's reads.
    excess = (trend - np.sort(trend)[2]).clip(0)
    if special.fdtrc(k, n - k - 1, ratio) > _LEVEL or excess.max() < np.log(_LEAST_RATIO):
        return table
    found = f"Samples' sizes differ up to {np.exp(excess.max()):.1f}-fold with the formula's terms"
    if table.block.scale != "counts" or (table.values % 1).any():
        note(f"{found}, which can pass for effects on rare features. Give counts if you have them.")
        return table
    values = rng.binomial(table.values.astype(np.int64), np.exp(-excess)[:, None])
    note(
        f"{found}, so reads were thinned to match, which kept {np.exp(-excess).mean():.0%} of an "
        "average sample's. Set match_depth=false to fit the counts as they are."
    )
    reach = table.reach - excess
    return replace(
        table, values=values.astype(float), offset=table.offset - excess, reach=reach - reach.mean()
    )
