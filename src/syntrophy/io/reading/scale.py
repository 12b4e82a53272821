"""Tell what a table's values are, and refuse those that cannot be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy._arrays import Vector
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.notes import note
from syntrophy.core.table import Scale, Table
from syntrophy.io.limits import check_cells
from syntrophy.io.options import FileOptions
from syntrophy.io.reading import words
from syntrophy.io.reading.labelled import Labelled
from syntrophy.io.reading.profiles import unplaced

Nature = Literal["sequenced", "measured", "unknown"]

_STRIP = 256  # columns transposed in one go, so that they stay in the cache
_BLOCK = 2**16  # cells looked at in one go, so that no test copies the table


def finish(
    table: Labelled, features: pd.DataFrame, names: Sequence[str], options: FileOptions
) -> Table:
    """Make a Table of samples in rows. ``names`` are what the table and its file are called."""
    unfiltered = table
    if (rest := unplaced(table)).any() and not rest.all():
        note(f"Set aside what was not classified: {listing(table.columns.index[rest])}.")
        table, features = replace(table.keep_columns(~rest), sequenced=True), features[~rest]
    integers = table.values.dtype.kind in "iub"
    table = replace(table, values=_floats(table.values))
    cells = _cells(table.values)
    if options.empty == "zero":
        cells[np.isnan(cells)] = 0
    traits = _Traits.of(table, _nature(table, features, names), integers=integers)
    scale = options.scale or _scale(cells, unfiltered, traits)
    if options.scale is None and traits.gaps and options.empty == "missing":
        scale = "continuous"
    compositional = options.compositional
    if compositional is None and scale == "continuous":
        told = options.scale or options.empty == "missing"
        compositional = not told and traits.suggest_abundances
    elif compositional is None:
        compositional = scale != "binary"
    if scale != "continuous" or compositional:
        _check_amounts(table, traits)
    if options.scale == "binary" and not np.isin(cells, (0, 1)).all():
        np.minimum(np.ceil(cells), 1, out=cells)
        note("Every value above zero was read as 1, for present.")
    if options.scale == "counts" and not traits.whole:
        note("Read as counts, although some values are not whole numbers.")
    if options.scale is None and options.compositional is None:
        _note_guess(scale, compositional, traits.gaps)
    values = table.values
    if traits.gaps and not isinstance(values, np.ndarray):
        check_cells(values.shape[0] * values.shape[1])
        values = values.toarray()
    return Table.of(values, table.rows.index, features, scale, bool(compositional))


@dataclass(frozen=True)
class _Traits:
    """What the values are like. ``zeros`` is a share of the cells; the others are counts."""

    nature: Nature
    whole: bool
    zeros: float
    gaps: int
    negative: int

    @classmethod
    def of(cls, table: Labelled, nature: Nature, *, integers: bool) -> Self:
        cells = _cells(table.values)
        whole, filled, gaps, negative = True, 0, 0, 0
        for block in np.array_split(cells, cells.size // _BLOCK + 1):
            filled += int(np.count_nonzero(block != 0))
            negative += int(np.count_nonzero(block < 0))
            if integers:
                continue
            if np.isinf(block).any():
                raise _bad_cell(table, np.isinf, "is infinite", "Correct it, or leave it empty.")
            gaps += int(np.count_nonzero(np.isnan(block)))
            whole = whole and not (block > np.floor(block)).any()
        zeros = 1 - filled / (len(table.rows) * len(table.columns))
        return cls(nature, whole, zeros, gaps, negative)

    @property
    def suggest_abundances(self) -> bool:
        """Whether values that are neither counts nor shares still come from sequencing."""
        if self.nature == "unknown":
            return self.zeros > 0.1 and not (self.negative or self.gaps)
        return self.nature == "sequenced" and not self.negative


def _floats(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        if values.flags.c_contiguous or abs(values.strides[1]) <= abs(values.strides[0]):
            return np.ascontiguousarray(values, dtype=np.float64)
        turned = np.empty(values.shape)
        for start in range(0, values.shape[1], _STRIP):
            turned[:, start : start + _STRIP] = values[:, start : start + _STRIP]
        return turned
    values = sparse.csr_array(values, dtype=np.float64)
    values.sum_duplicates()
    values.eliminate_zeros()
    return values


def _cells(values: Any) -> Any:
    """Return a flat view of the stored values."""
    return values.reshape(-1) if isinstance(values, np.ndarray) else values.data


def _nature(table: Labelled, features: pd.DataFrame, names: Sequence[str]) -> Nature:
    """Judge by the features where they tell, and else by what the table is called."""
    ids = table.columns.index
    if features.columns.isin(["phylum", "genus", "species", "family"]).any():
        return "sequenced"
    if max(words.share(words.TAXON_LIKE, ids), words.share(words.FUNCTION_LIKE, ids)) > 0.3:
        return "sequenced"
    for name in (*names, table.id_name):
        if words.NAMES_MEASUREMENTS.search(name):
            return "measured"
        if words.NAMES_TAXA.search(name):
            return "sequenced"
    if words.share(words.CHEMICAL_LIKE, ids) > 0.3:
        return "measured"
    return "sequenced" if table.sequenced else "unknown"


def _scale(cells: Vector, unfiltered: Labelled, traits: _Traits) -> Scale:
    nature = traits.nature
    if traits.negative:
        # A few negative values among abundances are mistakes; many come from a transform.
        few = traits.negative < 0.05 * np.count_nonzero(cells)
        sparse_taxa = nature == "sequenced" and traits.zeros > 0.02
        mistaken = nature != "measured" if traits.whole else sparse_taxa
        return "counts" if few and mistaken else "continuous"
    if traits.whole:
        if np.fmax.reduce(cells, initial=0) == 1 and not traits.gaps:
            return "binary"
        if nature == "unknown" and traits.zeros < 0.05:
            # Instruments give large whole numbers, but hardly ever the small ones that reads do.
            some = cells[:: cells.size // 100_000 + 1]
            some = some[some > 0]
            if some.size and np.median(some) > 10_000 and np.quantile(some, 0.02) > 100:
                return "continuous"
        return "continuous" if nature == "measured" else "counts"
    if traits.gaps and nature == "measured":
        return "continuous"
    totals = unfiltered.sums(1)
    totals = totals[totals > 0]
    for unit in (1, 100, 1e6):
        # Shares add up to less once features have been filtered out.
        filtered = totals.max() <= 1.005 * unit and (
            (nature == "sequenced" and unit <= 100)
            or (nature == "unknown" and not traits.gaps and np.median(totals) > 0.9 * unit)
        )
        if filtered or np.allclose(totals, unit, rtol=0.01):
            return "proportions"
    return "continuous"


def _check_amounts(table: Labelled, traits: _Traits) -> None:
    if traits.negative:
        mend = (
            "Abundances cannot be. Correct it, or give --scale continuous for transformed values."
        )
        raise _bad_cell(table, lambda cells: cells < 0, "is negative", mend)
    if traits.gaps:
        mend = (
            "Fill them in, or give --empty zero if they mean that nothing was found, or --scale "
            "continuous if the values are measurements with gaps."
        )
        raise _bad_cell(table, np.isnan, "is empty", mend)


def _bad_cell(table: Labelled, test: Callable[[Any], Any], fault: str, mend: str) -> InputError:
    """Return the error that names the first cell to fail, by feature and then by sample."""
    if not isinstance(table.values, np.ndarray):
        stored = table.values.tocoo()
        rows, columns = (axis[test(stored.data)] for axis in stored.coords)
    else:
        rows, columns = np.nonzero(test(table.values))
    first = int(np.argmin(columns))
    value = table.values[rows[first], columns[first]]
    shown = f" ({value:g})" if np.isfinite(value) else ""
    count = f", one of {len(rows):,} such cells" if len(rows) > 1 else ""
    return InputError(
        f"The value of {table.columns.index[columns[first]]!r} in sample "
        f"{table.rows.index[rows[first]]!r} {fault}{shown}{count}. {mend}"
    )


def _note_guess(scale: Scale, compositional: bool, n_missing: int) -> None:
    if scale == "proportions":
        note("The values are proportions, not counts.")
    elif scale == "binary":
        note("The values are presence and absence, not counts.")
    elif scale == "continuous" and compositional:
        note(
            "The values are not counts, and were taken as relative abundances. If they are "
            "absolute amounts, set compositional to false."
        )
    elif scale == "continuous":
        missing = f", with {counted(n_missing, 'missing value')}" if n_missing else ""
        note(f"The values were taken as continuous measurements{missing}.")
