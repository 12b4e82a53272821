"""The mixture of graphical lassos."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._resample.engine import replicates
from syntrophy._solvers.graphical.glasso_mixture import Mixture, fit_mixture, seeded_labels
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.graphical.criteria import as_several
from syntrophy.networks.graphical.significant import significant
from syntrophy.networks.scored import Scored, unit_residuals, with_zeros_drawn
from syntrophy.prepare.adjust import residuals


class Mixglasso(Scored):
    """Sort the samples into clusters that each have their own means and sparse network.

    An edge's estimate is the mean over the samples of their cluster's partial correlation.

    Parameters
    ----------
    clusters
        Their number, or several to try in turn until the BIC rises.
    penalty
        A cluster of n samples has ``penalty * sqrt(log p / n)`` on its correlations.
    fdr
        Of the pairs that survive that penalty, a cluster keeps those whose partial correlation is
        significant at this false discovery rate over all pairs. 1 keeps them all.
    starts
        How many starts to try for each number of clusters.
    min_size
        The fewest samples in a cluster.
    min_variance
        The least share of a feature's variance that a cluster can have. Without it, the samples
        that lack some rare taxon would form a cluster.
    """

    citation = "Städler et al. (2017), Bioinformatics 33:2890."
    max_features = 2_000

    clusters: Annotated[
        tuple[PositiveInt, ...], BeforeValidator(as_several), Field(min_length=1)
    ] = (1, 2, 3, 4, 5)
    penalty: PositiveFloat = 2
    fdr: float = Field(default=0.05, gt=0, le=1)
    starts: PositiveInt = 6
    min_size: int = Field(default=10, ge=3)
    min_variance: float = Field(default=0.3, gt=0, lt=1)

    def _level(self, x: Matrix) -> float:
        return self.penalty * math.sqrt(math.log(x.shape[1]) / len(x))

    def _networks(self, data: Data, membership: Matrix) -> Iterator[Matrix]:
        """Yield each cluster's partial correlations, without the noise of drawn zeros."""
        x = unit_residuals(data)
        own = fit_mixture(
            x, membership, self._level(x), min_size=0, min_variance=self.min_variance, max_rounds=1
        )
        assert own is not None
        dofs = membership.mean(axis=0) * residuals(data, x[:, :0]).dof
        for corr, fit, dof in zip(own.corr, own.fits, dofs, strict=True):
            selected = Graph(data.n_features, *fit.partial_correlations())
            yield significant(selected, corr, dof, self.fdr).to_matrix()

    def best_mixture(self, x: Matrix, n_clusters: int, context: Context) -> Mixture | None:
        """Return the best of the starts, unless all lost a cluster."""
        penalty = self._level(x)

        def restart(number: int, rng: np.random.Generator) -> Mixture | None:
            if number % 2:  # clusters that differ only in their networks have the same means
                labels = rng.integers(n_clusters, size=len(x))
            elif number or n_clusters == 1:
                labels = seeded_labels(x, n_clusters, rng)
            else:  # the means span a few leading components, where k-means meets less noise
                leading = np.linalg.svd(x, full_matrices=False)[2][: n_clusters - 1]
                labels = seeded_labels(x @ leading.T, n_clusters, rng)
            start = 0.9 * np.eye(n_clusters)[labels] + 0.1 / n_clusters
            return fit_mixture(
                x, start, penalty, min_size=self.min_size, min_variance=self.min_variance
            )

        numbers = range(self.starts if n_clusters > 1 else 1)
        fits = replicates(
            restart, numbers, seed=context.seed_for("starts"), workers=context.workers
        )
        return min(filter(None, fits), key=Mixture.bic, default=None)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        x = unit_residuals(with_zeros_drawn(data, context), context.rng("closure"))
        scores, best = {}, None
        for n_clusters in sorted(set(self.clusters)):
            if (mixture := self.best_mixture(x, n_clusters, context)) is None:
                break
            scores[n_clusters] = mixture.bic()
            if best is not None and best.bic() <= scores[n_clusters]:
                break
            best = mixture
        if best is None:
            raise InputError(
                f"No start kept {min(self.clusters)} clusters of at least {self.min_size} samples. "
                "Lower 'clusters' or 'min_size'."
            )
        note(f"Clusters of samples found: {len(best.fits)}. Their members are in 'membership'.")
        if not best.converged:
            note("The clusters were still changing when the search ended. Raise 'starts'.")
        order = np.argsort(-best.membership.sum(axis=0), kind="stable")
        membership = best.membership[:, order]
        partials = list(self._networks(data, membership))
        mean = np.tensordot(membership.mean(axis=0), partials, 1)
        graph = Graph.from_matrix(mean, np.any(partials, axis=0))
        names, tried = [f"cluster_{k + 1}" for k in range(len(order))], np.array(list(scores))
        details = {
            "clusters": {
                "clusters": tried,
                "bic": np.array(list(scores.values())),
                "chosen": tried == len(order),
            },
            "membership": {"sample": data.samples, **dict(zip(names, membership.T, strict=True))},
        }
        columns = {name: own.take(graph.keys) for name, own in zip(names, partials, strict=True)}
        return NetworkEstimate(graph, columns, details=details)


preset(
    "mixglasso", Mixglasso(), "Unrecorded clusters of samples, each with its own sparse network."
)
