"""How much of the distances between samples each term explains."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from typing_extensions import override

from syntrophy._arrays import Matrix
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

_MOST_SAMPLES = 20_000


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
        if data.n_samples > _MOST_SAMPLES:
            raise InputError(
                f"The distances of {data.n_samples:,} samples are too many; the limit is "
                f"{_MOST_SAMPLES:,} samples. Use --method dm, which needs none."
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
        gower = self.distances(table, data, context) ** 2 / -2
        gower -= gower.mean(axis=0)
        gower -= gower.mean(axis=1, keepdims=True)
        total, basis = np.trace(gower), centred_basis(design.values)
        if not total > 1e-20:
            raise InputError("All samples have the same profile, so there is nothing to explain.")
        residual = total - np.vdot(basis, gower @ basis)
        spare, rows = data.n_samples - design.values.shape[1], []
        for term in dict.fromkeys(design.terms):
            places = design.places(term)
            given = given_columns(term, design, sequential=self.order == "sequential")
            shuffles = Shuffles.of(term, design.values[:, places], given, data)
            squares = shuffles.explained(
                lambda x: np.einsum("ij,ij->i", x @ gower, x), self.permutations, context.rng(term)
            )
            rows.append(
                {
                    "term": term,
                    "df": len(places),
                    "sum_of_squares": squares[0],
                    "r2": squares[0] / total,
                    "statistic": squares[0] / len(places) / max(residual / spare, 1e-300),
                    "p_value": permutation_p(squares),
                    "chance_r2": np.quantile(squares[1:], 0.95) / total,
                    "permuted": shuffles.description,
                }
            )
        rest = {"term": "(residual)", "df": spare, "sum_of_squares": residual}
        tests = pd.DataFrame([*rows, rest | {"r2": residual / total}])
        return EffectsEstimate(no_effects(), tests)


preset(
    "permanova",
    Permanova(),
    "Tests how much of the distances between whole communities each term explains.",
    "Anderson (2001), Austral Ecol 26:32. McArdle and Anderson (2001), Ecology 82:290.",
)
