"""Simulated studies of taxa and metabolites that are unrelated to each other."""

import numpy as np
import pandas as pd

import syntrophy as sy
from syntrophy.core.study import Design
from syntrophy.core.table import Scale, Table


def table_of(values: np.ndarray, prefix: str, scale: Scale = "continuous") -> Table:
    """Return a table whose features are numbered after the prefix."""
    samples = pd.Index([f"s{k}" for k in range(len(values))])
    features = pd.DataFrame(index=[f"{prefix}{k}" for k in range(values.shape[1])])
    return Table.of(np.asarray(values, np.float64), samples, features, scale)


def unrelated(
    seed: int,
    subjects: int = 100,
    visits: int = 1,
    taxa: int = 60,
    metabolites: int = 80,
    memory: float = 0.0,
    timed: bool = True,
) -> sy.Study:
    """Return two tables with strong ties inside each, which share nothing but an effect of age.

    Depth varies tenfold and many taxa are rare. Metabolites are skewed; a third have zeros, and a
    third are missing in a fifth of the samples, all the same ones. With several ``visits``, a
    feature's subjects explain 10% to 80% of its variance, and ``memory`` is the correlation of
    what is left from one visit to the next. Unless ``timed``, the design does not name the visits.
    """
    rng, n = np.random.default_rng(seed), subjects * visits
    subject, age = np.arange(subjects).repeat(visits), rng.normal(size=n)

    def latent(width: int) -> np.ndarray:
        def tied(rows: int) -> np.ndarray:
            own = rng.normal(size=(rows, width))
            return np.sqrt(0.5) * (own + rng.normal(size=(rows, width))[:, np.arange(width) // 4])

        noise = tied(n).reshape(subjects, visits, width)
        for visit in range(1, visits):
            noise[:, visit] = (
                memory * noise[:, visit - 1] + np.sqrt(1 - memory**2) * noise[:, visit]
            )
        share = rng.uniform(0.1, 0.8, width) * (visits > 1)
        mixed = np.sqrt(share) * tied(subjects)[subject] + np.sqrt(1 - share) * noise.reshape(n, -1)
        return mixed + age[:, None] * rng.normal(0, 0.3, width)

    loads = np.exp(rng.normal(0, 2.5, taxa) + 1.5 * latent(taxa))
    depths = np.exp(rng.normal(8.5, 0.6, n)).astype(int)
    counts = rng.multinomial(depths, loads / loads.sum(axis=1, keepdims=True))
    levels, third = latent(metabolites), metabolites // 3
    amounts = np.exp(10 + 1.5 * levels)
    amounts[:, :third] *= levels[:, :third] > rng.uniform(-1, 1.5, third)
    amounts[rng.random(n) < 0.2, -third:] = np.nan
    tables = {"taxa": table_of(counts, "t", "counts"), "metabolites": table_of(amounts, "m")}
    visit = np.tile(np.arange(visits), subjects)
    metadata = pd.DataFrame(
        {"subject": subject, "age": age, "visit": visit}, tables["taxa"].samples
    )
    design = Design("subject", time="visit" if timed else None) if visits > 1 else Design()
    return sy.Study(tables, metadata, design)


def of_one_depth(
    seed: int, samples: int = 150, taxa: int = 12, lead: float = 0.0, spread: float = 0.6
) -> sy.Study:
    """Return two unrelated compositions, with each sample sequenced to the same depth in both.

    The first taxon of each is ``lead`` higher on the log scale. Log depths vary by ``spread``.
    """
    rng = np.random.default_rng(seed)
    depths = np.exp(rng.normal(8.5, spread, samples)).astype(int)
    level, tables = -np.linspace(0, 6, taxa) + lead * (np.arange(taxa) == 0), {}
    for name in ("bacteria", "fungi"):
        loads = np.exp(level + 1.3 * rng.normal(size=(samples, taxa)))
        counts = rng.multinomial(depths, loads / loads.sum(axis=1, keepdims=True))
        tables[name] = table_of(counts, name[0], "counts")
    metadata = pd.DataFrame({"age": rng.normal(size=samples)}, tables["fungi"].samples)
    return sy.Study(tables, metadata)


def with_modules(samples: int, features: int, modules: int, seed: int = 0) -> np.ndarray:
    """Return normal values. Feature j follows module j % (modules + 2), unless there is none."""
    rng = np.random.default_rng(seed)
    causes = np.column_stack([rng.normal(size=(samples, modules)), np.zeros((samples, 2))])
    strength = rng.uniform(0.5, 1.5, features)
    return causes[:, np.arange(features) % (modules + 2)] * strength + rng.normal(
        size=(samples, features)
    )
