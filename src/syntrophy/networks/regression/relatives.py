"""The kinship of samples, from a user's matrix of people."""

import numpy as np
import pandas as pd

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.notes import note
from syntrophy.io.reading.labelled import as_text
from syntrophy.io.reading.matching import spelt_as

_WHERE = "the kinship matrix"


def kinship_of_samples(data: Data, people: pd.DataFrame) -> Matrix:
    """Look the samples up by their subjects' ids or their own. Anyone absent is unrelated."""
    found = []
    for names in (data.subject_ids, data.samples):
        if names is not None:
            codes, ids = pd.factorize(pd.Index(as_text(names), dtype=str))
            places = people.index.get_indexer(spelt_as(ids, people.index, _WHERE))
            found.append((codes, ids, places))
    codes, ids, places = max(found, key=lambda one: np.mean(one[2] >= 0))
    if (known := places >= 0).mean() < 0.5:
        raise InputError(
            f"Only {known.sum()} of the study's {len(ids)} people are in {_WHERE}. Its ids are "
            f"{listing(people.index, 3)}; the study's are {listing(ids, 3)}. If a metadata column "
            "holds its ids, name that with --subject."
        )
    if not known.all():
        absent = counted(int((~known).sum()), "id")
        note(f"Took {absent} that {_WHERE} lacks as unrelated to all: {listing(ids[~known])}.")
    matrix = np.eye(len(ids))
    matrix[np.ix_(known, known)] = people.to_numpy()[np.ix_(places[known], places[known])]
    return matrix[np.ix_(codes, codes)]
