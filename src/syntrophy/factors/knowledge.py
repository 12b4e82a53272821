"""Factors that start from known sets of features, such as pathways or families."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.low_rank.axes import side_by_side
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.base import Columns, FactorMethod, Found, factor_columns
from syntrophy.factors.preparation import Tables
from syntrophy.io.side.sets import read_sets
from syntrophy.prepare.adjust import residuals, unit_columns

# The similarity of all pairs of features is the model's input, so it must be held.
_MOST_FEATURES = 5000
_MOST_SETS = 200
_LEAST_MEMBERS = 3
# How much tighter a set may become than its known members are, of which some may be wrong.
_LEEWAY = 1.5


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

    sets: str | dict[str, list[str]] | None = None
    membership_penalty: PositiveFloat = 1.0
    penalty: NonNegativeFloat = 0.5

    @override
    def check(self, data: Data) -> None:
        if self.components:
            raise InputError("This method has one factor for each set, so takes no components.")
        if data.n_features > _MOST_FEATURES:
            raise InputError(
                f"This method takes at most {_MOST_FEATURES:,} features, not {data.n_features:,}. "
                "Keep fewer, as with --set filter.top=2000."
            )

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        known = known_sets(self.sets, data.features, _MOST_SETS)
        values, given = side_by_side(tables.values), known.to_numpy(np.float64)
        unit = unit_columns(residuals(data, values).values)
        similar, noise = (unit.T @ unit).astype(np.float32), 2 / np.sqrt(tables.dof)
        similar[similar < noise] = 0
        members, links, converged = _fitted(similar, given, self.membership_penalty, self.penalty)
        if not converged:
            note("The memberships did not converge. Raise membership_penalty.")
        order = np.argsort(-np.diag(links) * members.sum(axis=0), kind="stable")
        members, links, names = members[:, order], links[order][:, order], known.columns[order]
        a, b = np.nonzero(np.triu(links, 1))
        strongest = np.argsort(-links[a, b], kind="stable")
        a, b, given = a[strongest], b[strongest], given[:, order]
        details: dict[str, Columns] = {
            "sets": {"source": names[a], "target": names[b], "estimate": links[a, b]},
            "links": factor_columns(links),
        }
        columns = {
            "supported": (np.diag(links) > noise) & ((members >= 0.5).sum(axis=0) > 1),
            "set": names,
            "cohesion": np.diag(links),
            "known": given.sum(axis=0).astype(np.int64),
            "gained": ((members >= 0.5) & (given == 0)).sum(axis=0),
            "lost": ((members < 0.5) & (given == 1)).sum(axis=0),
        }
        projection = members / np.maximum(members.sum(axis=0), 1e-12)
        return Found(values @ projection, members, projection, columns, details=details)


def known_sets(
    given: str | dict[str, list[str]] | None, features: pd.DataFrame, most: int
) -> pd.DataFrame:
    """Return whether each feature is in each set."""
    ranks = {str(name).lower(): name for name in features.columns[2:]}
    if given is None:
        for rank in reversed(ranks.values()):
            known = _large_enough(pd.get_dummies(features[rank]))
            if known.shape[1] > 1 and known.to_numpy().sum() >= features[rank].count() / 2:
                note(f"No sets were given, so each {rank} is one.")
                break
        else:
            raise InputError("Give the known sets of features: --set sets=FILE.gmt.")
    elif isinstance(given, str) and given.lower() in ranks:
        known = _large_enough(pd.get_dummies(features[ranks[given.lower()]]))
    else:
        if isinstance(given, str) and not Path(given).expanduser().exists():
            raise InputError(
                f"{given!r} is neither a file nor a rank ({listing(ranks, 8) or 'none'})."
            )
        sets = read_sets(given) if isinstance(given, str) else given
        found = {name: features["feature"].isin(ids) for name, ids in sets.items()}
        known = _large_enough(pd.DataFrame(found, index=features.index))
        if left_out := len(sets) - known.shape[1]:
            note(f"Left out {counted(left_out, 'set')} with fewer than 3 of the features.")
    if not 0 < known.shape[1] <= most:
        raise InputError(
            f"{counted(known.shape[1], 'set')} hold {_LEAST_MEMBERS} or more of the features "
            f"({listing(features['feature'], 2)}), and there must be 1 to {most}."
        )
    return known


def _large_enough(known: pd.DataFrame) -> pd.DataFrame:
    return known.loc[:, (known.sum() >= _LEAST_MEMBERS) & (known.columns != "")]


def _fitted(
    similar: np.ndarray, given: Matrix, trust: float, lasso: float
) -> tuple[Matrix, Matrix, bool]:
    """Minimise the penalised error off the diagonal, over memberships and links from 0 to 1.

    Both are also bounded by the likeness to the known members. Else a small set would give up
    its members for any large group of features that no set describes.
    """
    from scipy.optimize import Bounds, minimize

    np.fill_diagonal(similar, 0)
    count, sizes = given.shape[1], given.sum(axis=0)
    total = float(np.einsum("ij,ij->", similar, similar, dtype=np.float64))
    trust *= max(total / len(similar), 0.1)
    # In these units a step changes the fit about as much, whichever link it is in.
    units, between = 1 / np.sqrt(np.outer(sizes, sizes)), 1 - np.eye(count)

    def unpacked(flat: Matrix) -> tuple[Matrix, Matrix]:
        links = flat[given.size :].reshape(count, count) * units
        return flat[: given.size].reshape(given.shape), (links + links.T) / 2

    def loss(flat: Matrix) -> tuple[float, Matrix]:
        members, links = unpacked(flat)
        pulled, linked = similar @ members.astype(np.float32), members @ links
        diagonal, gram = (linked * members).sum(axis=1), members.T @ members
        error = linked @ gram - diagonal[:, None] * members - pulled  # (MCM' - R) M
        value = total + np.vdot(linked, error - pulled) + lasso * np.vdot(between, links)
        by_member = 4 * error @ links + 2 * trust * (members - given)
        by_link = (members.T @ error + error.T @ members + lasso * between) * units
        value += trust * np.sum((members - given) ** 2)
        return float(value), np.r_[by_member.ravel(), by_link.ravel()]

    start = np.r_[given.ravel(), (given.T @ (similar @ given.astype(np.float32)) * units).ravel()]
    affinity = similar @ given.astype(np.float32) / sizes
    cohesion = np.minimum(_LEEWAY * (affinity * given).sum(axis=0) / (sizes - 1), 1)
    most = np.maximum(given, np.minimum(_LEEWAY**2 * affinity / np.maximum(cohesion, 1e-9), 1))
    bounds: Any = Bounds(
        0.0, np.r_[most.ravel(), (np.sqrt(np.outer(cohesion, cohesion)) / units).ravel()]
    )
    options: Any = {"maxiter": 1000, "ftol": 1e-6}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return *unpacked(found.x), found.status != 1


preset(
    "kmf",
    KnownSets(),
    "Known pathways or families as factors: members corrected by the data, and links between them.",
    "After Yang et al. (2009), BMC Syst Biol 3:21.",
)
