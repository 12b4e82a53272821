"""Factor analysis, and principal components that hold across studies."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.low_rank.axes import leading_axes, lengths, side_by_side
from syntrophy._solvers.low_rank.cross_block import sparse_rows
from syntrophy._solvers.low_rank.factor_model import factor_model, varimax
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.base import FactorMethod, Found
from syntrophy.factors.noise import supported_axes
from syntrophy.factors.preparation import Tables
from syntrophy.prepare.adjust import Subjects

_LEAST_IN_A_STUDY = 5


class FactorAnalysis(FactorMethod):
    """Explain the correlations by a few factors and each feature's own noise (maximum likelihood).

    Parameters
    ----------
    rotation
        "varimax" turns the factors so that each feature loads on few of them.
    """

    rotation: Literal["varimax", "none"] = "varimax"

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        values = side_by_side(tables.values)
        if values.shape[1] < 3:
            raise InputError("Factor analysis needs at least 3 features. Use 'pca'.")
        spread = np.ones(values.shape[1])
        if not self.scale:
            spread = np.maximum(lengths(values) / np.sqrt(len(values) - 1), 1e-100)
            values = values / spread
        supported, axes = supported_axes(values, tables, self.most)
        # A factor that only fits noise would be mixed into the others by the rotation.
        count = min(self.components or max(supported, 1), values.shape[1] - 2)
        loadings, unique, converged = factor_model(values, axes, count)
        if not converged:
            note("The factor analysis did not converge. Try fewer components.")
        if self.rotation == "varimax":
            loadings = varimax(loadings)
            loadings = loadings[:, np.argsort(-(loadings**2).sum(axis=0), kind="stable")]
        count, weighted = loadings.shape[1], loadings / unique[:, None]
        projection = weighted @ np.linalg.inv(np.eye(count) + loadings.T @ weighted)
        labels = {name: data.features[name].array for name in ("feature", "table")}
        return Found(
            values @ projection,
            loadings,
            projection / spread[:, None],
            {"supported": np.arange(count) < supported},
            details={"uniqueness": labels | {"uniqueness": unique}},
        )


class MetaPCA(FactorMethod):
    """Find the principal components that hold within each of several studies.

    Parameters
    ----------
    study
        The metadata column that names each sample's study. By default, the design's block.
    criterion
        Maximise the studies' summed "variance", each relative to its first component, or the
        squared "cosines" with their own leading components.
    by_size
        Whether larger studies count for more.
    max_features
        The number of features that each factor may use. By default all.
    """

    study: str | None = None
    criterion: Literal["variance", "cosines"] = "variance"
    by_size: bool = False
    max_features: PositiveInt | None = None

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return (self.study,) if self.study else ()

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        studies = self._studies(data)
        values = side_by_side(tables.values)
        values = values - studies.means(values)[studies.codes]
        spread = np.ones(values.shape[1])
        if self.scale:
            spread = values.std(axis=0, ddof=1)
            spread[spread < 1e-8] = np.inf
        values /= spread
        supported = supported_axes(values, tables, self.most)[0]
        count, parts = self.count(supported), []
        for code, size in enumerate(studies.sizes):
            own = values[studies.codes == code]
            _, sizes, right = leading_axes(own, count)
            if len(sizes):
                part = own / sizes[0] if self.criterion == "variance" else right.T
                parts.append(part * np.sqrt(size if self.by_size else 1))
        loadings = _components(np.vstack(parts), count, self.max_features)
        columns = {"supported": np.arange(loadings.shape[1]) < supported}
        return Found(values @ loadings, loadings, loadings / spread[:, None], columns)

    @override
    def place(self, values: Matrix, stored: Mapping[str, Matrix]) -> Matrix:
        if len(values) < _LEAST_IN_A_STUDY:
            raise InputError(
                "Each study is centred on its own mean, so project one study at a time, with at "
                f"least {_LEAST_IN_A_STUDY} samples."
            )
        return super().place(values - values.mean(axis=0), stored)

    def _studies(self, data: Data) -> Subjects:
        codes: Indices | None = data.strata
        if self.study:
            codes = pd.factorize(data.metadata[self.study])[0].astype(np.int64)
        if codes is None:
            raise InputError("Say which study each sample is from: --set study=COLUMN.")
        studies = Subjects.of(codes)
        if studies is None or studies.sizes.min() < _LEAST_IN_A_STUDY:
            raise InputError(
                f"This needs two or more studies, each of at least {_LEAST_IN_A_STUDY} samples. "
                "Leave out the smaller ones, or use 'pca'."
            )
        return studies


def _components(stacked: Matrix, count: int, keep: int | None) -> Matrix:
    """Return the leading axes, thresholded and refitted if they are to be sparse."""
    loadings = leading_axes(stacked, count).right
    for k in range(loadings.shape[1] if keep else 0):
        row = leading_axes(stacked, 1).right.T
        for _ in range(500):
            before, row = row, sparse_rows(row @ stacked.T @ stacked, np.array([keep]), "count")
            if np.abs(row - before).max() < 1e-9:
                break
        loadings[:, k] = row[0]
        stacked = stacked - stacked @ row.T @ row
    return loadings


preset(
    "factor-analysis",
    FactorAnalysis(),
    "Maximum-likelihood factors, rotated so that each feature loads on few.",
    "Lawley and Maxwell (1962), J R Stat Soc D 12:209. Kaiser (1958), Psychometrika 23:187.",
)
preset(
    "meta-pca",
    MetaPCA(),
    "Principal components that hold across several studies of the same features.",
    "Kim et al. (2018), Bioinformatics 34:1321.",
)
