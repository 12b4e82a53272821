"""Tables whose values are categories, such as genotypes or states of copy number."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy.clusters.base import ClusterMethod
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError
from syntrophy.core.table import Table
from syntrophy.factors.base import require_tables
from syntrophy.prepare.traits import Names
from syntrophy.prepare.transforms import Raw, Transform

_MOST_CATEGORIES, _MOST_CATEGORICAL = 12, 2000


class WithCategories(ClusterMethod):
    """A method that can give some tables a multinomial likelihood.

    Parameters
    ----------
    categorical
        Tables whose numbers stand for categories, such as genotypes.
    """

    categorical: Names = ()

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        return Raw() if name in self.categorical else super().transform_for(name, table)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        require_tables(self.categorical, data)


def category_marks(data: Data, block: Block) -> Matrix:
    """Return samples by features by categories, with a 1 for each category that was seen."""
    values = data.values[:, block.columns]
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) > _MOST_CATEGORIES or block.n_features > _MOST_CATEGORICAL:
        raise InputError(
            f"The table {block.name!r} has {len(levels):,} values in {block.n_features:,} "
            f"features, and a categorical one may have {_MOST_CATEGORIES} in "
            f"{_MOST_CATEGORICAL:,}. Take it out of categorical."
        )
    return 1.0 * (values[..., None] == levels)


def as_choices(marks: Matrix) -> Matrix:
    """Return yes-or-no questions whose likelihoods multiply to the multinomial one.

    Question k is whether a value lies beyond category k, and is missing if it lies before.
    """
    reached = np.cumsum(marks[..., ::-1], axis=2)[..., ::-1]
    return np.where(reached[..., :-1], reached[..., 1:], np.nan)
