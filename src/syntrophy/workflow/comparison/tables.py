"""Put names on the outcomes of the tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.topology import CENTRALITIES
from syntrophy.workflow.comparison import agreement
from syntrophy.workflow.comparison.contrasts import Contrast
from syntrophy.workflow.comparison.family import Significance
from syntrophy.workflow.comparison.matching import places
from syntrophy.workflow.comparison.measurement import (
    GRAPHLET_DISTANCES,
    NODE_SETS,
    PARTITIONS,
    Fitted,
    Measurement,
    centralities,
    node_sets,
    partitions,
    properties,
)
from syntrophy.workflow.comparison.permutation import Tested
from syntrophy.workflow.labels.network import PAIR, pair_labels

_HEADLINE = ("global", "graphlets")
_DISCORDANT_POSTERIOR = 0.8
_NODE = ["feature", "table"]


@dataclass(frozen=True, eq=False)
class Tables:
    """Joins the networks that are shown, and their ``data``, to the tests of each contrast."""

    groups: Sequence[str]
    shown: Sequence[Fitted]
    data: Data
    measurement: Measurement
    contrasts: Sequence[Contrast]
    tested: Sequence[Tested]

    def global_tests(self) -> pd.DataFrame:
        """Return the tests of the global properties and of the graphlet distances."""
        names = self._global_names
        values = np.full((len(self.groups), len(names)), np.nan)
        measured = properties(self.shown)
        values[:, : measured.shape[1]] = measured
        return _stacked(
            {"property": names, "contrast": contrast.name}
            | self._by_group("value", values)
            | {"statistic": outcome.statistic}
            | _significance(outcome)
            for contrast, outcome in self._outcomes(*_HEADLINE)
        )

    def nulls(self) -> pd.DataFrame:
        """Return the statistics of the global tests under each permutation."""
        parts = []
        for contrast, tested in zip(self.contrasts, self.tested, strict=True):
            null = np.hstack(list(tested.nulls.values()))
            names = pd.Series(self._global_names).repeat(len(null)).array
            parts.append(
                {"property": names, "contrast": contrast.name, "statistic": null.T.ravel()}
            )
        return _stacked(iter(parts)).dropna(ignore_index=True)

    def permutations(self) -> pd.DataFrame:
        """Return how many permutations each contrast took, and how many of them failed."""
        return pd.DataFrame(
            [(c.name, *t.tally[:2]) for c, t in zip(self.contrasts, self.tested, strict=True)],
            columns=["contrast", "permutations", "failed"],
        )

    def node_tests(self) -> pd.DataFrame:
        """Return the tests of each node's centralities, the most significant first."""
        if not self.measurement.shares_nodes:
            return self._empty([*_NODE, "property"], "value")
        known = np.tile(self._place >= 0, len(CENTRALITIES))
        node = np.tile(self._place, len(CENTRALITIES))[known]
        kind = np.repeat(np.arange(len(CENTRALITIES)), len(self._place))[known]
        return _stacked(
            (
                {name: self.data.features[name].array.take(node) for name in _NODE}
                | {"property": np.array(CENTRALITIES)[kind], "contrast": contrast.name}
                | self._by_group("value", centralities(self.shown)[:, kind, node])
                | _significance(outcome, known)
                for contrast, outcome in self._outcomes("nodes")
            ),
            by_significance=True,
        )

    def differential_edges(self, fdr: float) -> pd.DataFrame:
        """Return the pairs that pass the false discovery rate, the most significant first."""
        if not self.measurement.shares_nodes:
            return self._empty(PAIR, "estimate")
        source, target = self._place[np.array(np.divmod(self.measurement.pairs, len(self._place)))]
        estimates = [fit.estimate.all_pairs() for fit in self.shown]
        by_posterior = self.measurement.edge_test == "discordant"

        def rows(contrast: Contrast, outcome: Significance) -> dict[str, Any]:
            passed = (
                outcome.statistic >= _DISCORDANT_POSTERIOR
                if by_posterior
                else outcome.q_value <= fdr
            )
            chosen = np.flatnonzero(passed & (source >= 0) & (target >= 0))
            chosen = chosen[np.argsort(-outcome.statistic[chosen], kind="stable")]
            ends = source[chosen], target[chosen]
            return (
                pair_labels(self.data.features, *ends)
                | {"contrast": contrast.name}
                | self._by_group("estimate", np.array([matrix[ends] for matrix in estimates]))
                | _significance(outcome, chosen)
                | ({"posterior": outcome.statistic[chosen]} if by_posterior else {})
            )

        return _stacked((rows(*found) for found in self._outcomes("edges")), by_significance=True)

    def agreement(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the overlap of central nodes and the agreement of modules, for each two groups."""
        if not self.measurement.shares_nodes:
            return pd.DataFrame(), pd.DataFrame()
        sets, overlaps, modules = node_sets(self.shown, centralities(self.shown)), [], []
        for contrast, outcome in self._outcomes("agreement"):
            if len(contrast.members) > 2:
                continue
            first, second = sets[list(contrast.members)]
            overlaps.append(
                {
                    "property": NODE_SETS,
                    "contrast": contrast.name,
                    "shared": (first & second).sum(axis=1),
                    "either": (first | second).sum(axis=1),
                    "jaccard": agreement.jaccard(first, second),
                    "p_chance": list(map(agreement.chance_of_overlap, first, second)),
                }
                | _significance(outcome, slice(len(NODE_SETS)))
            )
            divided = partitions(*(self.shown[k].description for k in contrast.members))
            modules.append(
                {
                    "property": PARTITIONS,
                    "contrast": contrast.name,
                    "adjusted_rand": [agreement.adjusted_rand(*two) for two in divided],
                    "p_chance": [agreement.chance_of_agreement(*two, rng) for two in divided],
                }
                | _significance(outcome, slice(len(NODE_SETS), None))
            )
        return _stacked(iter(overlaps)), _stacked(iter(modules))

    def _outcomes(self, *families: str) -> Iterator[tuple[Contrast, Significance]]:
        """Yield each contrast's tests. Two groups differ only where all were found to."""
        overall: Vector | None = None
        for contrast, tested in zip(self.contrasts, self.tested, strict=True):
            parts = [tested.families[name] for name in families if name in tested.families]
            statistic, p_values, q_values = np.hstack(parts)
            if len(parts) > 1:
                q_values = benjamini_hochberg(p_values)
            if overall is None:
                overall = q_values
            else:
                # Shaffer (1986): once some groups differ, at most this many pairs can be equal.
                equal_pairs = (len(self.groups) - 1) * (len(self.groups) - 2) / 2
                gate = np.nan_to_num(overall, nan=1.0)
                q_values = np.maximum(np.minimum(q_values * equal_pairs, 1), gate)
            yield contrast, Significance(statistic, p_values, q_values)

    @cached_property
    def _global_names(self) -> list[str]:
        distances = GRAPHLET_DISTANCES if self.measurement.topology.graphlets else ()
        return [*self.shown[0].description.properties, *distances]

    @cached_property
    def _place(self) -> Indices:
        return places(self.measurement.data, self.data)

    def _by_group(self, prefix: str, values: Matrix) -> dict[str, Any]:
        return {f"{prefix}_{name}": row for name, row in zip(self.groups, values, strict=True)}

    def _empty(self, names: list[str], prefix: str) -> pd.DataFrame:
        numbers = [*(f"{prefix}_{name}" for name in self.groups), "p_value", "q_value"]
        types = dict.fromkeys([*names, "contrast"], "str") | dict.fromkeys(numbers, "float")
        return pd.DataFrame(columns=list(types)).astype(types)


def _significance(outcome: Significance, chosen: Any = slice(None)) -> dict[str, Any]:
    return {"p_value": outcome.p_value[chosen], "q_value": outcome.q_value[chosen]}


def _stacked(parts: Iterator[dict[str, Any]], *, by_significance: bool = False) -> pd.DataFrame:
    tables = [pd.DataFrame(columns) for columns in parts]
    if by_significance:
        tables = [table.sort_values(["q_value", "p_value"], kind="stable") for table in tables]
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
