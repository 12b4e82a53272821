"""A network whose nodes are sets of features, linked by their first canonical correlation."""

from itertools import combinations
from typing import Any

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.low_rank.axes import leading_axes, side_by_side
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.factors.base import FactorMethod, Found
from syntrophy.factors.closure import for_links
from syntrophy.factors.noise import noise_edge
from syntrophy.factors.preparation import Tables
from syntrophy.io.side.members import Named, file_of, sets_of
from syntrophy.networks.closure import opened
from syntrophy.prepare.depth_aware import DepthAware
from syntrophy.prepare.transforms import Transform

_SAMPLES_PER_AXIS = 10
_MOST_SETS = 400


class SetCCA(FactorMethod):
    """Link known sets of features by their first canonical correlation.

    Each set's factor is its first principal component. The links are in ``details["sets"]``.

    Parameters
    ----------
    sets
        As in ``KnownSets``: a GMT file, a rank of the taxonomy, or each set's features by its name.
    fdr
        The share of false links to allow.
    max_share
        The largest share of all pairs of sets to keep, the most significant first.
    """

    tag = "set-cca"

    transform: Transform = DepthAware()
    sets: Named = None
    fdr: float = Field(default=0.05, gt=0, le=1)
    max_share: float = Field(default=0.1, gt=0, le=1)

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"sets": file_of(self.sets)}

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.components:
            raise InputError("This method has one factor for each set, so takes no components.")

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        known, values = (
            sets_of(self.sets, data.features, "sets", 3, _MOST_SETS),
            side_by_side(tables.values),
        )
        members: Mask = known.marks().T
        if len(members) < 2:
            raise InputError("Only one set holds enough of the features, and a link needs two.")
        (independent, dof), described = for_links(tables, data)
        independent = opened(independent, described, context.rng("closure"))
        rank = max(dof // _SAMPLES_PER_AXIS, 1)
        if n_cut := int((members.sum(axis=1) > rank).sum()):
            note(
                f"Cut {counted(n_cut, 'set')} down to {counted(rank, 'principal component')}, "
                "since large sets would correlate almost perfectly by chance."
            )

        def basis(own: Mask) -> Matrix:
            part = independent[:, own]
            return leading_axes(part, rank).left if part.any() else part[:, :0]

        bases, links = list(map(basis, members)), []
        for a, b in combinations(range(len(members)), 2):
            one, other = bases[a], bases[b]
            if (shared := members[a] & members[b]).any():  # these would correlate with themselves
                one, other = basis(members[a] & ~shared), basis(members[b] & ~shared)
            if one.size and other.size:
                links.append((a, b, np.linalg.norm(one.T @ other, 2), len(one.T), len(other.T)))
        kept = np.array(links, np.float64).reshape(-1, 5)
        p_values = largest_root(kept[:, 2], kept[:, 3], kept[:, 4], dof)
        q_values = benjamini_hochberg(p_values)
        order = np.lexsort((-kept[:, 2], p_values))[: int(np.ceil(self.max_share * len(kept)))]
        order = order[q_values[order] <= self.fdr]
        if (passed := int((q_values <= self.fdr).sum())) > len(order):
            note(f"Kept {len(order):,} of {passed:,} significant links. Raise max_share for more.")
        kept = kept[order]
        source, target = (np.array(known.names, object)[kept[:, end].astype(int)] for end in (0, 1))
        loadings, supported = np.zeros(members.shape).T, np.zeros(len(members), bool)
        for k, own in enumerate(members):
            if values[:, own].any():
                _, sizes, right = leading_axes(values[:, own], 1)
                loadings[own, k] = right[:, 0]
                supported[k] = sizes[0] > noise_edge(values[:, own], tables)
        columns = {
            "supported": supported,
            "set": np.array(known.names, object),
            "known": members.sum(axis=1),
        }
        edges = {
            "source": source,
            "target": target,
            "estimate": kept[:, 2],
            "p_value": p_values[order],
            "q_value": q_values[order],
        }
        return Found(values @ loadings, loadings, loadings, columns, details={"sets": edges})


def largest_root(correlation: Vector, p: Vector, q: Vector, dof: int) -> Vector:
    """Return the chance of so high a first canonical correlation between p and q columns.

    Its square's logit follows the Tracy-Widom law (Johnstone 2008), for which a shifted gamma
    stands in (Chiani 2014). With a single column on one side, the law is exactly a beta.
    """
    few, many, square = np.minimum(p, q), np.maximum(p, q), np.minimum(correlation**2, 1)
    gamma, phi = (2 * np.arcsin(np.sqrt((size - 0.5) / (dof - 1))) for size in (few, many))
    centre = 2 * np.log(np.tan((phi + gamma) / 2))
    scale = np.cbrt(16 / ((dof - 1) * np.sin(phi + gamma)) ** 2 / (np.sin(phi) * np.sin(gamma)))
    shifted = np.maximum((special.logit(square) - centre) / scale + 9.84801, 0)
    exact = special.betainc((dof - many) / 2, many / 2, 1 - square)
    return np.where(few == 1, exact, special.gammaincc(46.446, shifted / 0.186054))


preset(
    "set-cca",
    SetCCA(),
    "A network of known sets of features, linked by their first canonical correlation.",
    "Hong, Chen, Jin and Xiong (2013), Nucleic Acids Res 41:e95.",
)
