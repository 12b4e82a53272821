"""The association that is left when a neighbour was measured with noise.

A taxon's score only approximates its abundance, so adjusting for it does not separate the features
on either side of it. A large study would link them all.
"""

import numpy as np
from scipy import sparse

from syntrophy._resample.bands import by_bands
from syntrophy._solvers.graphical.partials import given_neighbours, signed_geometric_mean
from syntrophy.core.data import Data
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.networks.direct.structure import Structure
from syntrophy.networks.direct.zeros import censoring_curvature

_MOST_NOISE = 0.95  # of what a feature's neighbours leave unexplained
_NOTICEABLE = 2  # standard errors; a weaker partial correlation makes no edge anyway


def leaks(structure: Structure, data: Data, dof: int, workers: int) -> sparse.csr_array:
    """Return how much of each pair's partial correlation may have come through its neighbours."""
    corr, (noise, zeros) = structure.corr, np.zeros((2, data.n_features))
    for own in (block.columns for block in closed_blocks(data)):
        noise[own] = 1 - data.values[:, own].var(axis=0)
        zeros[own] = 1 - data.occurrences[own] / data.n_samples
    noise = np.clip(noise, 0, _MOST_NOISE * structure.variance)
    model = *structure.neighbours, structure.variance, noise, censoring_curvature(zeros)
    beyond, partial = np.empty(corr.shape), np.empty(corr.shape)

    def regress(first: int, stop: int) -> None:
        doubt = np.zeros((stop - first, len(corr)))
        given_neighbours(first, stop, corr, *model, doubt, dof, beyond, partial)

    def average(first: int, stop: int) -> None:
        signed_geometric_mean(first, stop, beyond)
        signed_geometric_mean(first, stop, partial)

    def leaked(first: int, stop: int) -> sparse.csr_array:
        size = np.abs(partial[first:stop])
        lost = np.maximum(size - np.abs(beyond[first:stop]), 0)
        return sparse.csr_array(lost * (size * np.sqrt(dof) > _NOTICEABLE))

    by_bands(regress, len(corr), workers)
    by_bands(average, len(corr), workers)
    return sparse.csr_array(sparse.vstack(by_bands(leaked, len(corr), workers)))
