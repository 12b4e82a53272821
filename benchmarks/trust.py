"""The tables of docs/trust.md: ``python -m benchmarks.trust [methods] [sizes]``."""

import sys
from contextlib import suppress

import pandas as pd

import syntrophy as sy
from benchmarks.generators import COPULAS, HELD_OUT, Generator
from benchmarks.harness import UnavailableError
from syntrophy._resample.engine import available_cores, in_parallel, single_threaded_blas
from syntrophy.core.method import Context
from syntrophy.workflow.evaluate import score_method, summarise
from syntrophy.workflow.presets import choose

METHODS = ("direct", "spiec-easi-mb", "spring", "sparcc", "gcoda", "clr-pearson", "spearman")
GRAPHS = ("band", "cluster", "scale-free")
# samples, taxa, studies with a network (and as many with none)
SIZES = (
    *((n, 10, 150) for n in (50, 400, 2_000)),
    (2_000, 25, 60),
    *((n, 100, 60) for n in (50, 150, 400)),
    (2_000, 100, 30),
    *((n, 1_000, 6) for n in (150, 2_000)),
)
FIRST_SEED = 10_000  # the seeds below were used in tuning


def measure(generator: Generator, methods, samples: int, taxa: int, studies: int) -> pd.DataFrame:
    """Return each method's mean scores; ``fdr`` counts a study with no edge as 0."""

    def trial(number: int) -> list[dict]:
        graph = "null" if number % 2 else GRAPHS[number // 2 % len(GRAPHS)]
        simulation = generator(
            samples=samples, features=taxa, graph=graph, seed=FIRST_SEED + number
        )
        return [
            {"method": name, "null": graph == "null"}
            | score_method(choose(name).method, simulation, Context(number))[0]
            for name in methods
        ]

    with single_threaded_blas():
        done = in_parallel(trial, range(2 * studies), workers=available_cores())
        rows = pd.DataFrame([row for rows in done for row in rows]).drop(columns="sign")
    rows["fdr"] = 1 - rows["precision"].fillna(1)
    return summarise(rows, ["method"]).set_index("method")


def print_tables(figures: dict[str, str], columns: list[str], rows: dict[str, list]) -> None:
    """Print a Markdown table for each figure. A row holds each column's scores, or None."""
    for figure, title in figures.items():
        print("|", " | ".join([title, *columns]), "|\n|---|" + "--:|" * len(columns))
        digits = 1 if figure == "null_edges" else 2
        for name, row in rows.items():
            cells = ("" if cell is None else f"{getattr(cell, figure):.{digits}f}" for cell in row)
            print("|", " | ".join([name, *cells]), "|")
        print()


def compare_methods() -> None:
    """Print FDR, F1, AUPR and edges under the null, for 150 samples of 100 taxa."""
    rows = {}
    for name, generator in (COPULAS | HELD_OUT).items():
        with suppress(UnavailableError):
            rows[name] = list(measure(generator, METHODS, 150, 100, 30).itertuples())
    figures = {"fdr": "False discovery rate", "f1": "F1", "aupr": "Average precision (AUPR)"}
    figures["null_edges"] = "Edges where there is no network"
    print_tables(figures, [f"`{name}`" for name in METHODS], rows)


def vary_size() -> None:
    """Print the FDR and recall of ``direct``, and the share of null studies with any edge."""

    def scores(generator: Generator, size: tuple[int, int, int]) -> pd.Series | None:
        try:
            return measure(generator, ["direct"], *size).iloc[0]
        except (UnavailableError, sy.InputError):  # a public table is absent or too small
            return None

    rows = {name: [scores(made, size) for size in SIZES] for name, made in COPULAS.items()}
    figures = {"fdr": "False discovery rate", "recall": "Recall"}
    figures["null_any"] = "Null studies with an edge"
    print_tables(figures, [f"{samples:,} x {taxa:,}" for samples, taxa, _ in SIZES], rows)


if __name__ == "__main__":
    for table in sys.argv[1:] or ("methods", "sizes"):
        {"methods": compare_methods, "sizes": vary_size}[table]()
