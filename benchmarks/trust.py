"""The tables of docs/trust.md: ``python -m benchmarks.trust [methods] [sizes]``."""

import sys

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


def print_row(*cells: str) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(cells), "|", flush=True)


def compare_methods() -> None:
    """Print FDR, F1, AUPR and edges under the null, for 150 samples of 100 taxa."""
    print_row("Generator", *(f"`{name}`" for name in METHODS))
    print_row(*["---"] * (len(METHODS) + 1))
    for name, generator in (COPULAS | HELD_OUT).items():
        try:
            scores = measure(generator, METHODS, 150, 100, 30).itertuples()
        except UnavailableError:
            continue
        print_row(
            name, *(f"{s.fdr:.2f} {s.f1:.2f} {s.aupr:.2f} {s.null_edges:.1f}" for s in scores)
        )


def vary_size() -> None:
    """Print the FDR and recall of ``direct``, and the share of null studies with any edge."""
    print_row("Generator", *(f"{samples:,} x {taxa:,}" for samples, taxa, _ in SIZES))
    print_row(*["---"] * (len(SIZES) + 1))
    for name, generator in COPULAS.items():
        cells = []
        for size in SIZES:
            try:
                scores = measure(generator, ["direct"], *size).iloc[0]
                cells.append(f"{scores.fdr:.2f} {scores.recall:.2f} {scores.null_any:.2f}")
            except (UnavailableError, sy.InputError):  # a public table is absent or too small
                cells.append("-")
        print_row(name, *cells)


if __name__ == "__main__":
    for table in sys.argv[1:] or ("methods", "sizes"):
        {"methods": compare_methods, "sizes": vary_size}[table]()
        print()
