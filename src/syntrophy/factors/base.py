"""What all factor methods share: their settings, their preparation and what they return."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.method import Context, Returns
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.factors.preparation import LogRatios, RootShares, Scaling, Tables, standardised
from syntrophy.prepare.adjust import unit_columns
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.prepare.traits import Names
from syntrophy.prepare.transforms import Raw, Transform

# Fewer would leave nothing to draw. A factor that the data do not support is marked so.
LEAST_FACTORS = 2
# Each matrix of samples by samples then takes 800 MB.
MOST_SAMPLES = 10_000
# The same, for a method that decomposes one such matrix for each table and fold.
MOST_DECOMPOSED = 4000

Columns = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Found:
    """Factors as arrays, each with one column per factor.

    Attributes
    ----------
    projection
        Standardised values times this are the scores. None if no such matrix exists.
    columns
        Further facts, each with one value per factor.
    by_table
        The scores as each table alone gives them.
    by_sample, by_feature
        Further matrices by name, which change sign with their factor.
    details
        Further tables by name, each as its columns.
    """

    scores: Matrix
    loadings: Matrix
    projection: Matrix | None
    columns: Columns
    by_table: Mapping[str, Matrix] = field(default_factory=dict)
    by_sample: Mapping[str, Matrix] = field(default_factory=dict)
    by_feature: Mapping[str, Matrix] = field(default_factory=dict)
    details: Mapping[str, Columns] = field(default_factory=dict)

    def oriented(self) -> Self:
        """Return the factors with signs that make the largest loading of each positive."""
        signs = orientation(self.loadings)
        flipped: dict[str, Any] = {
            name: {key: matrix * signs for key, matrix in getattr(self, name).items()}
            for name in ("by_table", "by_sample", "by_feature")
        }
        return replace(
            self,
            scores=self.scores * signs,
            loadings=self.loadings * signs + 0.0,  # no negative zero
            projection=None if self.projection is None else self.projection * signs,
            **flipped,
        )


def orientation(loadings: Matrix) -> Vector:
    """Return the sign of each column's largest entry; of the first, if several are about equal."""
    size = np.abs(loadings)
    largest = np.argmax(size >= size.max(axis=0) * (1 - 1e-9), axis=0)
    return np.where(loadings[largest, np.arange(loadings.shape[1])] < 0, -1.0, 1.0)


def correlations_with(tables: Tables, scores: Iterable[Matrix]) -> Matrix:
    """Return the correlation of every feature with centred scores, one matrix for each table."""
    triples = zip(tables.values, tables.lengths, scores, strict=True)
    return np.hstack([unit_columns(own).T @ table / size for table, size, own in triples]).T


def factor_names(count: int) -> list[str]:
    """Return what the first factors are called."""
    return [f"factor_{number + 1}" for number in range(count)]


def factor_columns(matrix: Matrix) -> dict[str, Vector]:
    """Return a matrix's columns under the names of their factors."""
    return dict(zip(factor_names(matrix.shape[1]), matrix.T, strict=True))


class FactorEstimate(NamedTuple):
    """Factors, with their correlations with each feature and their share of each table."""

    found: Found
    scaling: Scaling
    correlations: Matrix
    variance: Matrix


class StandardisedMethod(PreparedMethod):
    """A method that puts all tables on one footing, free of depth and covariates.

    Parameters
    ----------
    scale
        Whether to give every feature the same variance.
    log
        Whether to take logs of the tables that are used as they were read. By default, of those
        that are skewed and have no negative value.
    supplementary
        Metadata columns that take no part in the fit, but are saved beside the scores and colour
        the figures.
    """

    sample_matrices: ClassVar[float] = 0
    """How many matrices of samples by samples a fit holds at once."""

    filter: Filter = Filter(min_samples=3, min_prevalence=0.1, min_relative_depth=0.02)
    transform: Transform = LogRatios()
    scale: bool = True
    log: bool | None = None
    supplementary: Names = ()

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(self.table_copies) + 8 * self.sample_matrices * job.samples**2)

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        chosen = super().transform_for(name, table)
        relative = isinstance(chosen, LogRatios | RootShares) and name not in self.per_table
        return Raw() if relative and not table.compositional else chosen


