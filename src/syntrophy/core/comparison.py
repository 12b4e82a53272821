"""The result of comparing groups."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import pandas as pd

from syntrophy.core.errors import unknown
from syntrophy.core.network import Network

OVERALL = "all"


def contrast_name(first: str, second: str) -> str:
    """Return what the tables call the comparison of two groups."""
    return f"{first} vs {second}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Network):
    """Each group's analysed network, and the tests of how they differ.

    In the tables of tests, ``contrast`` is "A vs B", or "all" for the overall test of more than
    two groups. Values and estimates are those of the networks in ``edges`` and ``nodes``.

    Attributes
    ----------
    differential_edges
        The pairs that pass the false discovery rate: ``source``, ``target``, ``source_table``,
        ``target_table``, ``contrast``, ``estimate_<group>`` for each group, ``p_value``,
        ``q_value``.
    node_tests
        ``feature``, ``table``, ``property``, ``contrast``, ``value_<group>`` for each group,
        ``p_value``, ``q_value``.
    global_tests
        The same without ``feature`` and ``table``, and with the ``statistic`` that was tested. A
        graphlet distance has a statistic and no values.
    group_specific
        The features found in some groups and too rare to test in another: ``feature``,
        ``table``, ``prevalence_<group>`` for each group, ``p_value``, ``q_value``.
    overlap
        For the top quarter in each centrality, and for hubs: ``property``, ``contrast``, the
        numbers of nodes ``shared`` and in ``either``, ``jaccard``, ``p_chance`` (small if they
        overlap more than unrelated sets), ``p_value`` (small if less than permuted groups),
        ``q_value``.
    module_agreement
        The same for modules, with ``adjusted_rand`` as the measure.
    details
        Includes "nulls", the global tests' ``property``, ``contrast`` and ``statistic`` under each
        permutation, and "permutations", how many were run and failed.
    """

    differential_edges: pd.DataFrame
    node_tests: pd.DataFrame
    global_tests: pd.DataFrame
    group_specific: pd.DataFrame
    overlap: pd.DataFrame = field(default_factory=pd.DataFrame)
    module_agreement: pd.DataFrame = field(default_factory=pd.DataFrame)

    def differential_network(self, contrast: str | None = None) -> Network:
        """Return the differential edges of a contrast, by default the first, as a network.

        ``estimate`` is half the second group's estimate minus the first's, so that it lies from
        -1 to 1 like any association. For "all" it is half the range over the groups.
        """
        members: dict[str, tuple[str, ...]] = {OVERALL: self.groups} if self.groups[2:] else {}
        members |= {contrast_name(*two): two for two in combinations(self.groups, 2)}
        contrast = next(iter(members)) if contrast is None else contrast
        if contrast not in members:
            raise unknown("contrast", contrast, members, "this comparison")
        edges = self.differential_edges[self.differential_edges["contrast"] == contrast]
        edges = edges.drop(columns="contrast").reset_index(drop=True)
        estimates = edges[[f"estimate_{name}" for name in members[contrast]]].to_numpy(float, True)
        if contrast == OVERALL:
            estimates.sort(axis=1)
        change = (estimates[:, -1] - estimates[:, 0]) / 2
        edges.insert(4, "estimate", change / abs(change).max(initial=1))

        rows = self.nodes[self.nodes["group"].isin(members[contrast])]
        by_node = rows.groupby(["feature", "table"], sort=False, as_index=False)
        levels = [name for name in ("prevalence", "abundance") if name in rows]
        nodes = by_node.first()[["feature", "table", *self.taxonomy]]
        return Network(
            run=replace(self.run, options={**self.run.options, "contrast": contrast}),
            edges=edges,
            nodes=nodes.join(by_node[levels].mean()[levels]),
            taxonomy=self.taxonomy,
            directed=self.directed,
        )
