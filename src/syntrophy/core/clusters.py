"""Clusters as users see them."""

from dataclasses import dataclass

import pandas as pd

from syntrophy.core.errors import InputError
from syntrophy.core.network import Network
from syntrophy.core.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clusters(Result):
    """Groups of similar samples. Data without groups give a single cluster.

    Attributes
    ----------
    clusters
        ``sample``, its ``cluster`` (from 1 by size, and 0 for none) and its ``stability``: the
        share of subsamples in which it stayed there.
    summary
        For each ``cluster``, its number of ``samples``, its ``stability`` (the mean Jaccard
        index over subsamples), the ``p_value`` of the shallowest valley between it and another,
        and whether it is ``supported``.
    features
        ``feature``, ``table``, the taxonomy, the share of its variance ``explained`` by the
        clusters, and its standardised mean in ``cluster_1``, ``cluster_2`` and so on.
    taxonomy
        The columns of ``features`` that hold the taxonomy, from the highest rank down.
    """

    clusters: pd.DataFrame
    summary: pd.DataFrame
    features: pd.DataFrame
    taxonomy: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        """The number of clusters: 1 if the data have none."""
        return len(self.summary)

    def network(self) -> Network:
        """Return the fused network of samples, with each one's cluster."""
        if "fused_edges" not in self.details:
            raise InputError(f"The method {self.run.method!r} makes no network. Use 'snf'.")
        nodes = self.clusters.rename(columns={"sample": "feature"})
        nodes.insert(1, "table", "samples")
        return Network(run=self.run, edges=self.details["fused_edges"], nodes=nodes)
