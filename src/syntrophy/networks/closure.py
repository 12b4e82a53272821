"""Values whose correlations are free of closure, for models that need more than a matrix."""

from dataclasses import replace

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.measures.corrected import Corrected
from syntrophy.measures.correlation import Pearson
from syntrophy.networks.direct.structure import Structure, closure_loadings, neighbour_penalty
from syntrophy.prepare.adjust import residuals


def opened(centred: Matrix, data: Data, rng: np.random.Generator | None = None) -> Matrix:
    """Return the nearest residuals that have the correlations corrected for closure (Procrustes).

    Unlike a corrected matrix, they keep the correlations of all tables positive semidefinite. A
    table with more taxa than samples stays as it is: its closure, about 1 / richness, is far below
    the chance correlations.

    What closure took out is rebuilt from the little that is left of it, which is far from normal.
    A model that reads more than correlations gives ``rng``, to have it drawn instead.
    """
    Corrected(measure=Pearson()).check(data)
    dof = max(residuals(data, data.values[:, :0]).dof, 3)
    for block in closed_blocks(data):
        length = np.linalg.norm(centred[:, block.columns], axis=0)
        varies = (length > 1e-9) & data.present[:, block.columns].any(axis=0)
        if not 1 < varies.sum() < data.n_samples:
            continue
        spread = np.maximum(np.nan_to_num(data.values).std(axis=0), 1e-9)
        loadings = closure_loadings([block], spread)[:, block.columns][:, varies]
        structure = Structure(centred[:, block.columns][:, varies], loadings, dof, 1)
        structure.settle(neighbour_penalty(int(varies.sum()), dof))
        sizes, axes = np.linalg.eigh(structure.corr)
        root = axes * np.sqrt(np.maximum(sizes, 0))
        columns = block.columns.start + np.flatnonzero(varies)
        unit = centred[:, columns] / length[varies]
        if rng is not None:
            lost = rng.normal(size=(len(unit), 1))
            unit = unit + (lost - lost.mean()) / np.sqrt(unit.size)
        turned = unit @ root
        squares, right = np.linalg.eigh(turned.T @ turned)
        right, squares = right[:, squares > 1e-10], squares[squares > 1e-10]
        centred = centred.copy()
        centred[:, columns] = (
            turned @ (right / np.sqrt(squares) @ (root @ right).T) * length[varies]
        )
    return centred


def open_residuals(data: Data, rng: np.random.Generator | None = None) -> Matrix:
    """Return the adjusted values free of closure, and zeros for a feature that is absent."""
    return opened(residuals(data).values * data.present.any(axis=0), data, rng)


def open_values(data: Data) -> Matrix:
    """Return the values free of closure, with the effects of covariates and subjects still in."""
    if not closed_blocks(data):
        return data.values
    left = residuals(replace(data, subjects=None)).values
    return data.values + (opened(left, data) - left)
