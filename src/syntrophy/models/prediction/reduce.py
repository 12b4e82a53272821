"""Ways to make each table of a fold smaller, or to give it other coordinates."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.low_rank.axes import leading_axes
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes, note
from syntrophy.core.settings import Settings
from syntrophy.measures.mixture_distance import PoissonGamma
from syntrophy.models.features.regression import Regression
from syntrophy.models.prediction.folds import Fold, Part
from syntrophy.models.prediction.target import Target
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.measurements import LogIfSkewed


class Reduction(Settings):
    """Keep each table as it is."""

    def blind(self, fold: Fold) -> Fold:
        """Return the fold after the steps that need no outcome; permutations share them."""
        return fold

    def guided(self, fold: Fold, target: Target, rng: np.random.Generator) -> Fold:
        """Return the fold after the steps that use its training samples' outcomes."""
        return fold


class Components(Reduction):
    """Replace each table by the leading principal components of the training samples.

    Parameters
    ----------
    components
        How many to keep of each table.
    """

    components: PositiveInt = 20

    @override
    def blind(self, fold: Fold) -> Fold:
        return replace(fold, parts=[self._of(part) for part in fold.parts])

    def _of(self, part: Part) -> Part:
        if not part.train.size:
            return part
        axes = leading_axes(part.train, self.components).right
        return replace(part, train=part.train @ axes, test=part.test @ axes, axes=axes)


class Strongest(Reduction):
    """Keep the features of each table that follow the training outcomes most closely.

    Parameters
    ----------
    top
        How many to keep of each table.
    """

    top: PositiveInt = 20

    @override
    def guided(self, fold: Fold, target: Target, rng: np.random.Generator) -> Fold:
        orders = [np.argsort(-t_sizes(part.train, target), kind="stable") for part in fold.parts]
        pairs = zip(fold.parts, orders, strict=True)
        return replace(fold, parts=[part.keeping(np.sort(own[: self.top])) for part, own in pairs])


class Screen(Reduction):
    """Keep the features that depend on the training outcomes in a mixed model of each.

    Parameters
    ----------
    fdr
        The false discovery rate of the screen, in each table.
    model
        For tables of counts, by default the negative binomial. Others get a linear model.
    """

    fdr: float = Field(default=0.2, gt=0, le=1)
    model: Regression = Regression(filter=Filter())

    @override
    def guided(self, fold: Fold, target: Target, rng: np.random.Generator) -> Fold:
        outcome = target.values[:, 0] if target.codes is None else target.codes.astype(str)
        sheet, parts = pd.DataFrame({"outcome": outcome}), []
        for part in fold.parts:
            if len(part.columns):
                with collecting_notes():
                    passed = self._passed(replace(fold, parts=[part]), sheet, Context.within(rng))
                part = part.keeping(np.flatnonzero(np.isin(part.columns, passed)))
            name = fold.data.blocks[part.table].name
            note(f"The final screen keeps {counted(len(part.columns), 'feature')} of {name}.")
            parts.append(part)
        return replace(fold, parts=parts)

    def _passed(self, fold: Fold, sheet: pd.DataFrame, context: Context) -> Indices:
        model = self.model
        if not has_counts(fold, fold.parts[0]):
            model = Regression(family="gaussian", filter=Filter(), continuous=LogIfSkewed())
        model = model.changed({"formula": "outcome"})
        data, columns = fold.prepared_for(model, context, sheet)
        found = model.estimate(data, context)
        tests = found.tests if len(found.tests) else found.effects
        if (both := tests["part"] == "both").any():
            tests = tests[both]
        return columns[tests["feature"][tests["q_value"] <= self.fdr]]


class Mixture(Reduction):
    """Place samples by their posterior rates under the training counts' Poisson-Gamma mixtures.

    Tables without counts keep their standardised values. Each table gets the same total variance.

    Parameters
    ----------
    distance
        How each taxon's mixture is fitted, and what of a sample's posterior is compared.
    """

    distance: PoissonGamma = PoissonGamma(resamples=0)

    @override
    def blind(self, fold: Fold) -> Fold:
        if fold.data.covariates.size or not any(has_counts(fold, part) for part in fold.parts):
            raise InputError(
                "The mixture distance needs a table of whole counts, and cannot be adjusted for "
                "covariates. Use --method predict-knn."
            )
        return replace(fold, parts=[self._of(fold, part) for part in fold.parts])

    def _of(self, fold: Fold, part: Part) -> Part:
        if not part.train.size:
            return part
        train, test = part.train, part.test
        if has_counts(fold, part):
            counts, depth = fold.data.values[:, part.columns], fold.data.depth[:, part.table]
            mixtures = self.distance.fit(counts[fold.rows], depth[fold.rows])
            placed = self.distance.apply(mixtures, counts, depth)
            placed -= placed[fold.rows].mean(axis=0)
            train, test = placed[fold.rows], placed[fold.held]
        size = max(float(np.linalg.norm(train)) / np.sqrt(len(train)), 1e-300)
        return replace(part, train=train / size, test=test / size, axes=np.empty((0, 0)))


def t_sizes(values: Matrix, target: Target, orders: Indices | None = None) -> Matrix:
    """Return the root of each centred column's F for the outcome: for two classes, the size of t.

    With ``orders``, there is a row for each, in which samples take the outcomes of those listed.
    """
    y = target.values[:, 1:] if target.n_classes > 2 else target.values
    y = y if orders is None else y[orders]
    basis, (n, df) = np.linalg.qr(y - y.mean(axis=-2, keepdims=True))[0].mT, y.shape[-2:]
    products = (basis.reshape(-1, n) @ values).reshape(*basis.shape[:-1], values.shape[1])
    explained = (products**2).sum(axis=-2)
    left = np.maximum(np.einsum("ij,ij->j", values, values) - explained, 1e-12 * explained + 1e-300)
    return np.sqrt(explained / left * (n - 1 - df) / df)


def has_counts(fold: Fold, part: Part) -> bool:
    """Return whether a table holds whole counts."""
    as_counts = fold.data.blocks[part.table].scale == "counts"
    return as_counts and not (fold.data.values[:, part.columns] % 1).any()
