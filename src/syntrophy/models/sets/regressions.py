"""Pathways in which a term moves the genes, and the genes move the metabolites."""

import numpy as np
import pandas as pd
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.regression.mediation import explained
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.models.sets.draws import Draws, p_of_first
from syntrophy.models.sets.enrichment import SetMethod

_MOST_MEMBERS = 2000


class PathwayRegression(SetMethod):
    """In each set, choose the genes that a term moves, and explain its other effects by theirs.

    Parameters
    ----------
    upstream
        The table of genes, or of taxa, which explains the others. By default the first.
    upstream_weight
        A set's score is this times the genes' R², plus the rest times the metabolites'.
    max_links
        The most genes that explain one metabolite.
    """

    upstream: str | None = None
    upstream_weight: float = Field(default=0.5, ge=0, le=1)
    max_links: int = Field(default=5, ge=1, le=50)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if len(names := [block.name for block in data.blocks]) < 2:
            raise InputError(
                "This method explains one table by another. Add one, or use 'joint-enrichment'."
            )
        if self.upstream not in (None, *names):
            raise unknown("table", str(self.upstream), names, "the study")

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        names = [block.name for block in data.blocks]
        upstream = self.upstream or names[0]
        if self.upstream is None:
            note(f"The table {upstream!r} explains the others. The setting upstream changes that.")
        is_gene, sets = data.table_of == names.index(upstream), self.known_sets(data)
        n_genes = sets.members @ is_gene
        mixed = (n_genes > 0) & (n_genes < sets.sizes)
        if not mixed.any():
            raise InputError(
                f"No set holds features of both {upstream!r} and another table. Give such sets "
                "with --set sets=FILE.gmt."
            )
        if not mixed.all():
            note(f"Left out {counted(int((~mixed).sum()), 'set')} with only genes, or none.")
        sets, effects, links = sets.take(np.flatnonzero(mixed)), [], []
        if sets.sizes.max() > _MOST_MEMBERS:
            raise InputError(
                f"The set {sets.names[sets.sizes.argmax()]!r} has {sets.sizes.max():,} features, "
                f"and the limit is {_MOST_MEMBERS:,}. Split it, or leave it out."
            )
        ids = data.features["feature"].to_numpy()
        for draws in self.draws(data, context, len(sets.names)):
            fits = []
            for k, name in enumerate(sets.names):
                rows = sets.rows(k)
                genes, others = rows[is_gene[rows]], rows[~is_gene[rows]]
                found, linked = self._fit(draws, genes, others)
                score = found[:, :2] @ [self.upstream_weight, 1 - self.upstream_weight]
                # Either side alone can raise the score, so each must also follow the term.
                sides = [draws.shares(draws.unit[:, own]).sum(axis=0) for own in (genes, others)]
                of_each = p_of_first(np.array([score, *sides]))
                spread = np.sqrt(max(found[0, 3], 0))
                fits.append([score[0], of_each.max(), *found[0, :3], spread, of_each[0]])
                links += [
                    (name, draws.term, ids[genes[g]], ids[others[m]], linked[g, m])
                    for g, m in np.argwhere(linked)
                ]
            score, p_values, *parts = np.array(fits).T
            columns = "upstream_r2", "explained_r2", "remainder_r2", "remainder_sd", "score_p_value"
            more = dict(zip(columns, parts, strict=True))
            effects.append(self.set_rows(sets, draws, score, p_values).assign(**more))
        table = pd.DataFrame(links, columns=["set", "term", "source", "target", "estimate"])
        return EffectsEstimate(
            pd.concat(effects),
            details={"members": sets.listed(), "links": table},
            scales={"set": "weighted sum of the two R²"},
        )

    def _fit(self, draws: Draws, genes: Indices, others: Indices) -> tuple[Matrix, Matrix]:
        causes, outcomes = draws.unit[:, genes], draws.unit[:, others]
        linked, n = np.zeros((len(genes), len(others))), draws.dof + draws.bases.shape[1] + 1
        correlations = causes.T @ causes, causes.T @ outcomes
        effects = draws.effects(causes), draws.effects(outcomes)
        return explained(*correlations, *effects, n, self.max_links, linked), linked


preset(
    "pathway-regression",
    PathwayRegression(),
    "Tests for pathways in which a term moves genes or taxa, and through them the metabolites.",
    "After Jauhiainen et al. (2012), Biostatistics 13:748.",
)
