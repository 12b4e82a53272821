"""Factors that link tables: by covariance (co-inertia, sparse CCA) or by correlation (CCA)."""

from copy import copy
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.low_rank.cross_block import Scheme, Weights, cross_weights
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing, unknown
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.base import MOST_DECOMPOSED, Found
from syntrophy.factors.preparation import Tables
from syntrophy.factors.principal import Validated
from syntrophy.factors.sparsity import Sparsity, covariance_recipe
from syntrophy.factors.stepwise import Recipe, Remainder, Stepper, Steps
from syntrophy.prepare.traits import Names

# Ridges to try, as multiples of a table's mean variance along its principal axes.
RIDGES = np.array([30, 3, 1, 0.3, 0.03])


def linked(steps: Steps, tables: Tables) -> Found:
    """Return factors whose scores are the mean of the tables' own, each of variance 1."""
    spreads = steps.scores.std(axis=1, ddof=1)
    own = steps.scores / spreads[:, None]
    projection = np.vstack([r / s for r, s in zip(steps.rotations, spreads, strict=True)])
    return Found(
        own.mean(axis=0),
        np.vstack(steps.weights),
        projection / len(own),
        {"supported": steps.columns["supported"], **steps.columns},
        dict(zip(tables.names, own, strict=True)),
        details=steps.details,
    )


class Linking(Validated):
    """A method that treats two or more tables alike, and finds what they share."""

    least_tables: ClassVar[int] = 2

    @property
    @override
    def links_tables(self) -> bool:
        return True


class Coinertia(Linking):
    """Find weights for each table's features such that the tables' scores covary most.

    Parameters
    ----------
    sparsity
        Whether, and how, to leave features out.
    deflation
        Later factors have "weights" at right angles to the earlier, or uncorrelated "scores".
    links
        Which of three or more tables should covary, as in "taxa:mtb, taxa:rna". By default all.
    scheme
        What is summed over those pairs: the covariance, its "absolute" value or its "square".
    sample_weights
        A metadata column of positive numbers: how much each sample counts in the means, variances
        and covariances of the fit. In the tests and held-out figures, all count alike.
    feature_weights
        How much features count, by id. Others have 1.
    """

    sparsity: Sparsity | None = None
    deflation: Literal["scores", "weights"] = "weights"
    links: Names = ()
    scheme: Scheme = "sum"
    sample_weights: str | None = None
    feature_weights: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return (self.sample_weights,) if self.sample_weights else ()

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        links = self._link_matrix(tables.names)
        recipe = covariance_recipe(
            tables, self.sparsity, self.deflation, links=links, scheme=self.scheme
        )
        if not (self.sample_weights or self.feature_weights):
            return linked(Stepper(tables, recipe, self, context).run(), tables)
        scale = root = np.sqrt(self._of_features(data))[:, None]
        if self.sample_weights:
            shares = self._of_samples(data)
            recipe = _weighing_samples(recipe, shares)
            if self.scale:
                spread = np.hstack(
                    [np.linalg.norm(_weighed(t, shares), axis=0) for t in tables.values]
                )
                scale = root * np.sqrt(data.n_samples - 1) / np.where(spread, spread, 1)[:, None]
        pairs = zip(tables.values, tables.split(scale), strict=True)
        scaled = tables.holding([table * own.T for table, own in pairs])
        found = linked(Stepper(scaled, recipe, self, context).run(), scaled)
        assert found.projection is not None
        return replace(found, loadings=found.loadings / root, projection=found.projection * scale)

    def _of_samples(self, data: Data) -> Vector:
        given = data.metadata[str(self.sample_weights)]
        if given.dtype.kind not in "iuf" or not (np.isfinite(given) & (given > 0)).all():
            raise InputError(
                f"The sample weights in {self.sample_weights!r} must all be numbers above 0. "
                "Leave out the samples that should not count."
            )
        return np.asarray(given / given.mean(), np.float64)

    def _of_features(self, data: Data) -> Vector:
        ids = data.features["feature"].tolist()
        if lacking := sorted(self.feature_weights.keys() - set(ids)):
            if len(lacking) == len(self.feature_weights):
                raise unknown("feature", lacking[0], ids, "this fit")
            note(f"Some feature_weights are of no feature in this fit: {listing(lacking)}.")
        return np.array([self.feature_weights.get(name, 1.0) for name in ids])

    def _link_matrix(self, names: list[str]) -> Matrix | None:
        if not self.links:
            return None
        matrix = np.zeros((len(names), len(names)))
        for link in self.links:
            ends = [end.strip() for end in link.split(":")]
            for end in set(ends) - set(names):
                raise unknown("table", end, names, "the study")
            if len(ends) != 2 or ends[0] == ends[1]:
                raise InputError(f"Write a link as two tables, like 'taxa:mtb', not {link!r}.")
            a, b = map(names.index, ends)
            matrix[a, b] = matrix[b, a] = 1
        if not matrix.any(axis=0).all():
            raise InputError("Every table needs a link. Leave out those that have none.")
        return matrix


def _weighed(table: Matrix, shares: Vector) -> Matrix:
    """Return rows whose plain cross-products are the weighted ones, about the weighted mean."""
    return (table - shares @ table / shares.sum()) * np.sqrt(shares)[:, None]


