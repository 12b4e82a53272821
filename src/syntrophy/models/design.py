"""The columns of a model, which of them are tested, and which samples belong together."""

from dataclasses import dataclass, replace

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.data import Data, Terms
from syntrophy.core.errors import InputError, counted
from syntrophy.core.notes import note

_SPARE_SAMPLES = 3
_LARGE_BLOCK = 10


@dataclass(frozen=True, eq=False)
class Design:
    """An intercept, the tested columns with their ``names`` and ``terms``, then the covariates."""

    values: Matrix
    names: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()

    def places(self, term: str) -> list[int]:
        """Return the columns of a term."""
        return [k for k, own in enumerate(self.terms, start=1) if own == term]

    def levels(self, term: str) -> Matrix | None:
        """Return the indicator of each level, the reference first, if the term is a factor."""
        columns = self.values[:, self.places(term)]
        columns = (columns - columns.min(axis=0)) / np.ptp(columns, axis=0)
        levels = np.column_stack([1 - columns.sum(axis=1), columns])
        return levels if ":" not in term and np.isin(levels, (0, 1)).all() else None

    def adjusted_for(self, covariates: Matrix | None) -> "Design":
        """Return the design with those of the covariates that add something to it."""
        values = self.values
        for column in () if covariates is None else np.atleast_2d(covariates.T):
            if _is_new(column, values):
                values = np.column_stack([values, column])
        return replace(self, values=values)


def _is_new(column: Vector, others: Matrix) -> bool:
    centred, others = column - column.mean(), others - others.mean(axis=0)
    others = others / (np.abs(others).max(axis=0, initial=0) + 1e-300)
    left = centred - others @ np.linalg.lstsq(others, centred, rcond=1e-10)[0]
    return bool(left @ left > 1e-12 * centred @ centred + 1e-24 * column @ column)


def grouping(data: Data) -> Grouping | None:
    """Return the subjects if any has several samples, or else blocks as small as matched sets."""
    if data.subjects is not None and np.bincount(data.subjects).max() > 1:
        groups = Grouping(data.subjects)
    elif data.strata is not None and np.bincount(data.strata).max() > 1 and _small_blocks(data):
        groups = Grouping(data.strata)
    else:
        return None
    if len(groups.sizes) < 2:
        raise InputError("All samples are of one subject. Leave out --subject, or add subjects.")
    return groups


def _small_blocks(data: Data) -> bool:
    assert data.strata is not None
    count = len(np.unique(data.strata))
    return count > 5 and data.n_samples < _LARGE_BLOCK * count


def design_of(data: Data, formula: str) -> Design:
    """Return a formula's design, adjusted for the covariates and for large blocks."""
    ones = np.ones((data.n_samples, 1))
    terms = data.formulas.get(formula, Terms(ones[:, :0], (), ()))
    known = Design(ones).adjusted_for(data.covariates)
    if data.strata is not None and not _small_blocks(data):
        known = known.adjusted_for(1.0 * (data.strata[:, None] == np.unique(data.strata)))
        note("Each block of the design has a fixed effect.")
    values = np.hstack([ones, terms.values, known.values[:, 1:]])
    if data.n_samples - values.shape[1] < _SPARE_SAMPLES:
        raise InputError(
            f"The formula {formula!r} makes {counted(values.shape[1], 'column')}, too many for "
            f"{data.n_samples} samples. A text column makes one per value: check that its numbers "
            "are all numbers, and give subjects with --subject."
        )
    for k, name in enumerate(terms.names):
        if not _is_new(terms.values[:, k], np.hstack([known.values, terms.values[:, :k]])):
            raise InputError(
                f"The effect of {name!r} cannot be estimated: it is the same in all samples used, "
                "or the other terms, covariates and blocks determine it. Leave one of them out."
            )
    return Design(values, terms.names, terms.terms)
