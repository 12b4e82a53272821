"""Put names on the arrays that a cluster method returned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices
from syntrophy._solvers.clustering.kmeans import membership
from syntrophy.clusters.base import ClusterEstimate, ClusterMethod
from syntrophy.core.clusters import Clusters
from syntrophy.core.data import Data
from syntrophy.core.result import Run
from syntrophy.core.study import Study
from syntrophy.prepare.adjust import centred_basis
from syntrophy.workflow.labels.factors import metadata_shares, supplementary_columns
from syntrophy.workflow.labels.network import pair_labels


def label(
    estimate: ClusterEstimate, method: ClusterMethod, data: Data, study: Study, run: Run
) -> Clusters:
    """Return the Clusters of an estimate made on ``data``."""
    chosen = estimate.chosen
    samples = {"sample": pd.Index(data.samples).array}
    features = {str(name): column.array for name, column in data.features.items()}
    means = {f"cluster_{k + 1}": column for k, column in enumerate(estimate.means.T)}
    tried = {f"of_{one.count}": one.labels + 1 for one in estimate.tried if one.count > 1}
    details: dict[str, Mapping[str, Any]] = {
        "choice": estimate.choice,
        "partitions": samples | tried,
        "scores": samples | {f"axis_{k + 1}": axis for k, axis in enumerate(estimate.points.T)},
        **chosen.details,
    }
    if (graph := chosen.graph) is not None:
        graph = graph.take(np.argsort(-graph.estimate, kind="stable"))
        nodes = pd.DataFrame({"feature": data.samples, "table": "samples"})
        details["fused_edges"] = pair_labels(nodes, graph.source, graph.target) | {
            "estimate": graph.estimate,
            "n": np.full(graph.n_edges, data.n_features),
        }
    if shown := supplementary_columns(method, study):
        details["supplementary"] = samples | shown
    if chosen.count > 1:
        details["metadata"] = _related(chosen.labels, data, study)
    numbers = {"cluster": chosen.labels + 1, "stability": estimate.stability}
    return Clusters(
        run=run,
        details={name: pd.DataFrame(dict(table), copy=False) for name, table in details.items()},
        clusters=pd.DataFrame({**samples, **numbers, **chosen.by_sample}),
        summary=pd.DataFrame({"cluster": np.arange(chosen.count) + 1, **estimate.summary}),
        features=pd.DataFrame(
            {**features, "explained": estimate.explained, **chosen.by_feature, **means}
        ),
        taxonomy=tuple(data.features.columns[2:]),
    )


def _related(labels: Indices, data: Data, study: Study) -> dict[str, Any]:
    """Return how closely the clusters follow each metadata column, and each table's depth."""
    sheet = study.metadata.reindex(study.samples).assign(
        **{
            f"depth of {block.name}": np.log(data.depth[:, b])
            for b, block in enumerate(data.blocks)
            if block.scale == "counts" and data.depth[:, b].all()
        }
    )
    basis = centred_basis(membership(labels))
    shares = metadata_shares(basis, sheet, ())
    # As in Cramér's V, a column with few values is not held to explain many clusters.
    room = {
        name: 1 if pd.api.types.is_numeric_dtype(sheet[name]) else sheet[name].nunique() - 1
        for name in shares
    }
    strength = {n: min(s.sum() / min(room[n], len(s)), 1) ** 0.5 for n, s in shares.items()}
    names = sorted(strength, key=lambda name: -strength[name])
    return {"column": names, "association": np.array([strength[name] for name in names])}
