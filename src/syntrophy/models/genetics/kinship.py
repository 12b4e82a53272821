"""Twice the kinship of every two people: the share of their genes that they have in common."""

from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.errors import InputError, listing
from syntrophy.io.side.genotypes import Genotypes
from syntrophy.models.genetics.variants import Variants

MAX_PEDIGREE = 20_000
_VARIANTS, _LEAST_VARIANTS = 50_000, 500


def of_pedigree(pedigree: pd.DataFrame, people: pd.Index) -> Matrix:
    """Work down from the ancestors of these people. Parents without a row are founders."""
    columns = pedigree.index, pedigree["father"], pedigree["mother"]
    listed = {child: [p for p in both if p] for child, *both in zip(*columns, strict=True)}
    twins = pedigree["twin"].to_dict() if "twin" in pedigree else {}
    parents: dict[str, list[str]] = {}
    waiting = list(people)
    while waiting:
        if (person := waiting.pop()) not in parents:
            parents[person] = listed.get(person, [])
            waiting += parents[person]
    if len(parents) > MAX_PEDIGREE:
        raise InputError(
            f"The people and their ancestors number {len(parents):,}, and the limit is "
            f"{MAX_PEDIGREE:,}. Leave out the oldest generations."
        )
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError(
            f"In the pedigree, {listing(dict.fromkeys(error.args[1]))} descend from themselves. "
            "Check their parents' ids."
        ) from None
    place = {person: k for k, person in enumerate(order)}
    shared = np.zeros((len(order), len(order)), np.float32)  # exact for 20 generations
    first: dict[tuple[str, ...], int] = {}
    for k, person in enumerate(order):
        own = [place[parent] for parent in parents[person]]
        twin = first.setdefault((twins[person], *parents[person]), k) if twins.get(person) else k
        shared[k, :k] = shared[twin, :k] if twin < k else shared[own, :k].sum(axis=0) / 2
        shared[:k, k] = shared[k, :k]
        shared[k, k] = 1 + (shared[own[0], own[1]] / 2 if len(own) == 2 else 0)
    rows = [place[person] for person in people]
    return shared[np.ix_(rows, rows)].astype(np.float64)


def of_genotypes(genotypes: Genotypes, people: Indices) -> Matrix:
    """Correlate people over the common variants among 50,000 spread along the autosomes."""
    variants = Variants(genotypes, people, min_carriers=max(len(people) // 20, 2))
    shared, count = np.zeros((len(people), len(people))), 0
    chosen = variants.spread(_VARIANTS)
    for start in range(0, len(chosen), variants.batch):
        centred = variants.read(chosen[start : start + variants.batch]).values
        unit = centred / centred.std(axis=1, keepdims=True)
        shared += unit.T @ unit
        count += len(unit)
    if count < _LEAST_VARIANTS:
        raise InputError(
            f"The genotypes hold {count} common variants, and kinship needs at least "
            f"{_LEAST_VARIANTS} from all over the genome. Give a pedigree instead."
        )
    return shared / count
