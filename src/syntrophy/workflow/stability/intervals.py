"""Reduce half-samples to frequencies and intervals as they arrive."""

from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._resample.checkpoint import State
from syntrophy.core.graph import Graph
from syntrophy.topology import CENTRALITIES

_KEPT_FOR_QUANTILES = 1_000


class Outcome(NamedTuple):
    """One half-sample's view of the observed edges, and of all nodes."""

    selected: Mask
    estimate: Vector
    centralities: Matrix
    hub: Mask
    linked: Mask


class Totals:
    """Running sums for the edges, and the centralities of the first replicates."""

    def __init__(self, observed: Graph, replicates: int) -> None:
        self.observed = observed
        kept = min(replicates, _KEPT_FOR_QUANTILES), len(CENTRALITIES), observed.n_nodes
        self.state: State = {
            "count": np.zeros((), np.int64),
            "edges": np.zeros((5, observed.n_edges)),
            "hubs": np.zeros(observed.n_nodes),
            "centralities": np.zeros(kept, np.float32),
        }

    def add(self, _: int, outcome: Outcome) -> None:
        """Take in one replicate."""
        state, shift = self.state, outcome.estimate - self.observed.estimate
        known = np.isfinite(shift)  # a rare feature may be absent from a whole half
        shift = np.where(known, shift, 0)
        state["edges"] += [outcome.selected, outcome.linked, known, shift, shift * shift]
        state["hubs"] += outcome.hub
        if state["count"] < len(state["centralities"]):
            state["centralities"][state["count"]] = outcome.centralities
        state["count"] += 1

    def edge_columns(self, risk: float, n_units: int) -> dict[str, Vector]:
        """Return the frequencies, and intervals that each miss with this ``risk``."""
        estimate = self.observed.estimate
        selected, linked, known, total, squares = self.state["edges"]
        count = np.where(known > 1, known, np.nan)
        error = np.sqrt(np.maximum(squares - total * total / count, 0) / (count - 1))
        # The error is itself uncertain, from both the few units and the few replicates.
        dof = 1 / (1 / (n_units - 1) + 1 / (count - 1))
        reach = np.outer([-1, 1], error * special.stdtrit(dof, 1 - risk / 2))
        if self.observed.kind == "dissimilarity":
            low, high = np.maximum(estimate + reach, 0)
        elif np.abs(estimate).max(initial=0) <= 1:  # Fisher's z keeps the ends within -1 and 1
            inside = np.clip(estimate, -1 + 1e-12, 1 - 1e-12)
            low, high = np.tanh(np.arctanh(inside) + reach / (1 - inside * inside))
        else:
            low, high = estimate + reach
        return {
            "selection_frequency": selected / self.state["count"],
            **({"link_frequency": linked / self.state["count"]} if self.observed.directed else {}),
            "estimate_low": np.minimum(low, estimate),
            "estimate_high": np.maximum(high, estimate),
        }

    def node_columns(self, level: float, observed: Matrix) -> dict[str, Vector]:
        """Return the hub frequencies, and percentile intervals stretched to the observed values."""
        count = int(self.state["count"])
        kept, ends = self.state["centralities"][:count], [(1 - level) / 2, (1 + level) / 2]
        low, high = np.quantile(kept, ends, axis=0, method="inverted_cdf")
        columns = {"hub_frequency": self.state["hubs"] / count}
        for row, name in enumerate(CENTRALITIES):
            columns[f"{name}_low"] = np.minimum(low[row], observed[row])
            columns[f"{name}_high"] = np.maximum(high[row], observed[row])
        return columns
