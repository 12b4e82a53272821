"""Correlations between tables, combined with what a database says of each pair."""

from collections.abc import Sequence
from functools import cached_property, partial
from math import comb
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PlainValidator
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import preset
from syntrophy.networks.graphical.pair_penalties import PairPenalties, plain_pairs
from syntrophy.networks.pairwise.bipartite import Bipartite

_Prior = Annotated[
    tuple[tuple[str, str, float], ...],
    PlainValidator(partial(plain_pairs, weighted=True, setting="prior", column="p_value")),
]


def truncated_product(p_values: Sequence[Vector], truncation: float) -> Vector:
    """Combine independent tests by the product of the p-values that are at most ``truncation``."""
    with np.errstate(divide="ignore"):
        log_product = sum(np.log(np.where(p > truncation, 1.0, p)) for p in p_values)
    combined, n_tests = np.zeros(np.shape(log_product)), len(p_values)
    for k in range(1, n_tests + 1):
        # Given that k are small, minus the log of their scaled product has a gamma distribution.
        chance = comb(n_tests, k) * truncation**k * (1 - truncation) ** (n_tests - k)
        combined += chance * special.gammaincc(
            k, np.maximum(k * np.log(truncation) - log_product, 0)
        )
    return np.where(log_product == 0, 1.0, combined)


class TruncatedProduct(Bipartite):
    """Combine each correlation's p-value with a prior one by their truncated product.

    A pair whose correlation has a p-value above the truncation is never an edge, so the prior
    alone makes none.

    Parameters
    ----------
    prior
        Rows of (source, target, p_value) by feature id, a square DataFrame, or a file of either.
        It must not come from these samples. Other pairs have 1.
    truncation
        Only p-values up to this count. At 1 this is Fisher's method.
    sign
        The sign of correlation to look for, as "negative" for a microRNA and its target.
    """

    citation = (
        "Zaykin et al. (2002), Genet Epidemiol 22:170. "
        "After Gade et al. (2011), BMC Bioinformatics 12:488."
    )

    prior: _Prior = ()
    truncation: float = Field(default=0.1, gt=0, le=1)
    sign: Literal["any", "positive", "negative"] = "any"

    @cached_property
    def _listed(self) -> PairPenalties:
        return PairPenalties(self.prior, (), setting="prior")

    @override
    def check(self, data: Data) -> None:
        if not self.prior:
            raise InputError(
                "Give the prior evidence in the setting prior: a file with the columns source, "
                "target and p_value. Without any, use the method 'bipartite'."
            )
        for source, target, p_value in self.prior:
            if not 0 < p_value <= 1:
                raise InputError(
                    f"prior, pair {source} and {target}: a p-value must be above 0 and at most 1, "
                    f"not {p_value:g}."
                )
        super().check(data)
        self._listed.check(data)

    @override
    def combined(
        self, corr: Matrix, p_values: Matrix, first: Block, second: Block, data: Data
    ) -> Matrix:
        if self.sign != "any":
            as_expected = corr > 0 if self.sign == "positive" else corr < 0
            p_values = np.where(as_expected, p_values / 2, 1 - p_values / 2)
        prior = self._listed.matrix(data, first.columns, second.columns)
        small, combined = p_values <= self.truncation, np.where(np.isnan(p_values), np.nan, 1.0)
        combined[small] = truncated_product([p_values[small], prior[small]], self.truncation)
        return combined


preset(
    "truncated-product",
    TruncatedProduct(),
    "Correlations between tables, combined with prior p-values from a database.",
)
