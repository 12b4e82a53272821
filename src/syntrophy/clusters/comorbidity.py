"""Clusters of conditions that occur together, and the features that go with each cluster."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._resample.subsets import Units
from syntrophy._solvers.clustering.kmeans import membership
from syntrophy._solvers.graphs.greedy_modules import greedy_modules
from syntrophy._solvers.pairs.exact import exact_p_values
from syntrophy._solvers.penalised import Penalty, Problem, fit_at
from syntrophy.clusters.base import by_size
from syntrophy.clusters.consensus import confidence, together
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.core.table import Table
from syntrophy.factors.preparation import LogRatios
from syntrophy.measures.nulls.student import t_test
from syntrophy.networks import NetworkMethod
from syntrophy.prepare import Filter, Raw, Transform
from syntrophy.prepare.adjust import residuals, unit_columns

_MOST_CONDITIONS = 1000


def _conditions(data: Data) -> Indices:
    """Return the columns that hold only yes and no, in binary tables or among the traits."""
    may = np.array([b.scale == "binary" or bool(b.variables) for b in data.blocks])[data.table_of]
    columns = np.flatnonzero(may)
    return columns[np.isin(np.nan_to_num(data.values[:, columns]), (0, 1)).all(axis=0)]


class Comorbidity(NetworkMethod):
    """Link conditions that occur together, cluster them, and rank features by each cluster.

    The conditions are the features of binary tables, and the traits that are yes or no.

    Parameters
    ----------
    fdr
        The share of false links to allow.
    subsamples
        How often four fifths of the subjects are clustered anew, to measure stability.
    """

    filter: Filter = Filter(min_samples=5)
    transform: Transform = LogRatios()
    fdr: float = Field(default=0.05, gt=0, lt=1)
    subsamples: int = Field(default=20, ge=0, le=10_000)

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        return Raw() if table.scale == "binary" else super().transform_for(name, table)

    @override
    def check(self, data: Data) -> None:
        if not 2 <= (count := len(_conditions(data))) <= _MOST_CONDITIONS:
            raise InputError(
                f"Comorbidity takes 2 to {_MOST_CONDITIONS:,} conditions, not {count:,}. Give a "
                "table of 0 and 1, or name metadata columns: --set traits=asthma,eczema."
            )

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        columns = _conditions(data)
        links, facts, labels = self._clustered(data, columns)
        modules, stability = np.zeros(data.n_features, np.int64), np.full(data.n_features, np.nan)
        modules[columns], details = labels + 1, {}
        if labels.max() >= 0:
            details["cluster_features"] = _associations(data, columns, labels)
            units = Units(data.n_samples, data.subjects, data.strata)

            def again(_: int, rng: np.random.Generator) -> Indices:
                part = data.take(units.subsample(round(0.8 * units.count), rng))
                return self._clustered(part, columns)[2]

            seed, numbers = context.seed_for("stability"), range(self.subsamples)
            if runs := list(replicates(again, numbers, seed=seed, workers=context.workers)):
                shared = together(np.array(runs))
                np.fill_diagonal(shared, 1)
                stability[columns] = confidence(shared, labels)
        ends = columns[links.source], columns[links.target]
        graph = Graph(data.n_features, *ends, links.estimate, modules=modules)
        return NetworkEstimate(
            graph, facts, details=details, node_columns={"module_stability": stability}
        )

    def _clustered(self, data: Data, columns: Indices) -> tuple[Graph, dict[str, Vector], Indices]:
        """Return the significant links, their further columns, and each condition's cluster."""
        values, n = data.values[:, columns], data.n_samples
        chance = _chances(values, data.covariates)
        left, dof = residuals(replace(data, size_factors=np.empty((n, 0))), values - chance)
        spread = chance * (1 - chance)
        # Conditions that are uncertain in the same people correlate more widely by chance.
        widening = spread.T @ spread * n / (np.outer(*[spread.sum(axis=0)] * 2) + 1e-300)
        a, b = np.triu_indices(len(columns), 1)
        allowed = data.chosen(columns[a], columns[b])
        a, b, unit = a[allowed], b[allowed], unit_columns(left)
        phi, has, seen = (unit.T @ unit)[a, b], np.nan_to_num(values), 1.0 - np.isnan(values)
        both, known, among = has.T @ has, seen.T @ seen, has.T @ seen
        # The t-test honours the design, but flatters rare conditions. The exact test does neither.
        exact = exact_p_values(
            has.sum(axis=0).astype(np.int64)[:, None],
            np.array([n]),
            a,
            b,
            both[a, b].astype(np.int64),
            special.gammaln(np.arange(n + 1) + 1),
        )
        p_values = np.maximum(t_test(phi / np.sqrt(np.maximum(widening[a, b], 1)), dof), exact)
        facts = {
            "relative_risk": (both * known / np.maximum(among * among.T, 1))[a, b],
            "p_value": p_values,
            "q_value": benjamini_hochberg(p_values),
        }
        kept = facts["q_value"] <= self.fdr
        links = Graph(len(columns), a, b, phi).take(kept)
        joint, labels = links.take(links.estimate > 0), np.arange(len(columns))
        if joint.n_edges:
            everyone = np.ones(len(columns), dtype=bool)
            labels = greedy_modules(joint.source, joint.target, joint.estimate, everyone, 1.0)
        return links, {name: column[kept] for name, column in facts.items()}, by_size(labels, 2)


def _chances(values: Matrix, covariates: Matrix) -> Matrix:
    """Return each condition's chance in each sample. A straight line would leave a shared curve."""
    chance = np.tile(np.nanmean(values, axis=0), (len(values), 1))
    varies = (chance[0] > 0) & (chance[0] < 1)
    if covariates.size and varies.any():
        problem = Problem(covariates, values[:, varies], "binomial")
        fit = fit_at(problem, Penalty(l1_ratio=0), 0.1 / len(values))
        chance[:, varies] = special.expit(fit.linear(covariates))
    return chance


def _associations(data: Data, conditions: Indices, labels: Indices) -> dict[str, Any]:
    """Rank the other features by their correlation with the number of each cluster's conditions."""
    others = np.setdiff1d(np.arange(data.n_features), conditions)
    burden: Matrix = data.values[:, conditions]
    burden = np.where(np.isnan(burden), np.nanmean(burden, axis=0), burden) @ membership(labels)
    left, dof = residuals(data, np.hstack([burden, data.values[:, others]]))
    own, rest = np.split(unit_columns(left), [burden.shape[1]], axis=1)
    corr = own.T @ rest
    order = np.argsort(-np.abs(corr), axis=1, kind="stable")
    corr, rows = np.take_along_axis(corr, order, axis=1).ravel(), others[order.ravel()]
    p_values = t_test(corr, dof)
    return {
        "module": np.arange(1, len(order) + 1).repeat(len(others)),
        **{name: data.features[name].to_numpy()[rows] for name in ("feature", "table")},
        "estimate": corr,
        "p_value": p_values,
        "q_value": benjamini_hochberg(p_values),
    }


preset(
    "comorbidity",
    Comorbidity(),
    "Clusters of conditions that occur together, and the features that go with each.",
    "After Gomez-Cabrero et al. (2016), BMC Bioinformatics 17(Suppl 15):441.",
)
