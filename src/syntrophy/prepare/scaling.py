"""Normalisations that bring the samples to a common size."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.prepare.ranks import midranks
from syntrophy.prepare.transforms import Normalisation, Raw
from syntrophy.prepare.zeros import detected, require_counts, sample_totals

_MILLION = 1e6


class Scaling(Normalisation):
    """Divides each sample by its size, which comes from the values before zeros are replaced."""

    @abstractmethod
    def sizes(self, table: Table) -> Vector:
        """Return what each sample is divided by."""

    @override
    def normalise(self, table: Table, columns: Indices, context: Context) -> Matrix:
        sample_totals(table)
        source = table if self.zeros is None else self.zeros.replace(table)
        return source.dense(columns) / self.sizes(table)[:, None]


class Com(Scaling):
    """Scale each sample to the smallest total (common sum scaling)."""

    @override
    def sizes(self, table: Table) -> Vector:
        totals = sample_totals(table)
        return totals / totals.min()


class Css(Scaling):
    """Divide by the sum of the non-zero values up to a quantile (cumulative sum scaling)."""

    citation = "Paulson et al. (2013), Nat Methods 10:1200."

    quantile: float = Field(default=0.75, gt=0, le=1)

    @override
    def sizes(self, table: Table) -> Vector:
        values = detected(table)
        cuts = row_quantiles(values, self.quantile).repeat(np.diff(values.indptr))
        return np.add.reduceat(values.data * (values.data <= cuts), values.indptr[:-1]) / 100


class UpperQuartile(Scaling):
    """Scale by each sample's upper quartile, to values per million.

    The quartile is that of all features found anywhere. If it is zero in any sample, that of each
    sample's non-zero values is used.
    """

    citation = "Bullard et al. (2010), BMC Bioinformatics 11:94."

    @override
    def sizes(self, table: Table) -> Vector:
        quartiles = _upper_quartiles(table)
        if not quartiles.all():
            note(
                f"The upper quartile is zero in {counted(int((quartiles == 0).sum()), 'sample')}, "
                "so that of the non-zero values was used throughout."
            )
            quartiles = row_quantiles(detected(table), 0.75)
        totals = sample_totals(table)
        return _per_million(totals, np.log(quartiles / totals))


class Tmm(Scaling):
    """Scale by the trimmed mean of log-ratios to a typical sample (TMM), to values per million."""

    citation = "Robinson and Oshlack (2010), Genome Biol 11:R25."

    @override
    def sizes(self, table: Table) -> Vector:
        require_counts(table, "TMM", "transform=upper-quartile")
        totals, values = sample_totals(table), detected(table)
        quartiles = _upper_quartiles(table) / totals
        typical = np.abs(quartiles - quartiles.mean()).argmin()
        if not np.median(quartiles):
            typical = values.sqrt().sum(axis=1).argmax()
        counts = table.dense(np.sort(values[[typical]].indices).astype(np.int64)).T
        shares = np.where(counts > 0, counts, np.nan) / totals
        ratios, logs = np.log2(shares / shares[:, [typical]]), np.log2(shares)
        middle = _untrimmed(ratios, 0.3) * _untrimmed(logs + logs[:, [typical]], 0.05)
        noise = (1 - shares) / (shares * totals)
        weights = np.nan_to_num(middle / np.maximum(noise + noise[:, [typical]], 1e-100))
        mean = np.nansum(weights * ratios, axis=0) / np.maximum(weights.sum(axis=0), 1e-100)
        return _per_million(totals, mean * np.log(2))


def _untrimmed(values: Matrix, share: float) -> Matrix:
    ranks, n_values = midranks(values), np.count_nonzero(~np.isnan(values), axis=0)
    cut = np.floor(n_values * share)
    return 1.0 * ((ranks >= cut + 1) & (ranks <= n_values - cut))


def _per_million(totals: Vector, log_factors: Vector) -> Vector:
    return totals * np.exp(log_factors - log_factors.mean()) / _MILLION


def _upper_quartiles(table: Table) -> Vector:
    return row_quantiles(detected(table), 0.75, int((table.occurrences > 0).sum()))


def row_quantiles(values: sparse.csr_array, level: float, width: int | None = None) -> Vector:
    """Return a quantile of each row's positive values, padded with zeros to ``width`` if given."""
    per_row = np.diff(values.indptr)
    longest = per_row.max()
    # Each row's values end its line, after at least one zero that stands for all the padding.
    lines = np.zeros((len(per_row), longest + 1))
    lines[np.arange(longest + 1) < per_row[:, None]] = values.data
    lines.sort(axis=1)
    from_end = (1 - level) * ((per_row if width is None else np.full(len(lines), width)) - 1)
    rows, steps = np.arange(len(lines)), np.floor(from_end + 1e-9).astype(np.int64)
    high, low = (lines[rows, np.maximum(longest - k, 0)] for k in (steps, steps + 1))
    return high - np.maximum(from_end - steps, 0).round(9) * (high - low)


class Rarefy(Normalisation):
    """Draw the same number of reads from every sample, without replacement.

    Parameters
    ----------
    depth
        The number of reads; by default that of the shallowest sample.
    """

    depth: PositiveInt | None = None

    @override
    def normalise(self, table: Table, columns: Indices, context: Context) -> Matrix:
        require_counts(table, "Rarefying", "transform=proportions")
        totals, rng = sample_totals(table), context.rng(f"rarefy {table.features.index[0]}")
        # One failed sample must not decide that all the others keep a handful of reads.
        needed = self.depth or int(min(100, np.median(totals) / 10))
        if (shallow := totals < needed).any():
            raise InputError(
                f"Cannot rarefy {counted(int(shallow.sum()), 'sample')} with fewer than "
                f"{needed:,} reads: {listing(table.samples[shallow])}. Leave them out with "
                "filter.min_depth, or set transform.depth."
            )
        if totals.max() >= 1e9:
            raise InputError("Cannot rarefy a billion reads or more. Set transform=proportions.")
        depth, values = self.depth or int(totals.min()), detected(table)
        note(f"Rarefied to {depth:,} reads, which keeps {depth / totals.mean():.0%} of all.")
        for reads in np.split(values.data, values.indptr[1:-1]):
            reads[:] = rng.multivariate_hypergeometric(reads.astype(np.int64), depth)
        values.eliminate_zeros()
        drawn = replace(table, values=values)
        return (drawn if self.zeros is None else self.zeros.replace(drawn)).dense(columns)


class TotalLoad(Raw):
    """Multiply proportions by each sample's measured load, which makes them absolute.

    Parameters
    ----------
    column
        The metadata column that holds the load, such as cells per gram. Not its logarithm.
    """

    citation = "Vandeputte et al. (2017), Nature 551:507."

    column: str = "load"

    @property
    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return (self.column,)

    @override
    def with_metadata(self, table: Table, study: Study) -> Table:
        given = study.column(self.column).loc[table.samples]
        load = pd.to_numeric(given, errors="coerce").to_numpy(np.float64)
        if (bad := ~(np.isfinite(load) & (load > 0))).any():
            raise InputError(
                f"Column {self.column!r} of {study.origin('metadata')} must hold a positive load, "
                f"but does not for {listing(table.samples[bad])}."
            )
        values: Any = sparse.diags_array(load / sample_totals(table)) @ table.values
        return replace(table, values=values, scale="continuous", compositional=False)
