"""Values whose correlations are free of closure, for models that need more than a matrix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Block, Data
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.measures.corrected import Corrected, without_closure
from syntrophy.measures.correlation import Pearson, cosines
from syntrophy.prepare.adjust import residuals
from syntrophy.prepare.pipeline import PreparedBlock


def closure_loadings(blocks: Sequence[Block], spread: Vector) -> Matrix:
    """Return, for each compositional table, how its features follow an error in its size factor."""
    loadings = np.zeros((len(blocks), len(spread)))
    for row, block in zip(loadings, blocks, strict=True):
        known = block.sensitivity if isinstance(block, PreparedBlock) else None
        moved = block.compositional if known is None else known
        row[block.columns] = moved / spread[block.columns]
    return loadings[loadings.any(axis=1)]


def opened(centred: Matrix, data: Data, rng: np.random.Generator | None = None) -> Matrix:
    """Return the nearest residuals that have the correlations corrected for closure (Procrustes).

    Unlike a corrected matrix, they keep the correlations of all tables positive semidefinite. A
    table with more taxa than samples stays as it is: its closure, about 1 / richness, is far below
    the chance correlations.

    What closure took out is rebuilt from the little that is left of it, which is far from normal.
    A model that reads more than correlations gives ``rng``, to have it drawn instead.
    """
    Corrected(measure=Pearson()).check(data)
    for block in closed_blocks(data):
        length = np.linalg.norm(centred[:, block.columns], axis=0)
        varies = (length > 1e-9) & data.present[:, block.columns].any(axis=0)
        if not 1 < varies.sum() < data.n_samples:
            continue
        alone = replace(
            data,
            values=data.values[:, block.columns],
            present=data.present[:, block.columns],
            blocks=(replace(block, columns=slice(0, block.n_features)),),
        )
        corr = without_closure(cosines(centred[:, block.columns] * varies), alone)
        sizes, axes = np.linalg.eigh(corr[np.ix_(varies, varies)])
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
