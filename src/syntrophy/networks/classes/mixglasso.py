"""The mixture of graphical lassos."""

import math
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._resample.engine import replicates
from syntrophy._solvers.graphical.glasso_mixture import Mixture, fit_mixture, seeded_labels
from syntrophy._solvers.graphical.refit import refitted
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.graphical.criteria import as_several
from syntrophy.networks.scored import Scored, unit_residuals


class Mixglasso(Scored):
    """Sort the samples into classes that each have their own means and sparse network.

    An edge's estimate is the mean over the samples of their class's partial correlation.

    Parameters
    ----------
    classes
        Their number, or several to try in turn until the BIC rises.
    strength
        A class of n samples has the penalty ``strength * sqrt(log p / n)`` on its correlations.
    restarts
        How many starts to try for each number of classes.
    smallest
        The fewest samples in a class.
    least_variance
        The least share of a feature's variance that a class can have. Without it, the samples that
        lack some rare taxon would form a class.
    """

    citation = "Städler et al. (2017), Bioinformatics 33:2890."

    classes: Annotated[
        tuple[PositiveInt, ...], BeforeValidator(as_several), Field(min_length=1)
    ] = (1, 2, 3, 4, 5)
    strength: PositiveFloat = 2
    restarts: PositiveInt = 6
    smallest: int = Field(default=10, ge=3)
    least_variance: float = Field(default=0.3, gt=0, lt=1)

    @override
    def check(self, data: Data) -> None:
        if data.n_features < 2:
            raise InputError("A network needs two features or more. Loosen the filter.")

    def best_mixture(self, x: Matrix, n_classes: int, context: Context) -> Mixture | None:
        """Return the best of the restarts, unless all lost a class."""
        penalty = self.strength * math.sqrt(math.log(x.shape[1]) / len(x))

        def restart(number: int, rng: np.random.Generator) -> Mixture | None:
            # Classes that differ only in their networks are not found by their means.
            labels = (
                seeded_labels(x, n_classes, rng)
                if number % 2
                else rng.integers(n_classes, size=len(x))
            )
            start = 0.9 * np.eye(n_classes)[labels] + 0.1 / n_classes
            limits = {"smallest": self.smallest, "least_variance": self.least_variance}
            return fit_mixture(x, start, penalty, **limits)

        numbers = range(self.restarts if n_classes > 1 else 1)
        fits = replicates(
            restart, numbers, seed=context.seed_for("starts"), workers=context.workers
        )
        return min(filter(None, fits), key=_bic, default=None)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        x, scores, best = unit_residuals(data, context.rng("closure")), {}, None
        for n_classes in sorted(set(self.classes)):
            if (mixture := self.best_mixture(x, n_classes, context)) is None:
                break
            scores[n_classes] = _bic(mixture)
            if best is not None and _bic(best) <= _bic(mixture):
                break
            best = mixture
        if best is None:
            raise InputError(
                f"No start kept {min(self.classes)} classes of at least {self.smallest} samples. "
                "Lower 'classes' or 'smallest'."
            )
        note(f"Classes of samples found: {len(best.fits)}. Their members are in 'membership'.")
        if not best.converged:
            note("The classes were still changing when the search ended. Raise 'restarts'.")
        order = np.argsort(-best.membership.sum(axis=0), kind="stable")
        membership, partials = best.membership[:, order], []
        for k in order:
            source, target, _ = best.fits[k].partial_correlations()
            values = refitted(best.corr[k, None], np.ones(1), source, target)[1]
            partials.append(Graph(data.n_features, source, target, values).to_matrix())
        mean = np.tensordot(membership.mean(axis=0), partials, 1)
        graph = Graph.from_matrix(mean, np.any(partials, axis=0))
        names, tried = [f"class_{k + 1}" for k in range(len(order))], np.array(list(scores))
        details = {
            "classes": {
                "classes": tried,
                "bic": np.array(list(scores.values())),
                "chosen": tried == len(order),
            },
            "membership": {"sample": data.samples, **dict(zip(names, membership.T, strict=True))},
        }
        columns = {name: own.take(graph.keys) for name, own in zip(names, partials, strict=True)}
        return NetworkEstimate(graph, columns, details=details)


def _bic(mixture: Mixture) -> float:
    return math.log(len(mixture.membership)) * mixture.n_parameters() - 2 * mixture.log_likelihood


preset("mixglasso", Mixglasso(), "Unrecorded classes of samples, each with its own sparse network.")
