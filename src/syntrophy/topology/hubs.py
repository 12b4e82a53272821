"""Say which nodes stand out in a centrality."""

import math
from typing import Literal

import numpy as np
from scipy import special

from syntrophy._arrays import Mask, Vector

HubRule = Literal["quantile", "log-normal"]


def stands_out(values: Vector, quantile: float, rule: HubRule = "quantile") -> Mask:
    """Mark the values strictly above a quantile of them all, or of a log-normal fit.

    Nodes in the same position have the same centrality but for rounding, and share their fate.
    """
    if rule == "quantile":
        ordered, position = np.sort(values), quantile * (len(values) - 1)
        below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
        cut = below + position % 1 * (above - below)
    else:
        logs = np.log(values[values > 0])
        cut = math.exp(logs.mean() + logs.std() * special.ndtri(quantile)) if len(logs) else 0.0
    return values > cut * (1 + 1e-9)