class FactorMethod(StandardisedMethod):
    """A method that sums up the samples in a few factors.

    Parameters
    ----------
    components
        The number of factors. By default, as many as the data support, and at least two.
    max_components
        The most that are chosen by default.
    """

    returns: ClassVar[Returns] = "factors"
    least_tables: ClassVar[int] = 1
    max_samples: ClassVar[int | None] = None
    max_side: ClassVar[int] = MOST_SAMPLES
    """The limit on the samples or the features, whichever are fewer."""

    components: int | None = Field(default=None, ge=1, le=100)
    max_components: int = Field(default=10, ge=1, le=100)

    @abstractmethod
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        """Find the factors of the standardised tables."""

    def place(self, values: Matrix, stored: Mapping[str, Matrix]) -> Matrix:
        """Return the scores of standardised samples, from what ``Found`` held by feature."""
        return values @ stored["projection"]

    @property
    def links_tables(self) -> bool:
        """Whether the factors are chosen to link tables, rather than to sum them up."""
        return False

    @property
    def most(self) -> int:
        """The number of factors beyond which there is no need to look."""
        return self.components or self.max_components

    def count(self, supported: int) -> int:
        """Return the number of factors to keep, if this many are supported."""
        return self.components or min(max(supported, LEAST_FACTORS), self.max_components)

    @override
    def check(self, data: Data) -> None:
        if len(data.blocks) < self.least_tables:
            raise InputError(
                f"The method {self.tag!r} links tables, and only one was given. Add another, or "
                "use 'pca'."
            )
        if self.max_samples and data.n_samples > self.max_samples:
            raise too_many_samples(data.n_samples, self.max_samples)
        require_narrow_or_short(data, self.max_side)

    @override
    def estimate(self, data: Data, context: Context) -> FactorEstimate:
        tables, scaling = standardised(data, scale=self.scale, log=self.log)
        found = self.factorise(tables, data, context).oriented()
        count = found.scores.shape[1]
        if self.components and count < self.components:
            note(f"The data allow only {counted(count, 'factor')}, not {self.components}.")
        elif not self.components and count == self.most and found.columns["supported"][-1]:
            note(f"Stopped at {counted(count, 'factor')}. Set max_components to look for more.")
        unit = unit_columns(found.scores - found.scores.mean(axis=0))
        # Each factor is credited with what it explains beyond those before it.
        basis, triangle = np.linalg.qr(unit)
        adds = np.abs(np.diag(triangle)) > 1e-8
        correlations, variance = [], []
        for table, lengths in zip(tables.values, tables.lengths, strict=True):
            along = basis.T @ table
            correlations.append((triangle.T @ along / lengths).T)
            variance.append(adds * (along**2).sum(axis=1) / (lengths @ lengths))
        if self.links_tables and list(found.by_table) == tables.names:
            own = correlations_with(tables, found.by_table.values())
            found = replace(found, by_feature={**found.by_feature, "own_correlations": own})
        return FactorEstimate(found, scaling, np.vstack(correlations), np.array(variance))


def require_tables(names: Iterable[str], data: Data) -> None:
    """Refuse a name that is no table's."""
    known = [block.name for block in data.blocks]
    for name in sorted(set(names) - set(known)):
        raise unknown("table", name, known, "the study")


def require_narrow_or_short(data: Data, most: int) -> None:
    """Refuse data whose smaller side is too large for a square matrix."""
    if min(data.n_samples, data.n_features) > most:
        raise InputError(
            f"Either the samples or the features must be {most:,} at most, not {data.n_samples:,} "
            f"and {data.n_features:,}. Keep fewer features, as with --set filter.top=1000."
        )


def too_many_samples(count: int, most: int) -> InputError:
    """Return the error for a study whose matrices of samples by samples would fill the memory."""
    return InputError(
        f"This method takes at most {most:,} samples, not {count:,}. Fit it to some of "
        "them, and project the others."
    )
