"""The share of each feature's variance that follows kinship."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy import sparse, special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.regression.mixed import Grouping, Kernel, fit_mixed
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import corrected
from syntrophy.io.side.genotypes import read_genotypes
from syntrophy.io.side.relatives import everyone_in, read_kinship, read_pedigree
from syntrophy.io.side.tables import SideTable
from syntrophy.models.abundances import abundances
from syntrophy.models.design import design_of
from syntrophy.models.genetics import kinship
from syntrophy.models.genetics.base import (
    HostModel,
    genotype_files,
    id_lists,
    with_hosts,
)
from syntrophy.models.genetics.shuffles import sequential_p_values

MAX_PEOPLE = 10_000
_CLOSE, _NEAR = 0.2, 0.1  # relatives of the second degree share a quarter, of the third an eighth


class Heritability(HostModel):
    """Estimate the share of each feature's variance that follows kinship, by REML.

    Parameters
    ----------
    pedigree
        A table of id, father and mother, or a PLINK .fam file.
    kinship
        Or a square matrix of kinship, with ids on both sides.
    genotypes
        Or PLINK files or a dosage table, from which kinship is estimated. With none of the three,
        the design's blocks or subjects are the families, and resemblance is all that is measured.
    test
        "permutation" holds its level for rare taxa. "lr", the likelihood ratio, trusts normality.
    permutations
        At most. A feature drops out once it is plain that its p-value is large.
    """

    pedigree: SideTable = None
    kinship: SideTable = None
    genotypes: SideTable = None
    test: Literal["permutation", "lr"] = "permutation"
    permutations: int = Field(default=10_000, ge=50, le=1_000_000)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(one is not None for one in (self.pedigree, self.kinship, self.genotypes)) > 1:
            raise ValueError("give only one of pedigree, kinship and genotypes")
        return self

    @override
    def side_files(self) -> dict[str, Any]:
        return {"pedigree": self.pedigree, "kinship": self.kinship} | genotype_files(self.genotypes)

    def _relatives(self, data: Data) -> tuple[Data, Indices, Matrix]:
        """Return the samples that can be used, their hosts' codes, and the hosts' relatedness."""
        among: Callable[[Indices], Matrix]
        if self.pedigree is not None:
            pedigree = read_pedigree(self.pedigree)
            people, where = everyone_in(pedigree), "the pedigree"
            among = lambda rows: kinship.of_pedigree(pedigree, people[rows])  # noqa: E731
        elif self.kinship is not None:
            matrix = read_kinship(self.kinship)
            people, where = matrix.index, "the kinship matrix"
            among = lambda rows: matrix.to_numpy()[np.ix_(rows, rows)]  # noqa: E731
        elif self.genotypes is not None:
            genotypes = read_genotypes(self.genotypes, id_lists(data))
            people, where = genotypes.people.index, "the genotypes"
            among = lambda rows: kinship.of_genotypes(genotypes, rows)  # noqa: E731
        else:
            people, where = id_lists(data)[0], "the study"
            codes = np.arange(len(people)) if data.subjects is None else data.subjects
            if data.strata is not None:  # the blocks are the families, and subjects the people
                people = id_lists(data)[-1].unique()
                codes = data.strata[np.unique(id_lists(data)[-1].factorize()[0], True)[1]]
            among = lambda rows: 1.0 * (codes[rows, None] == codes[rows])  # noqa: E731
        data, places = with_hosts(data, people, where)
        rows, hosts = np.unique(places, return_inverse=True)
        if len(rows) > MAX_PEOPLE:
            raise InputError(
                f"The study has {len(rows):,} people, and heritability takes {MAX_PEOPLE:,}. "
                "Fit whole families in parts."
            )
        related = among(rows)
        if np.ptp(related[np.triu_indices(len(rows), 1)]) < 1e-6:
            raise InputError(
                f"By {where}, no two people are closer than any others. Give --set pedigree=FILE "
                "or kinship=FILE with relatives in it, or name the families with --block."
            )
        return data, hosts, related

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        from scipy.sparse.csgraph import connected_components

        genetic = any(given is not None for given in self.side_files().values())
        data, hosts, related = self._relatives(data)
        if not genetic:
            data = replace(data, strata=None)
            note("With family labels alone, this is resemblance, which shared homes also cause.")
        people, tables = Grouping(hosts), list(abundances(data, self.offset))
        if len(people.sizes) < data.n_samples:
            note("Each person's samples were averaged.")
        design = design_of(data, "1")
        for table in tables:
            design = design.adjusted_for(table.reach)
        values, columns = _averaged(np.hstack([t.logs() for t in tables]), people), design.values
        columns, kernel = _averaged(columns, people), Kernel(related)
        fit = fit_mixed(values, columns[:, 1:], kernel)
        share = fit.between / (fit.between + fit.within)
        sound = np.isfinite(share) & (np.ma.masked_invalid(values).var(axis=0).filled(0) > 1e-20)
        if self.test == "lr":
            gain = np.nan_to_num(fit.log_likelihood - fit.null_log_likelihood).clip(0)
            p_value = np.where(gain > 0, special.chdtrc(1, 2 * gain) / 2, 1.0)
        else:
            p_value = self._permuted(values, columns, related, 0 * people.sizes, context)
        slopes = (kernel.eigenvalues - 1) / (1 + share[:, None] * (kernel.eigenvalues - 1) + 1e-9)
        error = np.sqrt(2 / (len(related) * slopes.var(axis=1)))
        term, features = "heritability" if genetic else "family", np.arange(data.n_features)
        effects = pd.DataFrame({"feature": features, "part": "count", "term": term})
        for name, column in {"estimate": share, "std_error": error, "p_value": p_value}.items():
            effects[name] = np.where(sound, column, np.nan)
        effects["q_value"], effects["converged"] = corrected(effects["p_value"].to_numpy()), sound
        edge = (share == 0) | (share > 0.999)
        effects["status"] = np.select([~sound, edge], ["failed", "boundary"], "ok")
        tests, within = pd.DataFrame(), np.full(data.n_features, np.nan)
        homes = connected_components(related * (related > _CLOSE), directed=False)[1]
        if genetic and np.bincount(homes).max() > 2:
            within = self._permuted(values, columns, related, homes.astype(np.int64), context)
            within[~sound] = np.nan
            tests = effects[["feature", "part"]].assign(
                term="kinship within families", p_value=within, q_value=corrected(within)
            )
        doubtful = (effects["q_value"] <= self.fdr) & ~(within <= self.fdr)
        if genetic and doubtful.any():
            note(
                f"For {counted(int(doubtful.sum()), 'feature')} in which relatives are alike, a "
                "shared home is not ruled out: closer kin are not shown to be more alike within "
                "families."
            )
        facts = {"between_variance": fit.between, "residual_variance": fit.within}
        return EffectsEstimate(
            effects,
            tests,
            pd.DataFrame({"feature": features, "n": (~np.isnan(values)).sum(axis=0), **facts}),
            scales={"count": "share of the variance"},
        )

    def _permuted(
        self, values: Matrix, columns: Matrix, related: Matrix, blocks: Indices, context: Context
    ) -> Vector:
        """Compare the score r'Kr / r'r with that of residuals shuffled within the blocks."""
        from scipy.linalg import orth

        groups = Grouping(blocks)
        # Any K gives a valid test. Where near relatives hold most of it, they alone are quicker.
        near, own = related * (related > _NEAR), related.diagonal() @ related.diagonal()
        enough = np.vdot(near, near) - own > (np.vdot(related, related) - own) / 2
        product: Any = sparse.csr_array(near) if enough and np.mean(near != 0) < 0.05 else related
        columns = columns / np.abs(columns).max(axis=0)
        basis = orth(np.round(columns - _averaged(columns, groups)[groups.codes], 12))
        left = np.nan_to_num(values - _averaged(values, groups)[groups.codes])
        left -= basis @ (basis.T @ left)

        def score(orders: Indices, features: Indices) -> Matrix:
            residuals = left[:, features][orders].reshape(len(left), -1)
            residuals -= basis @ (basis.T @ residuals)
            squares = np.einsum("ij,ij->j", residuals, residuals) + 1e-300
            alike = np.einsum("ij,ij->j", residuals, product @ residuals)
            return (alike / squares).reshape(-1, len(features))

        return sequential_p_values(score, left.shape[1], blocks, self.permutations, context)


def _averaged(values: Matrix, groups: Grouping) -> Matrix:
    seen = groups.sums(1.0 * ~np.isnan(values))
    return groups.sums(np.nan_to_num(values)) / np.where(seen > 0, seen, np.nan)


preset(
    "heritability",
    Heritability(),
    "The share of each taxon's variance that follows a pedigree or a kinship matrix.",
    "After Turpin et al. (2016), Nat Genet 48:1413.",
)
