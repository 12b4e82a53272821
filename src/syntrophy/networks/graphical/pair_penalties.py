"""A user's penalties for particular pairs of features, held as plain data and keyed by id."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import PlainValidator

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.notes import note


def plain_pairs(
    given: Any, weighted: bool, setting: str = "", column: str = "weight", directed: bool = False
) -> tuple[tuple[Any, ...], ...]:
    """Return the pairs of a file, table or list, sorted; if weighted, those not at 1.

    Pairs that are ``directed`` keep their order, and are all kept.
    """
    where = setting or ("penalty_weights" if weighted else "forced_zeros")
    if isinstance(given, str | PathLike):
        where = str(given)
        given = _read(where, weighted, column)
    if isinstance(given, pd.DataFrame):
        given = _rows(given, weighted, where, column)
    elif isinstance(given, Mapping):
        given = [(*pair, weight) for pair, weight in given.items()]
    if isinstance(given, np.ndarray) or not isinstance(given, Iterable):
        raise InputError(f"{where}: give the pairs by feature id, as a DataFrame or a list.")
    pairs: dict[tuple[str, str], float] = {}
    for row in given:
        if not isinstance(row, tuple | list) or len(row) != 2 + weighted:
            form = f"(source, target, {column})" if weighted else "(source, target)"
            raise InputError(f"{where}: each entry must be {form}, not {row!r}.")
        a, b = (list if directed else sorted)(map(str, row[:2]))
        weight = _weight(row[2], f"{where}, pair {a} and {b}") if weighted else 0.0
        if a != b and pairs.setdefault((a, b), weight) != weight:
            raise InputError(
                f"{where}: {a} and {b} have two weights, {pairs[a, b]:g} and {weight:g}. "
                "Give each pair one."
            )
    if not weighted:
        return tuple(sorted(pairs))
    return tuple(
        (*pair, weight) for pair, weight in sorted(pairs.items()) if directed or weight != 1
    )


PenaltyWeights = Annotated[
    tuple[tuple[str, str, float], ...], PlainValidator(partial(plain_pairs, weighted=True))
]
ForcedZeros = Annotated[
    tuple[tuple[str, str], ...], PlainValidator(partial(plain_pairs, weighted=False))
]
KnownPairs = Annotated[
    tuple[tuple[str, str], ...],
    PlainValidator(partial(plain_pairs, weighted=False, setting="known")),
]


def _weight(cell: Any, where: str) -> float:
    try:
        weight = float(cell)
    except (TypeError, ValueError):
        weight = np.nan
    if not 0 <= weight < np.inf:
        raise InputError(
            f"{where}: the weight must be a finite number from 0 up, not {cell!r}. "
            "To forbid a pair, list it in 'forced_zeros'."
        )
    return weight


def _read(path: str, weighted: bool, column: str) -> list[tuple[Any, ...]]:
    # The readers take long to import, and few fits need them here.
    from syntrophy.io.options import ReadOptions
    from syntrophy.io.reading.contents import open_item
    from syntrophy.io.reading.numerals import decimal_mark, is_number, to_numbers

    try:
        options = ReadOptions().for_file()
        sheet = open_item(path, "table", options).sheet("table", options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    rows = _rows(sheet.frame.mask(sheet.frame == "").reset_index(drop=True), weighted, path, column)
    if not weighted:
        return rows
    cells = [str(row[2]) for row in rows]
    numbers = to_numbers(cells, decimal_mark(cells, sheet.separator, may_be_counts=False))
    return [
        (a, b, number if is_number(str(cell)) else cell)
        for (a, b, cell), number in zip(rows, numbers.tolist(), strict=True)
    ]


def _rows(frame: pd.DataFrame, weighted: bool, where: str, column: str) -> list[tuple[Any, ...]]:
    """List the pairs of a table that has ``source`` and ``target``, or else is a matrix."""
    named = {re.sub(r"[ .-]", "_", str(name).strip().lower()): name for name in frame.columns}
    wanted = ["source", "target", column][: 2 + weighted]
    if named.keys() >= set(wanted):
        return list(zip(*(frame[named[name]] for name in wanted), strict=True))
    if isinstance(frame.index, pd.RangeIndex) and frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    rows, columns = frame.index.astype(str), frame.columns.astype(str)
    if isinstance(frame.index, pd.RangeIndex) or set(rows) != set(columns):
        raise InputError(
            f"{where} must have the columns {listing(wanted)}, or be a square matrix with the "
            "same feature ids on its rows and columns."
        )
    cells = frame.to_numpy(object)
    filled = [(rows[i], columns[j], cells[i, j]) for i, j in np.argwhere(pd.notna(cells)) if i != j]
    if weighted:
        return filled
    return [(a, b) for a, b, cell in filled if _is_true(cell, f"{where}, pair {a} and {b}")]


def _is_true(cell: Any, where: str) -> bool:
    text = str(cell).strip().lower().removesuffix(".0")
    if text not in ("1", "true", "0", "false"):
        raise InputError(f"{where}: the cell must be 1 or true to forbid it, or 0, not {cell!r}.")
    return text in ("1", "true")


class PairPenalties:
    """Weights and forced zeros, ready to be laid on the features of any data.

    A feature is named by its id, or as ``table:id``.
    """

    def __init__(
        self, weights: PenaltyWeights, forced_zeros: ForcedZeros, setting: str = "penalty_weights"
    ) -> None:
        rows = [*weights, *((a, b, np.inf) for a, b in forced_zeros)]
        ends = np.array([row[:2] for row in rows], object)
        codes, self._names = pd.factorize(ends.ravel())
        self._ends, self._weights = codes.reshape(-1, 2), np.array([row[2] for row in rows])
        self._n_weighted, self._setting = len(weights), setting

    def check(self, data: Data) -> None:
        """Refuse ids that are ambiguous or all unknown, and note the unknown ones."""
        times = Counter(data.features["feature"])
        if shared := [name for name in self._names if times[name] > 1]:
            raise InputError(
                f"Several tables have a feature called {listing(shared)}. In a list of pairs, "
                f"name its table too, as in '{data.blocks[0].name}:{shared[0]}'."
            )
        position = self._positions(data)
        used, missing = (position[self._ends] >= 0).all(axis=1), self._names[position < 0]
        for setting, part in zip(
            (self._setting, "forced_zeros"), np.split(used, [self._n_weighted]), strict=True
        ):
            if len(part) and not part.any():
                raise InputError(
                    f"No pair in {setting!r} is among the features analysed. Not found: "
                    f"{listing(missing)}. The features are called {listing(times, 3)}."
                )
        if len(missing):
            ignored = counted(int(np.sum(~used)), "pair")
            note(
                f"Ignored what was given for {ignored}, "
                f"since these features are unknown or were set aside: {listing(missing)}."
            )

    def matrix(self, data: Data, rows: slice = slice(None), columns: slice = slice(None)) -> Matrix:
        """Return the symmetric matrix of weights, or a part, with infinity for a forced zero."""
        a, b = self.ends(data).T
        used = (a >= 0) & (b >= 0) & (a != b)
        down, across = range(data.n_features)[rows], range(data.n_features)[columns]
        weights = np.ones((len(down), len(across)))
        # A pair may have both a weight and a forced zero, and then the zero holds.
        for part in (used & np.isfinite(self._weights), used & np.isinf(self._weights)):
            for row, column in (
                (a - down.start, b - across.start),
                (b - down.start, a - across.start),
            ):
                at = part & (row >= 0) & (row < len(down)) & (column >= 0) & (column < len(across))
                weights[row[at], column[at]] = self._weights[at]
        return weights

    def ends(self, data: Data) -> Indices:
        """Return the columns of each pair's two features, with -1 for an unknown one."""
        return self._positions(data)[self._ends]

    def _positions(self, data: Data) -> Indices:
        ids, tables = data.features["feature"].tolist(), data.features["table"].tolist()
        place = {
            f"{table}:{name}": k for k, (table, name) in enumerate(zip(tables, ids, strict=True))
        }
        place |= {name: k for k, name in enumerate(ids)}
        return np.array([place.get(name, -1) for name in self._names], np.int64)


def weights_of_tables(given: Mapping[str, float], data: Data) -> Matrix:
    """Return each pair's weight from those of "between" all tables, and of "first:second"."""
    names = [block.name for block in data.blocks]
    places = {f"{a}:{b}": (i, j) for i, a in enumerate(names) for j, b in enumerate(names)}
    weights = np.where(np.eye(len(names)), 1.0, given.get("between", 1.0))
    for key in sorted(given.keys() - {"between"}):
        if key not in places:
            raise unknown("pair of tables", key, ["between", *places], "'table_weights'")
        weights[places[key]] = weights[places[key][::-1]] = given[key]
    return weights[np.ix_(data.table_of, data.table_of)]
