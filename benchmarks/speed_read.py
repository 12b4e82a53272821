"""Reading text and BIOM tables, and how the cost grows with their size."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import syntrophy as sy
from benchmarks.harness import Case, Timed


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _ids(stem: str, count: int) -> list[str]:
    return [f"{stem}{number}" for number in range(count)]


def text_table(features: int, samples: int, kind: str = "counts") -> Path:
    """Write simulated counts (80% zeros), or intensities with gaps, with features in rows."""
    random = np.random.default_rng(0)
    numbers = random.lognormal(3, 2, 10_000)
    if kind == "counts":
        cells = np.where(random.random(10_000) < 0.8, 0, np.ceil(numbers)).astype(int).astype(str)
    else:
        cells = np.where(random.random(10_000) < 0.05, "NA", numbers.round(4).astype(str))
    pool = cells.astype(object)
    path = Path(_folder().name, f"{kind}_{features}.tsv")
    with path.open("w") as file:
        print("feature_id", *_ids("S", samples), sep="\t", file=file)
        for name in _ids("F", features):
            print(name, "\t".join(random.choice(pool, samples)), sep="\t", file=file)
    return path


def biom_table(features: int, samples: int) -> Path:
    """Write a simulated HDF5 BIOM file with 100 features in each sample."""
    import biom
    import h5py

    values = sparse.random_array((features, samples), density=100 / features, rng=0, format="csr")
    table = biom.Table(
        sparse.csr_matrix((values * 500).ceil()), _ids("ASV", features), _ids("S", samples)
    )
    path = Path(_folder().name, f"{features}.biom")
    with h5py.File(path, "w") as file:
        table.to_hdf5(file, "benchmark")
    return path


def ours(path: Path) -> float:
    """Read a table, and return its total."""
    (table,) = sy.read(path).tables.values()
    return float(table.depth.sum())


def _timed(read: Callable[[Path], Any], total: Callable[[Any], float], path: Path) -> Timed:
    start = time.process_time()
    result = read(path)
    seconds = time.process_time() - start
    return Timed(total(result), seconds, float("nan"))


def _load_biom(path: Path) -> Any:
    import biom

    return biom.load_table(str(path))


def _same_total(one: float, other: float) -> tuple[bool, str]:
    return bool(np.isclose(one, other, rtol=1e-9)), f"totals {one:.6g} and {other:.6g}"


def _peak(path: Path) -> int:
    tracemalloc.start()
    ours(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _a_tenth_ten_times(paths: tuple[Path, Path]) -> Timed:
    start = time.process_time()
    for _ in range(10):
        ours(paths[1])
    seconds = time.process_time() - start
    return Timed(_peak(paths[0]) / _peak(paths[1]), seconds, float("nan"))


def _growth(name: str, write: Callable[[int], Path]) -> Case:
    return Case(
        f"read, growth of {name}",
        lambda: (write(10), write(1)),
        lambda paths: ours(paths[0]),
        "a tenth of it, ten times",
        _a_tenth_ten_times,
        lambda _, growth: (growth <= 12, f"{growth:.1f} times the memory"),
        target=10 / 12,
    )


_pandas = partial(_timed, partial(pd.read_csv, sep="\t", index_col=0), lambda x: np.nansum(x))
_biom = partial(_timed, _load_biom, lambda table: table.sum())

CASES = [
    *(
        Case(
            f"read, {features:,} x {samples:,} {kind}",
            partial(text_table, features, samples, kind),
            ours,
            "pandas.read_csv",
            _pandas,
            _same_total,
            target=1 / 1.5,
        )
        for features, samples, kind in (
            (20_000, 2_000, "counts"),
            (20_000, 2_000, "intensities"),
            (200_000, 100, "counts"),
        )
    ),
    Case(
        "read, 200,000 x 100,000 BIOM",
        partial(biom_table, 200_000, 100_000),
        ours,
        "biom.load_table",
        _biom,
        _same_total,
        target=1,
    ),
    _growth("text", lambda size: text_table(2_000 * size, 2_000)),
    _growth("BIOM", lambda size: biom_table(20_000 * size, 10_000 * size)),
]
