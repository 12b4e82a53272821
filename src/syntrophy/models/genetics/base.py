"""What the models of host genetics share: matching samples to people, and people to families."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from syntrophy._arrays import Indices
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.method import Returns
from syntrophy.core.notes import note
from syntrophy.io.reading.labelled import as_text
from syntrophy.io.reading.matching import overlaps, spelt_as
from syntrophy.io.side.genotypes import plink_files
from syntrophy.models.abundances import Offset, RobustSize
from syntrophy.models.design import grouping
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.prepare.transforms import Transform

MIN_PEOPLE = 10


class HostModel(PreparedMethod):
    """A model of each feature on what the host has inherited.

    Parameters
    ----------
    offset
        Each sample's size: "robust", "depth" for its total reads, or "none".
    fdr
        The level at which the report counts discoveries.
    """

    returns: ClassVar[Returns] = "effects"

    offset: Offset = "robust"
    fdr: float = Field(default=0.05, gt=0, le=1)
    filter: Filter = Filter(min_samples=5, min_prevalence=0.1)
    transform: Transform = RobustSize()


def genotype_files(genotypes: Any) -> dict[str, Any]:
    """Return what ``side_files`` says of the setting ``genotypes``."""
    keys = ["genotypes", "genotypes .bim", "genotypes .fam"]
    return dict(zip(keys, plink_files(genotypes) or [genotypes], strict=False))


def id_lists(data: Data) -> list[pd.Index]:
    """Return the ids under which a file may know each sample's host: its own, or its subject's."""
    lists = [data.samples] if data.subject_ids is None else [data.samples, data.subject_ids]
    return [pd.Index(as_text(ids), dtype=str) for ids in lists]


def with_hosts(data: Data, people: pd.Index, where: str) -> tuple[Data, Indices]:
    """Return the samples whose hosts are among ``people``, and each one's place there."""
    lists = id_lists(data)
    distinct = [ids.unique() for ids in lists]
    shared = overlaps(distinct, [people])[:, 0] * [min(len(d), len(people)) for d in distinct]
    best = len(shared) - 1 - int(shared.round()[::-1].argmax())  # a tie goes to the subjects
    codes, ids = pd.factorize(lists[best])
    places = people.get_indexer(spelt_as(ids, people, where))[codes]
    if (found := len(np.unique(places[places >= 0]))) < MIN_PEOPLE:
        raise InputError(
            f"Only {found} of the study's people are in {where}, and at least {MIN_PEOPLE} are "
            f"needed. Its ids are {listing(people, 3)}; the study's are {listing(ids, 3)}. If a "
            "metadata column holds its ids, name that with --subject."
        )
    if (absent := places < 0).any():
        note(
            f"Left out {counted(int(absent.sum()), 'sample')} of people who are not in {where}: "
            f"{listing(data.samples[absent])}."
        )
    return data.take(np.flatnonzero(~absent)), places[~absent]


def families_of(data: Data, others: Iterable[Indices] = ()) -> Indices:
    """Return codes that join the samples of a subject, of a small block, or of any other label."""
    from scipy.sparse.csgraph import connected_components

    n, blocks = data.n_samples, grouping(replace(data, subjects=None))
    labels = [np.arange(n), data.subjects, None if blocks is None else blocks.codes, *others]
    firsts = []
    for codes in (codes for codes in labels if codes is not None):
        _, first, which = np.unique(codes, return_index=True, return_inverse=True)
        firsts.append(first[which])
    ends = np.tile(np.arange(n), len(firsts)), np.concatenate(firsts)
    links = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)
