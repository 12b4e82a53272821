"""Who is related to whom, from the design and a pedigree."""

from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from syntrophy._arrays import Matrix
from syntrophy._solvers.latent_variable.families import Families
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.prepare.formula import levels_of

_FEWEST_FAMILIES, _LARGEST_FAMILY = 6, 200


def relationship(people: pd.Series, fathers: pd.Series, mothers: pd.Series) -> Matrix:
    """Return twice the kinship of each two rows. A founder's parents are empty or 0."""
    ids = [levels_of(c).where(c.notna(), "0") for c in (people, fathers, mothers)]
    parents: dict[str, tuple[str, ...]] = {}
    for person, *own in zip(*ids, strict=True):
        known = tuple(parent for parent in own if parent != "0")
        if person == "0" or parents.setdefault(person, known) != known:
            raise InputError(
                f"In the pedigree, the id {person!r} is missing or has two sets of parents. Give "
                "each person an id that no other family uses."
            )
    try:
        place = {name: k for k, name in enumerate(TopologicalSorter(parents).static_order())}
    except CycleError as error:
        raise InputError(
            f"In the pedigree, these are their own ancestors: {listing(error.args[1][1:])}."
        ) from None
    matrix = np.eye(len(place))
    for name, k in place.items():
        above = [place[parent] for parent in parents.get(name, ())]
        matrix[k, :k] = matrix[:k, k] = matrix[above, :k].sum(axis=0) / 2
        if len(above) == 2:
            matrix[k, k] += matrix[above[0], above[1]] / 2
    rows = [place[name] for name in ids[0]]
    return matrix[np.ix_(rows, rows)]


def blocks_are_families(data: Data) -> bool:
    """Return whether there are many blocks, and no subject is in two."""
    if data.strata is None or len(np.unique(data.strata)) < _FEWEST_FAMILIES:
        return False
    subjects = np.arange(data.n_samples) if data.subjects is None else data.subjects
    return len(set(zip(subjects, data.strata, strict=True))) == len(set(subjects))


def families_of(data: Data, pedigree: tuple[str, ...]) -> Families:
    """Return the families: the design's blocks if they are such, or else the subjects."""
    subjects = np.arange(data.n_samples) if data.subjects is None else data.subjects
    families, related, times = subjects, None, None
    if data.strata is not None and blocks_are_families(data):
        families = data.strata
        note("The blocks of the design were taken to be families.")
    if len(np.unique(subjects)) < _FEWEST_FAMILIES or np.bincount(families).max() > _LARGEST_FAMILY:
        raise InputError(
            f"This model needs {_FEWEST_FAMILIES} subjects or more, and at most {_LARGEST_FAMILY} "
            "samples in a subject or family. Give large blocks with --adjust, or use --method nb."
        )
    if pedigree:
        related = relationship(*(pd.Series(data.metadata[name]) for name in pedigree))
        if related[families != families[:, None]].any() or families is subjects:
            raise InputError(
                f"A pedigree needs {_FEWEST_FAMILIES} families or more, with all relatives in the "
                "same one. Name the column of families with --block."
            )
    if data.times is not None and np.ptp(data.times):
        times = (data.times - data.times.mean()) / data.times.std()
    codes = (np.unique(own, return_inverse=True)[1] for own in (families, subjects))
    return Families(next(codes), next(codes), times, related)
