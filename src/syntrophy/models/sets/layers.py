"""Tests for genes, or other things, that were measured in several tables."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.io.side.members import Named, Sets, file_of, genes_of, sets_of
from syntrophy.models.sets.draws import as_normal, effect_rows, p_of_first
from syntrophy.models.sets.enrichment import Enrichment, SetMethod, ranked, set_p_values
from syntrophy.prepare.adjust import centred_basis


class CombinedTests(Enrichment):
    """Test each gene in each table, and merge its p-values under shared permutations.

    Parameters
    ----------
    sets
        The features of each gene, as a GMT file or by name. By default, those that share an id.
    """

    part: ClassVar[str] = "gene"

    min_size: PositiveInt = 2

    @override
    def known_sets(self, data: Data) -> Sets:
        if self.sets is not None:
            return super().known_sets(data)
        genes = genes_of(None, data.features)
        if not (shared := genes.sizes >= self.min_size).any():
            raise InputError(
                f"No id is in {self.min_size} tables. Say which features belong together with "
                "--set sets=FILE.gmt."
            )
        note(f"{shared.sum():,} of the {len(shared):,} ids are in {self.min_size} tables or more.")
        return genes.take(np.flatnonzero(shared))


class Rtopper(SetMethod):
    """Score each gene by a regression on all its tables, and sum the ranks of each set's genes.

    Parameters
    ----------
    genes
        The features of each gene, as a GMT file or by name. By default, those that share an id.
        The ``sets`` may name either genes or their features.
    """

    genes: Named = None

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"genes": file_of(self.genes)}

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        genes = genes_of(self.genes, data.features)
        if genes.sizes.max() == 1:
            note(
                "No two features share an id, so each is a gene of its own. See the setting genes."
            )
        if 2 * genes.sizes.max() > data.n_samples:
            raise InputError(
                f"A gene has {genes.sizes.max():,} features, and the limit is half the samples. "
                "Give it as a set to --method joint-enrichment."
            )
        sets, effects, scored = self._sets_of_genes(genes, data), [], []
        for draws in self.draws(data, context, len(sets.names)):
            owners, basis = _bases(genes, draws.unit)
            shares = owners.members @ draws.shares(basis)
            share, p_values = shares[:, 0].astype(float), p_of_first(shares)
            df = np.maximum(owners.sizes, 1)[:, None].astype(np.float32) * draws.bases.shape[1]
            ranks = ranked(as_normal(shares, df, draws.dof) if np.ptp(df) else shares)
            above = (sets.members @ ranks[:, 0] / sets.sizes - 0.5) / len(ranks)
            joint = set_p_values([sets.members], [ranks], "fisher")[0]
            more = {"size": sets.sizes, "permuted": draws.permuted}
            rows = effect_rows(sets.names, "set", draws.term, above, joint, **more)
            effects.append(self.with_q_values(rows))
            each = {"gene": genes.names, "term": draws.term, "features": genes.sizes}
            scored.append(pd.DataFrame(each | {"share": share, "p_value": p_values}))
        named = np.array(genes.names)[sets.members.indices]
        members = sets.listed().drop(columns="feature").assign(gene=named)
        return EffectsEstimate(
            pd.concat(effects),
            details={"members": members, "gene_tests": pd.concat(scored)},
            scales={"set": "mean rank of the set's genes, from 0 to 1"},
        )

    def _sets_of_genes(self, genes: Sets, data: Data) -> Sets:
        """Return sets by genes, in which a feature stands for its gene."""
        known, owners = data.features, genes.members
        if self.genes is not None:
            named = pd.DataFrame({"feature": genes.names, "table": "genes"})
            known = pd.concat([known, named], ignore_index=True)
            owners = sparse.hstack([owners, sparse.eye_array(len(named))], format="csr")
        found = sets_of(self.sets, known, "sets")
        sets = Sets(found.names, sparse.csr_array(found.members @ owners.T > 0, dtype=np.float32))
        kept = np.flatnonzero(sets.sizes >= self.min_size)
        if not len(kept):
            raise InputError(f"No set holds {self.min_size} genes. Lower min_size.")
        if small := len(sets.names) - len(kept):
            note(f"Left out {counted(small, 'set')} with fewer than {self.min_size} genes.")
        return sets.take(kept)


def _bases(genes: Sets, unit: Matrix) -> tuple[Sets, Matrix]:
    """Return orthonormal columns for each gene's features, and which columns are whose."""
    if genes.sizes.max() == 1:
        own = sparse.eye_array(len(genes.names), dtype=np.float32, format="csr")
        return Sets(genes.names, own), unit[:, genes.members.indices]
    parts = [centred_basis(unit[:, genes.rows(k)]) for k in range(len(genes.names))]
    starts = np.cumsum([0, *(part.shape[1] for part in parts)])
    rows = {name: list(range(starts[k], starts[k + 1])) for k, name in enumerate(genes.names)}
    return Sets.of(rows, starts[-1]), np.hstack(parts)


preset(
    "combined-tests",
    CombinedTests(),
    "Merges the tests of each gene that was measured in several tables into one p-value.",
    "After Karathanasis et al. (2016), PLoS One 11:e0165545.",
)
preset(
    "rtopper",
    Rtopper(),
    "Scores each gene over all its tables, and tests which sets rank high.",
    "After Tyekucheva et al. (2011), Genome Biol 12:R105.",
)
