"""Non-negative factors: each sample as a mixture of a few signatures."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._solvers.low_rank.axes import Axes, leading_axes, side_by_side
from syntrophy._solvers.low_rank.nonnegative import Parts, factorise, first_guess, scores_for
from syntrophy.core.data import Data
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import collecting_notes, note
from syntrophy.factors.base import FactorMethod, Found
from syntrophy.factors.noise import noise_edge
from syntrophy.factors.preparation import RootShares, Tables, standardised
from syntrophy.factors.principal import Weighting, table_weight
from syntrophy.prepare.transforms import Transform


class NMF(FactorMethod):
    """Write each sample as a sum of a few signatures, with no negative amount or loading.

    A feature is measured from the least value that it reaches, once 1% of samples are set aside.

    Parameters
    ----------
    weighting
        How several tables count, as in ``PCA``.
    table_penalty
        With one, each table may add amounts of its own to the shared ones (integrative
        NMF). The larger it is, the less they do.
    penalty
        A lasso on the sum of the loadings, which sets more of them to zero.
    starts
        The first is from the singular vectors, and any others are random. The best fit is kept.
    """

    table_copies = 6

    transform: Transform = RootShares()
    weighting: Weighting = "none"
    table_penalty: PositiveFloat | None = None
    penalty: NonNegativeFloat = 0
    starts: PositiveInt = 1

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        widths = [table.shape[1] for table in tables.values]
        weights = np.repeat([table_weight(t, self.weighting) for t in tables.values], widths)
        least = _least(side_by_side(tables.values))
        supported, amounts, axes = self._beyond_noise(tables, weights)
        if supported > 1 and (even := _evened(data, tables.dof)) is not None:
            with collecting_notes():
                evened = standardised(even, scale=self.scale, log=self.log)[0]
            # Rescaling and adjusting each take a dimension, whose variance goes to the others.
            lost = 2 * sum(block.compositional for block in data.blocks)
            crowding = data.n_features / max(data.n_features - lost, 1)
            supported = min(supported, self._beyond_noise(evened, weights, crowding)[0])
        parts = self._cut(np.maximum(amounts, 0), widths)

        def attempt(number: int, rng: np.random.Generator) -> Parts:
            start = first_guess(axes, self.count(supported), rng if number else None)
            return factorise(parts, start, self.table_penalty, self.penalty, 1e-6)

        seed, starts = context.seed_for("starts"), range(self.starts)
        attempts = replicates(attempt, starts, seed=seed, workers=context.workers)
        best = min(attempts, key=lambda found: found.loss)
        if not best.converged:
            note("The factorisation did not converge. Try fewer components.")
        loadings = np.hstack(best.loadings).T
        size = np.linalg.norm(loadings, axis=0)
        order = np.argsort(-size * np.linalg.norm(best.shared, axis=1), kind="stable")
        order = order[: max(np.count_nonzero(size), 1)]
        loadings = loadings[:, order] / np.maximum(size[order], 1e-300)
        placed = self._amounts(parts, loadings)
        own = zip(tables.names, placed.own, strict=True) if self.table_penalty else ()
        # One signature is there even in noise, as the samples' mean.
        columns = {"supported": np.arange(len(order)) < supported * (supported > 1)}
        labels = {name: data.features[name].array for name in ("feature", "table")}
        return Found(
            placed.shared.T,
            loadings,
            None,
            columns,
            {name: (placed.shared + apart).T for name, apart in own},
            details={"origins": labels | {"least": least, "weight": weights}},
        )

    def _beyond_noise(
        self, tables: Tables, weights: Vector, crowding: float = 1
    ) -> tuple[int, Matrix, Axes]:
        """Return how many signatures stand out, and the amounts and axes that they do so in."""
        values = side_by_side(tables.values) * weights
        edge = noise_edge(values, tables) * np.sqrt(crowding)
        values -= _least(values)
        axes = leading_axes(values, self.most)
        return int((axes.sizes > edge).sum()), values, axes

    @override
    def place(self, values: Matrix, stored: Mapping[str, Matrix]) -> Matrix:
        least, weights = stored["origins"].T
        widths = np.unique(stored["table"], return_counts=True)[1].tolist()
        parts = self._cut(np.maximum(values - least, 0) * weights, widths)
        return self._amounts(parts, stored["loadings"]).shared.T

    def _cut(self, amounts: Matrix, widths: list[int]) -> list[Matrix]:
        return (
            np.split(amounts, np.cumsum(widths)[:-1], axis=1) if self.table_penalty else [amounts]
        )

    def _amounts(self, parts: list[Matrix], loadings: Matrix) -> Parts:
        ends = np.cumsum([part.shape[1] for part in parts])[:-1]
        zero = np.zeros((loadings.shape[1], len(parts[0])))
        start = Parts(zero, [zero] * len(parts), np.split(loadings.T, ends, axis=1))
        return scores_for(parts, start, self.table_penalty, 2000)


def _least(values: Matrix) -> Vector:
    low = len(values) // 100
    return np.partition(values, low, axis=0)[low] if low else values.min(axis=0)


def _evened(data: Data, dof: int) -> Data | None:
    """Give every sample's shares the same usual level, or return None if there are no shares.

    A bloom lowers all other shares together, which looks like a signature. Rescaling a sample
    undoes that, and leaves a mixture of signatures a mixture of the same ones. A bloom also leaves
    the others fewer reads, so the level is adjusted for as depth is. A fourth root then keeps each
    taxon's own blooms from swaying that adjustment.
    """
    values, terms = data.values.copy(), []
    for block, depth in zip(data.blocks, data.depth.T, strict=True):
        if block.compositional and (own := values[:, block.columns]).min() >= 0:
            seen, logs = own > 0, np.log(np.where(own > 0, own, 1))
            logs -= seen * (logs.sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
            level = (logs.sum(axis=1) / np.maximum(seen.sum(axis=1), 1))[:, None]
            own[:] = np.sqrt(np.sqrt(own / np.exp(level)))
            terms.append(level * np.column_stack([np.ones(len(own)), level, np.log(depth)]))
    if not terms or dof < 3 + 3 * len(terms):
        return None
    return replace(data, values=values, size_factors=np.hstack([data.size_factors, *terms]))


preset(
    "nmf",
    NMF(),
    "Non-negative factors: each sample as a mixture of a few signatures.",
    "Lee and Seung (1999), Nature 401:788.",
)
preset(
    "joint-nmf",
    NMF(weighting="total"),
    "Signatures that span several tables, each table counting alike.",
    "Zhang et al. (2012), Nucleic Acids Res 40:9379.",
)
preset(
    "inmf",
    NMF(weighting="total", table_penalty=1),
    "Integrative NMF: shared signatures, apart from what each table adds of its own.",
    "Yang and Michailidis (2016), Bioinformatics 32:1.",
)
