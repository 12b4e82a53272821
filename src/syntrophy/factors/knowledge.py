"""Factors that start from known sets of features, such as pathways or families."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat
from typing_extensions import override

from syntrophy._solvers.low_rank.axes import side_by_side
from syntrophy._solvers.low_rank.memberships import fit_memberships
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.base import Columns, FactorMethod, Found, factor_columns
from syntrophy.factors.closure import for_links
from syntrophy.factors.preparation import Tables
from syntrophy.io.side.members import Named, file_of, sets_of
from syntrophy.measures.corrected import without_closure
from syntrophy.measures.correlation import cosines

_MOST_SETS = 200
_LEAST_MEMBERS = 3


class KnownSets(FactorMethod):
    """Correct known sets of features by their correlations, and find which sets are linked.

    After Yang et al. (2009): the similarities R are fitted by MCM', with memberships M kept near
    the known ones and sparse links C. R holds the positive correlations beyond two standard errors.

    Parameters
    ----------
    sets
        A GMT file, a rank of the taxonomy, or the features of each set by its name. By default the
        lowest rank that puts half of its features into sets.
    membership_penalty
        The penalty on the squared changes to the known memberships, as a multiple of a feature's
        mean sum of squared similarities.
    penalty
        The lasso on the links between sets.
    """

    # The model's input is the similarity of all pairs.
    max_features: ClassVar[int] = 5000

    sets: Named = None
    membership_penalty: PositiveFloat = 1.0
    penalty: NonNegativeFloat = 0.5

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"sets": file_of(self.sets)}

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(self.table_copies, matrices=2))

    @override
    def check(self, data: Data) -> None:
        if self.components:
            raise InputError("This method has one factor for each set, so takes no components.")
        if data.n_features > self.max_features:
            raise InputError(
                f"This method takes at most {self.max_features:,} features, not "
                f"{data.n_features:,}. Keep fewer, as with --set filter.top=2000."
            )

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        known = sets_of(self.sets, data.features, "sets", _LEAST_MEMBERS, _MOST_SETS)
        values, given = side_by_side(tables.values), known.marks().astype(np.float64)
        (independent, dof), described = for_links(tables, data)
        similar = without_closure(cosines(independent), described).astype(np.float32)
        noise = 2 / np.sqrt(dof)
        similar[similar < noise] = 0
        members, links, converged = fit_memberships(
            similar, given, self.membership_penalty, self.penalty
        )
        if not converged:
            note("The memberships did not converge. Raise membership_penalty.")
        order = np.argsort(-np.diag(links) * members.sum(axis=0), kind="stable")
        members, links, names = (
            members[:, order],
            links[order][:, order],
            pd.Index(known.names)[order],
        )
        supported = (np.diag(links) > noise) & ((members >= 0.5).sum(axis=0) > 1)
        # The few chance correlations that pass the bar give every two sets a slight link.
        a, b = np.nonzero(np.triu(links > noise / 2, 1) & np.outer(supported, supported))
        strongest = np.argsort(-links[a, b], kind="stable")
        a, b, given = a[strongest], b[strongest], given[:, order]
        details: dict[str, Columns] = {
            "sets": {"source": names[a], "target": names[b], "estimate": links[a, b]},
            "links": factor_columns(links),
        }
        columns = {
            "supported": supported,
            "set": names,
            "cohesion": np.diag(links),
            "known": given.sum(axis=0).astype(np.int64),
            "gained": ((members >= 0.5) & (given == 0)).sum(axis=0),
            "lost": ((members < 0.5) & (given == 1)).sum(axis=0),
        }
        projection = members / np.maximum(members.sum(axis=0), 1e-12)
        return Found(values @ projection, members, projection, columns, details=details)


preset(
    "kmf",
    KnownSets(),
    "Known pathways or families as factors: members corrected by the data, and links between them.",
    "After Yang et al. (2009), BMC Syst Biol 3:21.",
)
