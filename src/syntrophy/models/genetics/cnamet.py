"""Genes whose expression follows their own alterations in two tables."""

import numpy as np
import pandas as pd
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Block, Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import corrected
from syntrophy.models.abundances import abundances
from syntrophy.models.genetics.base import HostModel
from syntrophy.models.genetics.shuffles import sequential_p_values
from syntrophy.prepare.adjust import centred_basis
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.traits import Names

MAX_CELLS = 50_000_000
_LEAST = 3


class Cnamet(HostModel):
    """Score each gene by how far its expression differs where it is altered, in two tables.

    Parameters
    ----------
    lowering
        The tables whose alteration is expected to lower expression, such as losses of copies.
    permutations
        At most. A gene drops out once it is plain that its p-value is large.
    """

    lowering: Names = ()
    permutations: int = Field(default=10_000, ge=50, le=1_000_000)
    filter: Filter = Filter(min_samples=_LEAST)

    @override
    def check(self, data: Data) -> None:
        layers = [block.name for block in _layers(data)]
        if len(layers) != 2 or len(data.blocks) != 3:
            raise InputError(
                "CNAmet takes three tables: one of expression, and two of alterations coded 0 and "
                f"1. Here there are {len(data.blocks)}, of which {len(layers)} are so coded."
            )
        for name in set(self.lowering) - set(layers):
            raise unknown("table of alterations", name, layers)
        if data.subjects is not None and np.bincount(data.subjects).max() > 1:
            raise InputError(
                "CNAmet takes one sample of each subject, and some have several. Keep one of each, "
                "or name matched pairs with --block in place of --subject."
            )
        if data.values.size > 3 * MAX_CELLS:
            raise InputError(
                f"CNAmet takes {MAX_CELLS:,} samples times genes, and these tables have "
                f"{data.values.size // 3:,}. Keep fewer genes with --set filter.top=N."
            )

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        layers, ids = _layers(data), pd.Index(data.features["feature"])
        table = next(own for own in abundances(data, self.offset) if own.block not in layers)
        genes = ids[table.columns]
        places = np.array([ids[layer.columns].get_indexer(genes) for layer in layers])
        calls = np.stack(
            [data.values[:, b.columns][:, k] for b, k in zip(layers, places, strict=True)]
        )
        values = table.logs()
        calls[:, np.isnan(values)] = np.nan
        sides = np.stack([calls == 1, calls == 0])  # by side, layer, sample and gene
        good = (places >= 0).all(axis=0) & (sides.sum(axis=2) >= _LEAST).all(axis=(0, 1))
        needs = f"in all three tables, with {_LEAST} altered and {_LEAST} other samples in each"
        if not good.any():
            raise InputError(f"No gene is {needs}. The expression's ids are {listing(genes, 3)}.")
        if not good.all():
            note(f"Set aside {counted(int((~good).sum()), 'gene')}: a gene must be {needs}.")
        sides, values = sides[..., good], values[:, good]
        seen, known = 1.0 * ~np.isnan(values), [data.covariates]
        known += [] if table.reach is None else [table.reach[:, None]]
        values = np.nan_to_num(values - np.nanmean(values, axis=0))
        basis = centred_basis(np.hstack(known))
        values = (values - basis @ (basis.T @ values)) * seen
        signs = np.array([-1 if layer.name in self.lowering else 1 for layer in layers])
        overlap = sides[0].all(axis=0).sum(axis=0) / sides[0].any(axis=0).sum(axis=0)

        def weights(orders: Indices, some: Indices) -> Matrix:
            """Return genes by layers by shuffles."""
            members = 1.0 * sides[..., some].reshape(4, len(values), -1).transpose(2, 0, 1)
            shuffled = values.T[some][:, orders]
            n = np.maximum(members @ seen.T[some][:, orders], 2)
            mean = members @ shuffled / n
            spread = np.sqrt(((members @ shuffled**2 - n * mean**2) / (n - 1)).clip(0))
            return (mean[:, :2] - mean[:, 2:]) / (spread[:, :2] + spread[:, 2:] + 1e-12)

        def score(orders: Indices, some: Indices) -> Matrix:
            return np.abs(signs @ weights(orders, some)).T * overlap[some]

        blocks = np.zeros(data.n_samples, np.int64) if data.strata is None else data.strata
        p_values = sequential_p_values(score, len(overlap), blocks, self.permutations, context)
        own = weights(np.arange(data.n_samples)[:, None], np.arange(len(overlap)))[..., 0]
        effects = pd.DataFrame({"feature": table.columns[good]}).assign(
            part="count",
            term=" and ".join(layer.name for layer in layers),
            estimate=own @ signs * overlap,
            std_error=np.nan,
            p_value=p_values,
            q_value=corrected(p_values),
            converged=True,
            status="ok",
            **{f"weight_{layer.name}": own[:, k] for k, layer in enumerate(layers)},
            overlap=overlap,
        )
        return EffectsEstimate(effects, scales={"count": "sum of the weights, times the overlap"})


def _layers(data: Data) -> list[Block]:
    return [block for block in data.blocks if block.scale == "binary"]


preset(
    "cnamet",
    Cnamet(),
    "Genes whose expression follows their altered copy number and methylation together.",
    "After Louhimo and Hautaniemi (2011), Bioinformatics 27:887.",
)
