"""Put the samples of a table in rows, and take out what is neither a sample nor a feature."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from syntrophy._arrays import Mask
from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.io.options import Orientation
from syntrophy.io.reading import words
from syntrophy.io.reading.labelled import Labelled
from syntrophy.io.reading.matching import overlaps
from syntrophy.io.reading.taxonomy import rank_named


@dataclass(frozen=True)
class Known:
    """What the study's other files say: lists that may be sample ids or feature ids."""

    samples: Sequence[pd.Index] = ()
    features: Sequence[pd.Index] = ()
    variables: Sequence[str] = ()


class UnclearOrientationError(InputError):
    """Nothing says which way round a table lies. Another table of the study still may."""


def samples_in_rows(table: Labelled, told: Orientation | None, known: Known) -> Labelled:
    """Return the table with a row for each sample and a column for each feature, and no others."""
    table = _without_totals(_without_totals(table).turned()).turned()
    if told is not None:
        in_rows = told == "samples-in-rows"
    else:
        in_rows = _has_samples_in_rows(table, known)
        _check_sides(table if in_rows else table.turned())
        if in_rows and table.orientation != "samples-in-rows":
            note("Samples are in rows.")
        if not in_rows and table.orientation == "samples-in-rows":
            note("Its ids show that the samples are in columns, so it was turned.")
    if not in_rows:
        table = _as_annotations(table, _named(table, words.DESCRIPTION), "features").turned()
    return _as_annotations(table, _sample_variables(table, known), "samples")


def _check_sides(table: Labelled) -> None:
    samples, features = table.rows.index, table.columns.index
    if words.share(words.MADE_ID, samples) > 0.5 and not words.share(words.TAXON_LIKE, features):
        raise InputError(
            f"Its samples would be {listing(samples, 2)}, which look like taxa. Check that the "
            "metadata and the taxonomy are not exchanged, or give --orientation."
        )


def _has_samples_in_rows(table: Labelled, known: Known) -> bool:
    for evidence in _evidence(table, known):
        if abs(evidence) >= 0.3:
            return evidence > 0
    # Features differ in abundance by orders of magnitude, samples by much less.
    by_row, by_column = (_spread(table, axis) for axis in (1, 0))
    if max(by_row, by_column) > 2 * min(by_row, by_column) + 0.01:
        side = "rows" if by_row < by_column else "columns"
        note(f"Took the {side} for samples, as their totals vary less; --orientation changes that.")
        return by_row < by_column
    raise UnclearOrientationError(
        f"It is unclear whether the samples are its rows ({listing(table.rows.index, 2)}) or its "
        f"columns ({listing(table.columns.index, 2)}). Give the metadata, or --orientation "
        "samples-in-rows or --orientation features-in-rows."
    )


def _evidence(table: Labelled, known: Known) -> Iterator[float]:
    """Yield signs from -1 (features are in rows) to 1 (samples are), the most reliable first."""
    rows, columns = table.rows.index, table.columns.index
    for lists, sign in ((known.samples, 1), (known.features, -1)):
        down, across = overlaps([rows, columns], lists).max(axis=1, initial=0)
        yield sign * (down - across)
    if table.orientation is None or not table.sequenced:
        yield words.share(words.TAXON_LIKE, columns) - words.share(words.TAXON_LIKE, rows)
    if table.orientation is not None:
        yield 1 if table.orientation == "samples-in-rows" else -1
    for pattern in (words.FUNCTION_LIKE, words.CHEMICAL_LIKE):
        yield words.share(pattern, columns) - words.share(pattern, rows)
    keys = [words.key(name) for name in (table.id_name, *table.rows.columns)]
    ranks = {rank_named(key) for key in keys} - {None, "class", "family", "order"}
    yield -bool(ranks or any(map(words.LINEAGE.fullmatch, keys)))
    yield words.share(words.SAMPLE_LIKE, rows) - words.share(words.SAMPLE_LIKE, columns)
    yield bool(words.SAMPLE_ID.fullmatch(keys[0])) - bool(words.FEATURE_ID.fullmatch(keys[0]))
    yield any(map(words.SAMPLE_VARIABLE.fullmatch, keys))


def _spread(table: Labelled, axis: int) -> float:
    totals = table.sums(axis)
    usable = totals[(totals > 0) & np.isfinite(totals)]
    return float(np.log(usable).std()) if len(usable) > 2 and totals.min() >= 0 else np.nan


def _named(table: Labelled, pattern: re.Pattern[str]) -> Mask:
    """Mark the columns with such a name. They stand at the edges, so only those are looked at."""
    names = table.columns.index
    marked = np.zeros(len(names), dtype=bool)
    for at in {*range(len(names))[:100], *range(len(names))[-100:]}:
        marked[at] = pattern.fullmatch(words.key(names[at])) is not None
    return marked


def _without_totals(table: Labelled) -> Labelled:
    totals = _named(table, words.TOTAL)
    if len(totals) > 3 and len(table.rows) > 3 and isinstance(table.values, np.ndarray):
        some = table.values[:50]  # totals under another name, or none, show by their values
        sums = np.nansum(some, axis=1, dtype=np.float64)
        for at in (0, -1) if not totals.any() and len(np.unique(sums)) > 2 else ():
            totals[at] = np.allclose(2.0 * some[:, at], sums, rtol=1e-4, atol=0)
    if totals.any():
        note(f"Left out the totals: {listing(map(repr, table.columns.index[totals]))}.")
    return table.keep_columns(~totals)


def _sample_variables(table: Labelled, known: Known) -> Mask:
    """Mark the numbers of a sample sheet, such as age, that stand beside the abundances."""
    names = table.columns.index
    marked = _named(table, words.SAMPLE_VARIABLE)
    beside_text = len(table.rows.columns) > 0
    if words.share(words.TAXON_LIKE, names) > 0.5:
        marked |= names.isin(
            [name for name in known.variables if not words.TAXON_LIKE.search(name)]
        )
        # Ids of one make leave no doubt about what stands before the first or after the last.
        made = [at for at, n in enumerate(names if beside_text else ()) if words.MADE_ID.search(n)]
        if 2 * len(made) > len(names) and len(made) > 0.9 * (made[-1] - made[0]):
            for at in (*range(made[0]), *range(made[-1] + 1, len(names))):
                marked[at] |= not (
                    words.TAXON_LIKE.search(names[at]) or words.REST.match(names[at])
                )
        return marked
    # In a table of clinical measurements, age and weight are features like the others.
    others = table.values[:, np.flatnonzero(~marked)[:200]] if marked.any() else np.empty(0)
    cells = others if isinstance(others, np.ndarray) else others.data
    with np.errstate(invalid="ignore"):
        are_counts = cells.size > 0 and (cells == np.floor(cells)).all() and (cells == 0).any()
    few = 5 * marked.sum() < len(names)
    return marked & (are_counts or (few and beside_text) or len(names) > 100)


def _as_annotations(table: Labelled, marked: Mask, of: str) -> Labelled:
    """Move columns of numbers from the values to the annotations of the rows."""
    if not marked.any():
        return table
    names = table.columns.index[marked]
    note(f"Took {listing(map(repr, names))} to describe the {of}, not as measurements.")
    rows = table.rows.copy()
    for name, column in zip(names, table.column_values(marked).T, strict=True):
        rows[name] = column
    return replace(table.keep_columns(~marked), rows=rows)
