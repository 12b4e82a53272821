"""Graphs whose directions are anchored on genotypes, which nothing measured can change."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Mask
from syntrophy._solvers.dags.classes import Pattern
from syntrophy.core.cost import Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.networks.bayesian.base import OnVariables, class_network, placed
from syntrophy.networks.bayesian.constraints import Iamb
from syntrophy.networks.conditional.given import only_features
from syntrophy.networks.regression.pairwise import PairwiseLinear
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.adjust import residuals, unit_columns
from syntrophy.prepare.transforms import Raw


class Genotyped(OnVariables):
    """A method for a study with genotypes.

    Parameters
    ----------
    genotypes
        The name of their table. It holds numbers of alleles, which are used as they are.
    """

    genotypes: str = "genotypes"

    @override
    def matrix_side(self, job: Job) -> int:
        return min(job.features, Iamb.max_nodes)

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        return Raw() if name == self.genotypes else super().transform_for(name, table)

    @override
    def filter_for(self, name: str) -> Filter:
        return Filter(min_samples=5) if name == self.genotypes else super().filter_for(name)

    def is_marker(self, data: Data) -> Mask:
        """Return which features are markers."""
        return (data.features["table"] == self.genotypes).to_numpy()

    @override
    def n_nodes(self, data: Data) -> int:
        return int(np.sum(~self.is_marker(data)))

    @override
    def check(self, data: Data) -> None:
        if not 0 < self.n_nodes(data) < data.n_features:
            raise InputError(
                f"{self.tag!r} needs a table of genotypes called {self.genotypes!r}, and another. "
                f"The tables are {listing(block.name for block in data.blocks)}. Give it as "
                f"{self.genotypes}=FILE, or name it in the setting genotypes."
            )
        super().check(data)


class GenotypeAnchored(Genotyped, Iamb):
    """Find loci that both traits and other features map to, and learn a graph of them by IAMB.

    The traits are the last table but the markers. With no other, a locus needs two of them.

    Parameters
    ----------
    fdr
        The false discovery rate of the scan of each table against the markers.
    linkage
        A locus is a lead marker, and all markers whose squared correlation with it is this or more.
    """

    citation = "After Peñagaricano et al. (2015), BMC Syst Biol 9:58."

    fdr: float = Field(default=0.05, gt=0, le=1)
    linkage: float = Field(default=0.5, gt=0, le=1)

    def _scan(self) -> PairwiseLinear:
        return PairwiseLinear(predictors=(self.genotypes,), fdr=self.fdr)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        self._scan().check(data)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        scan = self._scan().estimate(replace(data, pairs="all"), context)
        marker, mapped = self.is_marker(data), self._mapped(data, scan)
        note(
            f"Kept {counted(int(np.sum(mapped & marker)), 'locus', 'loci')} that a trait shares "
            f"with another feature, and {counted(int(np.sum(mapped & ~marker)), 'feature')} there."
        )
        if not mapped.any():
            return placed(class_network(Pattern(0, ()), np.empty((0, 0))), mapped)
        kept = mapped.copy()
        for block in closed_blocks(data):  # closure is fitted to the whole of a composition
            kept[block.columns] |= kept[block.columns].any()
        part = only_features(data, kept)
        variables = self.variables(part, context, self.test).only(mapped[kept])
        known = self.knowledge(part, variables.varies)
        known.allowed[marker[kept]] = False
        pattern = self.pattern(variables, part, known)
        return placed(class_network(pattern, variables.corr), kept)

    def _mapped(self, data: Data, found: NetworkEstimate) -> Mask:
        """Return the lead markers of shared loci and the features that map there."""
        marker, mapped = self.is_marker(data), np.zeros(data.n_features, bool)
        if not (scan := found.graph).n_edges:
            return mapped
        trait = data.table_of == data.table_of[~marker].max()
        hits, hit_of = np.unique(scan.source, return_inverse=True)
        unit = unit_columns(residuals(data, data.values[:, hits]).values)
        free, order = (
            np.ones(len(hits), bool),
            np.argsort(found.edge_columns["p_value"], kind="stable"),
        )
        for lead in hit_of[order[trait[scan.target[order]]]]:
            if not free[lead]:
                continue
            locus = free & ((unit[:, lead] @ unit) ** 2 >= self.linkage - 1e-9)
            free &= ~locus
            there = np.unique(scan.target[locus[hit_of]])
            if len(there) > 1 and ((trait | marker).all() or not trait[there].all()):
                mapped[there] = mapped[hits[lead]] = True
        return mapped


preset(
    "genotype-anchored",
    GenotypeAnchored(),
    "A Bayesian network of the loci that traits and other features share, and of those features.",
)