def _weighing_samples(recipe: Recipe, shares: Vector) -> Recipe:
    """Weigh the samples only while solving: rows scaled alike would look related to the test."""

    def solve(remainder: Remainder, levels: Matrix) -> Weights:
        weighed = copy(remainder)
        weighed.train = [_weighed(table, shares[~remainder.held]) for table in remainder.train]
        return recipe.solve(weighed, levels)

    return replace(recipe, solve=solve)


class CCA(Linking):
    """Find weights for each table's features such that the tables' scores correlate most.

    Parameters
    ----------
    ridge
        Added to each feature's variance. By default it is tuned. With 0, tables that have too many
        features for their samples are first cut down to their principal components.
    """

    max_side: ClassVar[int] = MOST_DECOMPOSED

    ridge: NonNegativeFloat | None = None

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        n = tables.n_samples
        levels, rank = np.full((1, len(tables.values)), self.ridge or 0.0), n
        if self.ridge is None:
            usual = [np.vdot(t, t) / (n - 1) / min(t.shape[1], tables.dof) for t in tables.values]
            levels = np.outer(RIDGES, usual)
        elif self.ridge == 0 and data.n_features > 0.7 * tables.dof:
            rank = max(tables.dof // (5 * len(tables.values)), 1)
            note(
                f"With {data.n_features:,} features in {n:,} samples, any tables would correlate "
                f"almost perfectly. Each was cut down to at most {rank} principal components; "
                "'regularized-cca' needs no such cut."
            )
        recipe = ridge_recipe(levels, rank)
        return linked(Stepper(tables, recipe, self, context).run(), tables)


def ridge_recipe(levels: Matrix, rank: int) -> Recipe:
    """Return the recipe that whitens each table's first ``rank`` principal axes, with a ridge."""

    def variances(remainder: Remainder, level: Vector) -> list[tuple[Matrix, Vector]]:
        return [
            (right[:, :kept], sizes[:kept] ** 2 / (len(left) - 1) + own)
            for (left, sizes, right), own in zip(remainder.axes, level, strict=True)
            for kept in [min(rank, int((sizes > 1e-4 * sizes.max(initial=0)).sum()))]
        ]

    def solve(remainder: Remainder, levels: Matrix) -> Weights:
        tolerance, most = remainder.precision
        bases = [axes for axes, _ in variances(remainder, levels[0])]
        turned = [remainder.on_axes(b, axes.shape[1]) for b, axes in enumerate(bases)]
        rows = [np.zeros((len(levels), len(axes))) for axes in bases]
        if len(remainder.weights[0]) >= min(axes.shape[1] for axes in bases):
            return Weights(rows)
        for k, level in enumerate(levels):
            roots = [np.sqrt(own) for _, own in variances(remainder, level)]
            whitened = [table / root for table, root in zip(turned, roots, strict=True)]
            found = cross_weights(whitened, tolerance=tolerance, most=most)
            for b, axes in enumerate(bases):
                rows[b][k] = axes @ (found.rows[b][0] / roots[b])
        return Weights(rows)

    def along(remainder: Remainder, weights: list[Vector], level: Vector) -> list[Vector]:
        pairs = zip(variances(remainder, level), weights, strict=True)
        return [axes @ (own * (weight @ axes)) for (axes, own), weight in pairs]

    return Recipe(solve, "weights", levels, "ridge", along=along)


_WITTEN = "Witten, Tibshirani and Hastie (2009), Biostatistics 10:515."
preset(
    "cca",
    CCA(ridge=0),
    "Canonical correlations between tables of few features.",
    "Hotelling (1936), Biometrika 28:321.",
)
preset(
    "regularized-cca",
    CCA(),
    "Canonical correlations between wide tables, with a tuned ridge.",
    "Vinod (1976), J Econom 4:147.",
)
preset(
    "sparse-cca",
    Coinertia(sparsity=Sparsity(rule="bound"), deflation="scores"),
    "The few features of each table, of two or more, that vary together.",
    _WITTEN,
)
preset(
    "sparse-cca-threshold",
    Coinertia(sparsity=Sparsity(rule="fixed"), deflation="scores"),
    "Sparse CCA that takes a fixed amount off every weight.",
    "Parkhomenko, Tritchler and Beyene (2009), Stat Appl Genet Mol Biol 8:1.",
)
preset(
    "multi-sparse-cca",
    Coinertia(sparsity=Sparsity(rule="bound"), deflation="scores", scheme="absolute"),
    "Sparse CCA of three or more tables, whichever way each pair covaries.",
    "Tenenhaus et al. (2014), Biostatistics 15:569.",
)
preset(
    "coinertia",
    Coinertia(),
    "Co-inertia analysis: the axes along which two tables covary most.",
    "Dolédec and Chessel (1994), Freshw Biol 31:277.",
)
preset(
    "sparse-coinertia",
    Coinertia(sparsity=Sparsity(rule="bound")),
    "Co-inertia analysis on a few features of each table.",
    "Min, Safo and Long (2019), Bioinformatics 35:1018.",
)
