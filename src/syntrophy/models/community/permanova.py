"""How much of the distances between samples each term explains."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.measures.base import Measure
from syntrophy.measures.dissimilarity import BrayCurtis, Euclidean
from syntrophy.models.abundances import Abundances
from syntrophy.models.base import no_effects
from syntrophy.models.community.base import CommunityModel
from syntrophy.models.community.shuffles import Shuffles, given_columns, permutation_p
from syntrophy.models.design import design_of
from syntrophy.networks.pairwise.samples import transposed
from syntrophy.prepare.adjust import centred_basis
from syntrophy.prepare.filters import Filter


class Permanova(CommunityModel):
    """Share out the squared distances between samples among the terms, and permute each term.

    Parameters
    ----------
    measure
        Any dissimilarity. Abundances that no transform changed reach it as it needs them: as
        counts, as proportions, or as proportions after half the smallest value is added.
    order
        "marginal" tests a term given all that do not contain it, and "sequential" given those
        written before it. Covariates always come first.
    """

    max_samples: ClassVar[int] = 20_000

    measure: Measure = BrayCurtis()
    order: Literal["marginal", "sequential"] = "marginal"
    filter: Filter = Filter()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.measure.kind != "dissimilarity":
            raise InputError(
                f"The measure {self.measure.tag!r} is not a distance between samples. Set "
                "measure=bray-curtis, aitchison, jensen-shannon, euclidean or poisson-gamma."
            )
        if data.n_samples > self.max_samples:
            raise InputError(
                f"The distances of {data.n_samples:,} samples are too many; the limit is "
                f"{self.max_samples:,} samples. Use --method dm, which needs none."
            )

    def distances(self, table: Abundances, data: Data, context: Context) -> Matrix:
        """Return the distances between the samples of one table."""
        measure, values = self.measure, table.values
        takes = getattr(measure, "takes", "any")
        if np.isnan(values).any():
            whole = ~np.isnan(values).any(axis=0)
            if not whole.any():
                raise InputError("Every feature has missing values, so there are no distances.")
            note(f"The distances rest on the {whole.sum():,} features with no missing value.")
            values = values[:, whole]
        if takes != "any" and values.min() < 0:
            measure = Euclidean()
            note(f"Some values are negative, so distances are Euclidean, not {self.measure.tag}.")
        elif table.as_read and takes != "counts":
            if takes == "positive" and not values.all():
                values = values + values[values > 0].min() / 2
                note("Half the smallest value was added to all, since the distance takes no zeros.")
            if table.block.compositional:
                values = values / values.sum(axis=1, keepdims=True).clip(1e-300)
        none = values[:, :0]
        profiles = transposed(
            replace(data, values=values, present=values != 0, covariates=none, size_factors=none)
        )
        measure.check(profiles)
        return measure.matrix(profiles, context)

    @override
    def fit_table(self, table: Abundances, data: Data, context: Context) -> EffectsEstimate:
        # Blocks restrict the permutations and take no share, as vegan's strata do.
        design = design_of(replace(data, strata=None), self.formulas()[0])
        design = design.adjusted_for(table.reach if table.unmatched else None)
        gower = self.distances(table, data, context) ** 2 / -2
        gower -= gower.mean(axis=0)
        gower -= gower.mean(axis=1, keepdims=True)
        total, basis = np.trace(gower), centred_basis(design.values)
        if not total > 1e-20:
            raise InputError("All samples have the same profile, so there is nothing to explain.")
        residual = total - np.vdot(basis, gower @ basis)
        remote = np.sqrt(_squares_left(gower, design.values))
        spare, rows = data.n_samples - design.values.shape[1], []
        for term in dict.fromkeys(design.terms):
            places = design.places(term)
            given = given_columns(term, design, sequential=self.order == "sequential")
            shuffles = Shuffles.of(term, design.values[:, places], given, data)
            squares, expected, uneven = shuffles.explained(
                partial(_sums, gower, _squares_left(gower, given), remote),
                self.permutations,
                context.rng(term),
            )
            p_value, shift = permutation_p(squares), permutation_p(squares / expected.clip(1e-300))
            if 2 * p_value <= shift and p_value <= self.fdr < shift:
                note(
                    f"The samples' spread follows {term!r}, which may be all that its p-value "
                    f"shows. Allowing for the spread, that of a shift is {shift:.2g}."
                )
            rows.append(
                {
                    "term": term,
                    "df": len(places),
                    "sum_of_squares": squares[0],
                    "r2": squares[0] / total,
                    "statistic": squares[0] / len(places) / max(residual / spare, 1e-300),
                    "p_value": p_value,
                    "shift_p_value": shift,
                    "spread_p_value": permutation_p(uneven),
                    "chance_r2": np.quantile(squares[1:], 0.95) / total,
                    "permuted": shuffles.description,
                }
            )
        rest = {"term": "(residual)", "df": spare, "sum_of_squares": residual}
        tests = pd.DataFrame([*rows, rest | {"r2": residual / total}])
        return EffectsEstimate(no_effects(), tests)


def _squares_left(gower: Matrix, columns: Matrix) -> Vector:
    """Return each sample's squared distance from where the columns put it, without bias."""
    basis = centred_basis(columns)
    pulled = gower @ basis
    left = gower.diagonal() + (basis * (basis @ (basis.T @ pulled) - 2 * pulled)).sum(axis=1)
    return left.clip(0) / (1 - 1 / len(basis) - (basis**2).sum(axis=1)).clip(0.01)


def _sums(gower: Matrix, squares: Vector, remote: Vector, rows: Matrix) -> list[Vector]:
    """Return what each row explains, what the spreads alone would give it, and its tie to them."""
    return [np.einsum("ij,ij->i", rows @ gower, rows), rows**2 @ squares, (rows @ remote) ** 2]


preset(
    "permanova",
    Permanova(),
    "Tests how much of the distances between whole communities each term explains.",
    "Anderson (2001), Austral Ecol 26:32. McArdle and Anderson (2001), Ecology 82:290.",
)
