"""How often each model's test rejects on real tables whose labels were permuted.

python -m benchmarks.null_models [--rounds N] [--test NAME] [--designs NAME...] [MODEL...]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import syntrophy as sy
from benchmarks.harness import counts, public

MODELS = "linear logistic poisson nb zip zinb hurdle-poisson hurdle-nb two-part gee gls best-fit"
MODELS += " anova kruskal"


@cache
def _study(name: str, subject: str | None = None) -> sy.Study:
    table, sheet = public(f"{name}/genera.counts.tsv"), public(f"{name}/metadata.tsv")
    return sy.read(table, metadata=sheet, subject=subject)


def _with(study: sy.Study, x: np.ndarray) -> sy.Study:
    return replace(study, metadata=study.metadata.assign(x=pd.Series(x, study.samples)))


def _shuffled(study: sy.Study, column: str, rng: np.random.Generator) -> sy.Study:
    return _with(study, rng.permutation(study.column(column).to_numpy()))


def _between_infants(rng: np.random.Generator) -> sy.Study:
    study = _study("kostic_infants", "Subject")
    labels = study.column("Study.Group").groupby(study.column("Subject")).first()
    labels[:] = rng.permutation(labels.to_numpy())
    return _with(study, study.column("Subject").map(labels).to_numpy())


def _shallower(rng: np.random.Generator) -> sy.Study:
    """Return a study in which three samples in four have lost four reads in five."""
    frame = counts(_study("kim_adenomas"))
    thin = rng.uniform(size=len(frame)) < 0.75
    frame[:] = rng.binomial(frame.to_numpy(int), np.where(thin, 0.2, 1)[:, None])
    return sy.read(frame, metadata=pd.DataFrame({"x": np.where(thin, "a", "b")}, frame.index))


def _few(rng: np.random.Generator) -> sy.Study:
    frame = counts(_study("kim_adenomas")).sample(20, random_state=rng)
    return sy.read(frame, metadata=pd.DataFrame({"x": ["a", "b"] * 10}, frame.index))


DESIGNS: dict[str, Callable[[np.random.Generator], sy.Study]] = {
    "kim": lambda rng: _shuffled(_study("kim_adenomas"), "Study.Group", rng),
    "kim-rare-label": lambda rng: _with(_study("kim_adenomas"), rng.permutation(240) < 20),
    "kim-20-samples": _few,
    "kim-depth": _shallower,
    "kostic": lambda rng: _shuffled(_study("kostic_infants"), "Study.Group", rng),
    "kostic-age": lambda rng: _shuffled(_study("kostic_infants"), "Study.Group", rng),
    "kostic-between": _between_infants,
    "kostic-within": lambda rng: _shuffled(_study("kostic_infants", "Subject"), "Age", rng),
}


def rates(model: str, design: str, rounds: int, test: str | None) -> str:
    """Return the share of p <= 0.05 in the worst part, of p <= 0.001, and of runs with a find."""
    tables, settings = [], {"test": test} if test else {}
    for number in range(rounds):
        study = DESIGNS[design](np.random.default_rng(number))
        result = sy.fit(
            study,
            model,
            formula="x + Age" if design.endswith("-age") else "x",
            settings=settings,
            workers=1,
        )
        tables += [result.effects.assign(run=number, of="effects")]
        tables += [result.tests.assign(run=number, of="tests")] if len(result.tests) else []
    rows = pd.concat(tables, ignore_index=True).dropna(subset="p_value")
    rows = rows[rows["term"] != "Age"]
    level = (rows["p_value"] <= 0.05).groupby([rows["of"], rows["part"]]).mean()
    found = rows["run"][(rows["q_value"] <= 0.05) & (rows["of"] == "effects")].nunique()
    tail = (rows["p_value"] <= 0.001).mean()
    return f"{level.min():.1%} to {level.max():.1%}; {tail:.2%}; {found} of {rounds}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS.split())
    parser.add_argument("--designs", nargs="+", choices=list(DESIGNS), default=list(DESIGNS))
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--test")
    given = parser.parse_args()
    for name in given.models:
        for kind in given.designs:
            try:
                print(
                    f"{name:15} {kind:15} {rates(name, kind, given.rounds, given.test)}", flush=True
                )
            except sy.InputError as error:
                print(f"{name:15} {kind:15} refused: {error}")
