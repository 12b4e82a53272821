"""How much of a network that was cut at a threshold is chance or depth."""

import numpy as np

from syntrophy._arrays import Vector
from syntrophy.core.data import Data
from syntrophy.core.errors import counted
from syntrophy.core.graph import Graph
from syntrophy.core.notes import note, notes_are_kept
from syntrophy.measures.base import Measure
from syntrophy.measures.compositional.proportionality import Rho
from syntrophy.measures.compositional.sparcc import SparCC
from syntrophy.measures.corrected import Corrected
from syntrophy.measures.correlation import Correlation, Kendall
from syntrophy.measures.nulls.student import t_test
from syntrophy.prepare.adjust import centred_basis

_NOTABLE_SHARE = 0.05


def note_doubtful_edges(graph: Graph, measure: Measure, data: Data, threshold: float) -> None:
    """Say how many edges unrelated features would have, for measures on a correlation's scale."""
    plain = measure.measure if isinstance(measure, Corrected) else measure
    if not notes_are_kept() or not isinstance(plain, Correlation | Rho | SparCC):
        return
    n_pairs = graph.n_nodes * (graph.n_nodes - 1) / 2
    if not data.chooses_all:
        graph = graph.take(data.chosen(graph.source, graph.target))
        n_pairs = data.chosen_matrix.sum() / 2
    if not graph.n_edges:
        return
    notable, edges = max(_NOTABLE_SHARE * graph.n_edges, 1), counted(graph.n_edges, "edge")
    size = np.sin(np.pi / 2 * min(threshold, 1)) if isinstance(plain, Kendall) else threshold
    by_chance = n_pairs * t_test(np.array([size]), max(data.n_samples - 1, 2))[0]
    if threshold and by_chance >= notable:
        note(
            f"Kept {edges} by size alone. In {data.n_samples:,} samples, chance can "
            f"take about {by_chance:,.0f} unrelated pairs past {threshold:g}. The methods "
            "'pearson' and 'direct' test each edge."
        )
    adjusted = plain.adjust_depth if isinstance(plain, SparCC) else data.size_factors.size
    if adjusted or not any(block.compositional for block in data.blocks):
        return
    loading = _richness_loadings(data, are_counts=isinstance(plain, SparCC))
    explained = loading[graph.source] * loading[graph.target] / graph.estimate
    if (n_shallow := np.count_nonzero(explained >= 0.5)) >= notable:
        mend = "Set measure.adjust_depth=true, or use" if isinstance(plain, SparCC) else "Use"
        note(
            f"For {n_shallow:,} of the {edges}, half the estimate or more follows the number of "
            f"taxa detected in each sample, as uneven depth would cause. {mend} the method "
            "'pearson' or 'direct', which allow for depth."
        )


def _richness_loadings(data: Data, are_counts: bool) -> Vector:
    """Return each feature's correlation with richness, once the covariates have had their say."""
    values, closed = data.values, np.array([block.compositional for block in data.blocks])
    if are_counts:
        values = np.log1p(values)
        values -= values.mean(axis=1, keepdims=True)
    richness = np.count_nonzero(data.present & closed[data.table_of], axis=1)
    left, basis = richness - richness.mean(), centred_basis(data.covariates)
    left -= basis @ (basis.T @ left)
    spread = values.std(axis=0) * np.sqrt(len(left) * (left @ left))
    return left @ values / np.where(spread > 1e-9, spread, np.inf)
