"""The result of comparing groups."""

from dataclasses import dataclass

import pandas as pd

from syntrophy.core.network import Network


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Network):
    """Each group's analysed network, and the tests of how they differ.

    In the three tables of tests, ``contrast`` is "A vs B", or "all" for the overall test of more
    than two groups.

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
        The same without ``feature`` and ``table``.
    group_specific
        The features found in some groups and too rare to test in another: ``feature``,
        ``table``, ``prevalence_<group>`` for each group, ``p_value``, ``q_value``.
    """

    differential_edges: pd.DataFrame
    node_tests: pd.DataFrame
    global_tests: pd.DataFrame
    group_specific: pd.DataFrame
