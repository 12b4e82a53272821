"""Who is related to whom, from the design and a pedigree."""

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy._solvers.latent_variable.families import Families
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.io.side.relatives import everyone_in, read_pedigree
from syntrophy.io.side.tables import SideTable
from syntrophy.models.genetics.base import with_hosts
from syntrophy.models.genetics.kinship import of_pedigree

_FEWEST_FAMILIES, _LARGEST_FAMILY = 6, 200


def _relationship(data: Data, source: SideTable) -> Matrix:
    """Return twice the kinship of each two samples' hosts."""
    pedigree = read_pedigree(source)
    people = everyone_in(pedigree)
    listed, hosts = with_hosts(data, people, "the pedigree")
    if listed.n_samples < data.n_samples:
        lacking = listing(np.setdiff1d(data.samples, listed.samples))
        raise InputError(
            f"The pedigree lacks the hosts of {lacking}. List them, with 0 for unknown parents."
        )
    return of_pedigree(pedigree, people[hosts])


def blocks_are_families(data: Data) -> bool:
    """Return whether there are many blocks, and no subject is in two."""
    if data.strata is None or len(np.unique(data.strata)) < _FEWEST_FAMILIES:
        return False
    subjects = np.arange(data.n_samples) if data.subjects is None else data.subjects
    return len(set(zip(subjects, data.strata, strict=True))) == len(set(subjects))


def families_of(data: Data, pedigree: SideTable) -> Families:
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
    if pedigree is not None:
        related = _relationship(data, pedigree)
        if related[families != families[:, None]].any() or families is subjects:
            raise InputError(
                f"A pedigree needs {_FEWEST_FAMILIES} families or more, with all relatives in the "
                "same one. Name the column of families with --block."
            )
    if data.times is not None and np.ptp(data.times):
        times = (data.times - data.times.mean()) / data.times.std()
    codes = (np.unique(own, return_inverse=True)[1] for own in (families, subjects))
    return Families(next(codes), next(codes), times, related)
