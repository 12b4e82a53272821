"""Networks whose nodes are the samples."""

from dataclasses import replace

import numpy as np
from typing_extensions import override

from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.measures.base import Measure, adjusted_values
from syntrophy.measures.dissimilarity import Aitchison, BrayCurtis
from syntrophy.networks.pairwise.marginal import Marginal
from syntrophy.networks.pairwise.ranking import Nearest
from syntrophy.networks.pairwise.selection import Selection
from syntrophy.prepare import Filter, Multiplicative, Proportions, Raw, Transform


class Samples(Marginal):
    """Link samples with similar profiles."""

    links = "samples"

    # With its zeros replaced, a nearly empty sample is close to every other and becomes a hub.
    filter: Filter = Filter(min_relative_depth=0.1)
    transform: Transform = Proportions()
    continuous: Transform = Raw()  # most dissimilarities need amounts, not their logs
    measure: Measure = BrayCurtis()
    select: Selection = Nearest()

    @override
    def check(self, data: Data) -> None:
        if self.select.tests_pairs:
            raise InputError(
                "Features are not independent observations, so links between samples have no "
                "test. Set select=nearest, select=top or select=threshold."
            )
        if self.samples != "all" or self.testable_only:
            raise InputError(
                "The settings 'samples' and 'testable_only' are for pairs of features. Leave them "
                "out, or use the method 'spearman'."
            )
        super().check(transposed(data))

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        return super().estimate(transposed(data), context)


def transposed(data: Data) -> Data:
    """Return the data with the samples as its columns. Subjects' differences are of interest."""
    values, n_rows = adjusted_values(replace(data, subjects=None)), data.n_features
    block = Block("samples", slice(0, data.n_samples), "continuous", False, False)
    none, names = np.empty((n_rows, 0)), np.arange(n_rows)
    return Data(values.T, data.present.T, (block,), data.features[:0], names, none, none, none)


preset(
    "bray-curtis",
    Samples(),
    "A network of samples: each one's three nearest by Bray-Curtis dissimilarity of proportions.",
)
preset(
    "aitchison",
    Samples(transform=Proportions(zeros=Multiplicative()), measure=Aitchison()),
    "A network of samples: each one's three nearest by Aitchison distance.",
)
