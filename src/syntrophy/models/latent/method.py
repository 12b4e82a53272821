"""A cluster of taxa that moves as one, in families and over time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.progress import progress
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, listing, unknown
from syntrophy.core.extras import needing
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.io.side.tables import SideTable
from syntrophy.models.abundances import Abundances, Offset, RobustSize, abundances
from syntrophy.models.community.base import TableModel
from syntrophy.models.community.counts import check_counts, standardised
from syntrophy.models.design import design_of
from syntrophy.models.features.regression import Regression
from syntrophy.models.latent import summary
from syntrophy.models.latent.relatives import blocks_are_families, families_of
from syntrophy.prepare.formula import formula_columns
from syntrophy.prepare.traits import Names
from syntrophy.prepare.transforms import Transform

_FEWEST_TAXA = 3


class LatentVariable(TableModel):
    """Sample a model in which the terms act on a cluster of taxa through one latent variable.

    Parameters
    ----------
    taxa, max_taxa
        The cluster: features, or names at any rank, of which the most prevalent are used.
    direct
        Terms that act on each taxon directly, as covariates do, and whose effects are wanted.
    offset
        Each sample's size: "robust", "depth" for its total reads, or "none".
    zeros
        "inflated" adds structural zeros, which have a latent variable of their own.
    pedigree
        A table of id, father and mother, or a PLINK .fam file, for a genetic variance.
    chains, warmup, sweeps, max_sweeps
        Each chain keeps ``sweeps`` after its warm-up, and as many again, up to ``max_sweeps`` in
        all, while an effect or a loading has not converged.
    """

    taxa: Names = ()
    max_taxa: int = Field(default=8, ge=_FEWEST_TAXA, le=100)
    direct: str | None = None
    zeros: Literal["none", "inflated"] = "none"
    pedigree: SideTable = None
    chains: int = Field(default=4, ge=2, le=32)
    warmup: int = Field(default=250, ge=10, le=100_000)
    sweeps: int = Field(default=400, ge=20, le=100_000)
    max_sweeps: int = Field(default=4000, ge=20, le=100_000)
    offset: Offset = "robust"
    transform: Transform = RobustSize()

    @override
    def formulas(self) -> tuple[str, ...]:
        (shared,) = super().formulas()
        return (f"{shared} + {self.direct}", shared) if self.direct else (shared,)

    @override
    def side_files(self) -> dict[str, Any]:
        return {"pedigree": self.pedigree}

    @override
    def check(self, data: Data) -> None:
        with needing("polyagamma", "This model"):
            import polyagamma  # noqa: F401
        super().check(data)
        check_counts(data, "two-part")
        if len(data.blocks) > 1:
            raise InputError("This model takes one table. Give only that of the cluster's taxa.")
        columns = set(formula_columns(self.formulas()[-1]))
        if self.direct and (both := columns & set(formula_columns(self.direct))):
            raise InputError(
                f"{listing(sorted(both))} cannot act both through the cluster and directly. Keep "
                "it in either the formula or the setting direct."
            )

    @override
    def tables(self, data: Data) -> Iterator[Abundances]:
        return abundances(data, self.offset)

    @override
    def community(self, table: Abundances, data: Data) -> Abundances:
        names = data.features.drop(columns="table").astype(str).map(lambda name: str(name).lower())
        named = np.full(data.n_features, not self.taxa)
        for taxon in self.taxa:
            if not (found := (names == taxon.lower()).any(axis=1).to_numpy()).any():
                known = data.features.drop(columns="table").melt()["value"].dropna()[::-1]
                raise unknown("taxon", taxon, known.unique(), "the features that pass the filter")
            named |= found
        places: Indices = np.lexsort((-table.values.sum(axis=0), -data.occurrences))
        places = places[named[places]]
        if len(places) < _FEWEST_TAXA:
            raise InputError(
                f"A cluster needs {_FEWEST_TAXA} taxa or more, and this one has {len(places)}. "
                "Name a higher rank in the setting taxa, or use --method nb."
            )
        if len(places) > self.max_taxa:
            note(
                f"The cluster is the {self.max_taxa} most prevalent of {len(places):,} features. "
                "Choose with the settings taxa and max_taxa."
            )
        return table.take(np.sort(places[: self.max_taxa]))

    def _designs(
        self, data: Data
    ) -> tuple[tuple[Matrix, Matrix], summary.Columns, summary.Columns]:
        """Return X and W, and the tested columns of each."""
        whole = design_of(data, self.formulas()[0])
        (design, scales), through = standardised(whole), data.formulas[self.formulas()[-1]].terms
        shared = [k for k, term in enumerate(design.terms, 1) if term in through]
        direct = [k for k in range(1, len(design.terms) + 1) if k not in shared]
        x, w = design.values[:, shared], np.delete(design.values, shared, axis=1)
        first, second = (
            summary.Columns(
                list(range(start, start + len(own))),
                [design.names[k - 1] for k in own],
                scales[own],
            )
            for start, own in enumerate((shared, direct))
        )
        return (x, w), first, second

    def _guarded(self, effects: pd.DataFrame, table: Abundances, data: Data) -> pd.DataFrame:
        """Raise the p-values and errors of direct effects to those of a model of each taxon.

        They rest on one taxon's counts, whose tails are often heavier than the model's.
        """
        alone = Regression(formula=self.formulas()[0], zeros=self.zeros).fit_some(table, data)
        keys = ["feature", "part", "term"]
        robust = effects[keys].merge(alone.effects, on=keys, how="left")
        direct, middle = effects["route"] == "direct", effects["estimate"]
        # Such tails make the sandwich too small as well, so the error that the test implies counts.
        implied = middle.abs() / np.maximum(-special.ndtri(robust["p_value"] / 2), 1)
        error = np.fmax(robust["std_error"], implied)
        wider = np.where(direct, np.fmax(error / effects["std_error"], 1), 1)
        larger = np.maximum(effects["p_value"], robust["p_value"])
        return effects.assign(
            std_error=effects["std_error"] * wider,
            **{end: middle + (effects[end] - middle) * wider for end in ("low", "high")},
            p_value=effects["p_value"].mask(direct, larger),
        )

    @override
    def fit_table(self, table: Abundances, data: Data, context: Context) -> EffectsEstimate:
        from syntrophy._solvers.latent_variable.sampler import Sampler, stacked

        families, data = families_of(data, self.pedigree), _without_blocks(data)
        designs, shared, direct = self._designs(data)
        counts, inflated = np.ascontiguousarray(table.values.T), self.zeros == "inflated"
        if not shared.names:
            raise InputError('Give terms that act on the cluster: --formula "diagnosis + age".')
        rng, states = context.rng("chains"), []
        sampler = Sampler(
            counts, table.offset, designs, families, self.chains, rng, inflated=inflated
        )
        for warmup in [self.warmup] + [0] * (self.max_sweeps // self.sweeps - 1):
            with progress("Sampling", warmup + self.sweeps) as advance:
                for sweep in range(warmup + self.sweeps):
                    sampler.sweep(tune=sweep < warmup)
                    states += [sampler.state()] if sweep >= warmup else []
                    advance()
            draws = stacked(states)
            cluster = summary.on_cluster(draws, shared)
            tests = summary.table(cluster)
            effects = summary.table(list(summary.on_taxa(draws, shared, direct, table.columns)))
            loadings = summary.described(draws["count", "loadings"])
            if all(rows["converged"].all() for rows in (tests, effects, loadings)):
                break
        if direct.names:
            effects = self._guarded(effects, table, data)
        effects["status"] = np.where(effects["converged"], "ok", "unconverged")
        of_taxa, parts = (
            summary.of_taxa(draws, table.columns),
            summary.variances(draws, families.names),
        )
        others = {"taxon_parameters": summary.table(of_taxa), "variances": summary.table(parts)}
        others = {key: rows.drop(columns="p_value") for key, rows in others.items() if len(rows)}
        every = pd.concat([tests, effects, *others.values()])
        if unsettled := int((~every["converged"]).sum()):
            note(
                f"The chains have not converged for {unsettled} of {len(every)} quantities "
                f"(R-hat up to {every['r_hat'].max():.2f}), which are marked. Raise max_sweeps."
            )
        traced = {f"{own['term']}, {own['part']}": values[..., 0] for values, own in cluster}
        traced |= {f"{own['parameter'].capitalize()}, {own['part']}": v[..., 0] for v, own in parts}
        traced["Mean loading, count"] = draws["count", "loadings"].mean(axis=2)
        fit = {"chains": self.chains, "sweeps": len(states), "largest_r_hat": every["r_hat"].max()}
        details = {"fit": pd.DataFrame([fit | {"smallest_ess": every["ess"].min()}]), **others}
        scales = {"count": "log fold change", "zero": "log odds of a structural zero"}
        return EffectsEstimate(
            effects.assign(family=effects["term"]),
            tests,
            details=details | {"traces": summary.traces(traced)},
            scales={part: scales[part] for part in sampler.layers},
        )


def _without_blocks(data: Data) -> Data:
    """Return the data with families as its subjects, or else with the blocks as covariates."""
    if data.strata is None:
        return data
    if blocks_are_families(data):
        return replace(data, subjects=data.strata, strata=None)
    note("Each block of the design has a fixed effect on each taxon.")
    covariates = np.hstack([data.covariates, data.strata[:, None] == np.unique(data.strata)])
    return replace(data, strata=None, covariates=covariates)


preset(
    "latent-variable",
    LatentVariable(),
    "Bayesian model of a cluster of taxa that moves as one, in families and over time.",
    "After Xu, Paterson and Xu (2017), Genet Epidemiol 41:221. Polson, Scott and Windle (2013), "
    "J Am Stat Assoc 108:1339.",
)
