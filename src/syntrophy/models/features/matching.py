"""Level the samples' sizes where they follow the tested terms.

More reads find more taxa and smaller abundances. An offset mends the mean count, but neither the
zeros nor the logarithms, and no covariate mends them fully. Thinning the reads does.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix
from syntrophy.core.notes import note
from syntrophy.models.abundances import Abundances, smallest_of

_LEVEL = 0.001
_LEAST_RATIO = 1.5


def matched(
    table: Abundances, terms: Matrix, rng: np.random.Generator, what: str = "the formula's terms"
) -> Abundances:
    """Return the table with counts thinned until the terms no longer predict a sample's size."""
    n, k = terms.shape
    if table.reach is None or not table.as_read or not 0 < k < n - 1:
        return table
    columns = terms - terms.mean(axis=0)
    trend = columns @ np.linalg.lstsq(columns, table.reach)[0]
    left = table.reach - trend
    ratio = (trend @ trend / k) / (left @ left / (n - k - 1) + 1e-300)
    # The third smallest, so that one extreme value of a term does not cost everyone's reads.
    excess = (trend - np.sort(trend)[2]).clip(0)
    if special.fdtrc(k, n - k - 1, ratio) > _LEVEL or excess.max() < np.log(_LEAST_RATIO):
        return table
    found = f"Samples' sizes differ up to {np.exp(excess.max()):.1f}-fold with {what}"
    if (reads := _reads(table, rng)) is None:
        note(f"{found}. Without counts they can only be adjusted for, which costs power.")
        return replace(table, unmatched=True)
    kept = np.exp(-excess)[:, None]
    values, offset = rng.binomial(reads.astype(np.int64), kept), table.offset - excess
    if table.block.scale != "counts":
        values, offset = values * smallest_of(table.values)[:, None] / kept, table.offset
    note(
        f"{found}, so reads were thinned to match, which kept {kept.mean():.0%} of an average "
        "sample's. Set match_depth=false to use the values as they are."
    )
    reach = table.reach - excess
    return replace(table, values=values.astype(float), offset=offset, reach=reach - reach.mean())


def _reads(table: Abundances, rng: np.random.Generator) -> Matrix | None:
    """Return whole counts, also of shares that are multiples of their sample's smallest."""
    values = table.values
    if table.block.scale == "counts":  # estimated counts are rounded at random, keeping their mean
        return np.floor(values + rng.random(values.shape)) if (values % 1).any() else values
    units = values / smallest_of(values)[:, None]
    few = units[(units > 1) & (units < 20)]
    whole = len(few) > len(values) and np.mean(np.abs(few - few.round()) < 0.02) > 0.95
    return units.round().clip(0, 1e15) if whole else None
