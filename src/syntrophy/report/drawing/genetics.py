"""The figure of a scan over variants."""

import numpy as np

from syntrophy.core.effects import Effects
from syntrophy.report.drawing.style import Plate


def quantiles(result: Effects, /) -> Plate:
    """Draw the smallest p-values against those expected by chance among all the tests."""
    p_values = np.sort(result.tests["p_value"].to_numpy(float))
    ranks = np.unique(np.geomspace(1, len(p_values), 600).round().astype(int))
    expected = -np.log10(ranks / (result.details["scan"]["tests"].iloc[0] + 1))
    figure = Plate(3.6, 3.0, layout="constrained")
    axes = figure.subplots()
    axes.plot(expected[[0, -1]], expected[[0, -1]], color="0.6", lw=0.8)
    axes.scatter(expected, -np.log10(p_values[ranks - 1]), s=8, linewidths=0)
    axes.set(xlabel="Expected \N{MINUS SIGN}log10 p", ylabel="Observed \N{MINUS SIGN}log10 p")
    return figure
