"""Test every variant against every feature, from one null fit of each feature."""

from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import in_parallel
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.data import Data, Terms
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.io.side.genotypes import Genotypes, read_genotypes
from syntrophy.io.side.tables import SideTable
from syntrophy.models.abundances import Abundances, abundances
from syntrophy.models.design import design_of, grouping
from syntrophy.models.features.inference import Inference
from syntrophy.models.features.regression import Family, Regression
from syntrophy.models.genetics.base import (
    HostModel,
    families_of,
    genotype_files,
    id_lists,
    with_hosts,
)
from syntrophy.models.genetics.scores import Hits, NullPart, Scores, ancestry
from syntrophy.models.genetics.variants import Batch, Variants

_SAMPLED_VARIANTS = 3000
_LEAST_FAMILIES = 6  # fewer labels name cohorts
_PEOPLE_PER_COMPONENT = 20


class Refit(NamedTuple):
    """The estimate and the error of each part in a fit with the variant, and other findings."""

    estimates: Vector
    errors: Vector
    facts: dict[str, float]


class GenomeScan(HostModel):
    """Test each variant against each feature by its scores in one fit without variants.

    Parameters
    ----------
    genotypes
        PLINK's .bed file, with its .bim and .fam beside it, or a table of dosages from 0 to 2.
    family, zeros
        Of the regression. By default absence, and the log abundance where present, both by GEE.
    components
        Principal components of the genotypes to adjust for, if they span the genome. With 0,
        the variances are not raised to what most variants show either.
    min_carriers, max_missing
        A variant needs this many carriers of either allele, and may lack this share of its calls.
    max_pairs
        At most this many pairs of a variant and a feature get rows: those with the least p.
    refit
        This many of them are fitted in full. The others' estimates are one step from the null fit.
    """

    chromosomes: ClassVar[str] = "the autosomes"

    genotypes: SideTable = None
    family: Family = "gaussian"
    zeros: Literal["none", "inflated", "hurdle"] = "hurdle"
    components: int = Field(default=3, ge=0, le=50)
    min_carriers: int = Field(default=5, ge=2)
    max_missing: float = Field(default=0.1, ge=0, lt=1)
    max_pairs: int = Field(default=10_000, ge=1, le=10_000_000)
    refit: int = Field(default=20, ge=0, le=10_000)

    @override
    def side_files(self) -> dict[str, Any]:
        return genotype_files(self.genotypes)

    def regression(self, data: Data) -> Regression:
        """Return the model of one feature, whose term is called "variant"."""
        by_gee = self.family in ("gaussian", "binomial")
        measured = not any(block.holds_abundances for block in data.blocks)
        plain = self.family == "binomial" or (measured and by_gee)
        return Regression(
            formula="variant",
            family=self.family,
            zeros="none" if plain else self.zeros,
            dependence="gee" if by_gee else "random-intercept",
        )

    def to_test(
        self, genotypes: Genotypes, people: Indices, data: Data, hosts: Grouping
    ) -> Variants:
        """Return the variants to test."""
        if on_x := sum(len(run) for name, run in genotypes.runs(x=True) if name):
            note(f"Left out {counted(on_x, 'variant')} on X, which the method x-mixture tests.")
        return Variants(genotypes, people, self.min_carriers, self.max_missing)

    def _hosts(self, data: Data, genotypes: Genotypes) -> tuple[Data, Indices, Grouping, Grouping]:
        """Return the samples, their people in the order of families, and both groupings."""
        data, places = with_hosts(data, genotypes.people.index, "the genotypes")
        labels = [places]
        if "family" in genotypes.people:
            names = genotypes.people["family"].to_numpy(object)[places]
            if len(set(names)) >= _LEAST_FAMILIES:
                alone = np.isin(names, ["", "0"])
                labels.append(np.where(alone, -1 - places, pd.factorize(names)[0]))
        family = families_of(data, labels)
        pairs, host = np.unique(np.column_stack([family, places]), axis=0, return_inverse=True)
        families, hosts = Grouping(pairs[:, 0]), Grouping(host.ravel())
        note(
            f"The {len(pairs):,} people form {counted(len(families.sizes), 'family', 'families')}."
            if len(families.sizes) < len(pairs)
            else "All people were taken as unrelated. If some are not, name families with --block."
        )
        if data.subjects is not None and len(pairs) > len(np.unique(data.subjects)):
            note("The genotypes are listed by sample, so each sample counts as a person.")
        small = grouping(replace(data, subjects=None)) is not None
        data = replace(data, subjects=family, strata=None if small else data.strata)
        return data, pairs[:, 1], hosts, families

    def _ancestry(self, variants: Variants, sample: Batch) -> Matrix:
        """Return each person's principal components, if there are variants enough for them."""
        count = min(self.components, len(variants.people) // _PEOPLE_PER_COMPONENT)
        autosomes = replace(variants, males=None)
        if count and autosomes.span_the_genome:
            if variants.males is not None:
                sample = autosomes.read(autosomes.spread(_SAMPLED_VARIANTS))
            if len(sample.values) > 10 * count:
                note(f"Adjusted for {counted(count, 'principal component')} of the genotypes.")
                return ancestry(sample.values, count)
        if self.components:
            note(
                "The genotypes are too few to tell ancestry. If it differs between people, give "
                "its principal components with --adjust."
            )
        return np.empty((len(variants.people), 0))

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        from scipy.linalg import orth

        if self.genotypes is None:
            raise InputError("A scan needs genotypes: --set genotypes=FILE.bed, or a dosage table.")
        model = self.regression(data)
        model.check(replace(data, metadata={"variant": np.arange(data.n_samples)}))
        genotypes = read_genotypes(self.genotypes, id_lists(data))
        data, people, hosts, families = self._hosts(data, genotypes)
        variants = self.to_test(genotypes, people, data, hosts)
        if not len(variants):
            raise InputError(f"The genotypes have no variant on {self.chromosomes}.")
        sample = variants.read(variants.spread(_SAMPLED_VARIANTS))
        known = [self._ancestry(variants, sample)]
        if variants.males is not None and variants.by_sex:
            known.append(variants.males[:, None].astype(np.float64))
        covariates = np.hstack([data.covariates, np.hstack(known)[hosts.codes]])
        data = replace(data, covariates=covariates)
        tables = list(abundances(data, self.offset))
        parts, null = _null_fits(model, tables, data, hosts, families)
        design = design_of(data, "1").values
        basis = orth(hosts.sums(design / np.abs(design).max(axis=0)) / hosts.sizes[:, None])
        scores = Scores(null, len(parts), self.zeros != "inflated", variants, families, basis)
        if len(sample.values):
            scores.calibrate(sample, inflation=self.components > 0)
        hits, facts = self._scan(scores, data.n_features, context)
        estimates, errors = _one_step(scores, hits)
        exact, found = np.zeros(estimates.shape, dtype=bool), []
        single = [table.take(np.array([k])) for table in tables for k in range(len(table.columns))]
        for k in range(min(self.refit, len(hits.joint))):
            batch = variants.read(hits.variant[k : k + 1])
            try:
                fit = self.refitted(single[hits.feature[k]], batch, variants, data, hosts.codes)
            except InputError:  # the covariates determine the variant
                fit = Refit(estimates[k] * np.nan, errors[k], {})
            exact[k] = np.isfinite(fit.estimates * fit.errors * estimates[k])
            estimates[k, exact[k]], errors[k, exact[k]] = (a[exact[k]] for a in fit[:2])
            found.append(fit.facts)
        about = genotypes.describe(np.unique(hits.variant)).loc[hits.variant].reset_index(drop=True)
        pairs = pd.DataFrame({"feature": hits.feature, "part": "", "term": about.pop("variant")})
        q_values = benjamini_hochberg(hits.joint, facts["tests"])
        tests = pairs.assign(
            part="both" if len(parts) > 1 else "count",
            **about,
            frequency=hits.frequency,
            df=np.isfinite(hits.p_value).sum(axis=1),
            p_value=hits.joint,
            q_value=q_values,
        ).join(pd.DataFrame(found, pd.RangeIndex(len(found))))
        effects = _effects(pairs, parts, hits, (estimates, errors, exact), facts["tests"])
        scales = {part: f"{text}, per allele" for part, text in model.scales(tables[0]).items()}
        return EffectsEstimate(
            effects, tests, details={"scan": pd.DataFrame([facts])}, scales=scales
        )

    def _scan(
        self, scores: Scores, n_features: int, context: Context
    ) -> tuple[Hits, dict[str, int]]:
        variants = scores.variants
        level, size = min(self.max_pairs / (len(variants) * n_features), 1.0), variants.batch

        def test(k: int) -> tuple[Hits, int, int]:
            numbers = np.arange(k * size, min((k + 1) * size, len(variants)))
            batch = variants.read(variants.places(numbers))
            return *scores.test(batch, level), len(batch.places)

        batches = range(-(-len(variants) // size))
        outcomes = in_parallel(test, batches, workers=context.workers, label="Testing variants")
        hits, tests, tested = next(outcomes)
        for more, pairs, count in outcomes:
            hits, tests, tested = hits.joined(more), tests + pairs, tested + count
            hits = hits.best(self.max_pairs) if len(hits.joint) > 2 * self.max_pairs else hits
        wanting = (
            f"fewer than {self.min_carriers} carriers of one allele, or more than "
            f"{self.max_missing:.0%} of the calls missing"
        )
        if not tested:
            raise InputError(f"No variant can be tested: all have {wanting}.")
        if tested < len(variants):
            note(f"Set aside {counted(len(variants) - tested, 'variant')} with {wanting}.")
        if level < 1:
            note(f"Only pairs with p below {level:.2g} have rows; q-values count all {tests:,}.")
        features = int(scores.null.used.reshape(n_features, -1).any(axis=1).sum())
        if features < n_features:
            note(f"{counted(n_features - features, 'feature')} could not be fitted, nor tested.")
        facts = {"people": len(variants.people), "variants": tested, "features": features}
        facts |= {} if variants.males is None else {"males": int(variants.males.sum())}
        return hits.best(self.max_pairs), facts | {"tests": tests}

    def refitted(
        self, one: Abundances, batch: Batch, variants: Variants, data: Data, hosts: Indices
    ) -> Refit:
        """Fit one feature with one variant. An error is the model's or the larger sandwich."""
        estimates, errors = [], []
        for component in self.regression(data).components(
            one, with_variant(data, batch.values[0, hosts])
        ):
            model = Inference(component, "wald")
            robust = Inference(component, "sandwich", model.full)
            for own, other in zip(model.coefficients(), robust.coefficients(), strict=True):
                estimates.append(own["estimate"][0])
                errors.append(np.maximum(own["std_error"], other["std_error"])[0])
        return Refit(np.array(estimates), np.array(errors), {})


def with_variant(data: Data, genotype: Vector) -> Data:
    """Return the data with each sample's genotype as the formula "variant"."""
    return replace(data, formulas={"variant": Terms(genotype[:, None], ("variant",), ("variant",))})


def _null_fits(
    model: Regression, tables: list[Abundances], data: Data, hosts: Grouping, families: Grouping
) -> tuple[list[str], NullPart]:
    """Return the names of the parts, and their fits with a row for each part of each feature."""
    chunks, names = [], []
    for some in (chunk for table in tables for chunk in table.chunks()):
        parts = {}
        for component in model.components(some, replace(data, formulas={})):
            fit = component.fit_all()
            for k, name in enumerate(component.designs):
                parts[name] = NullPart.of(fit, k, hosts, families)
        chunks.append([np.stack(arrays, axis=1) for arrays in zip(*parts.values(), strict=True)])
        names = list(parts)
    stacked = map(np.concatenate, zip(*chunks, strict=True))
    return names, NullPart._make(array.reshape(-1, array.shape[2]) for array in stacked)


def _one_step(scores: Scores, hits: Hits) -> tuple[Matrix, Matrix]:
    """Return the estimates one Newton step from the null fit, and their errors."""
    information, variants = np.empty(hits.score.shape), scores.variants
    places, which = np.unique(hits.variant, return_inverse=True)
    for start in range(0, len(places), variants.batch):
        values = variants.read(places[start : start + variants.batch]).values
        inside = (which >= start) & (which < start + variants.batch)
        for feature in np.unique(hits.feature[inside]):
            own = np.flatnonzero(inside & (hits.feature == feature))
            for part in range(scores.n_parts):
                row = feature * scores.n_parts + part
                information[own, part] = scores.information(row, values[which[own] - start])
    information[~(information > 1e-9) | np.isnan(hits.p_value)] = np.nan
    return hits.score / information, np.sqrt(hits.variance) / information


def _effects(
    pairs: pd.DataFrame, parts: list[str], hits: Hits, fits: tuple[Matrix, ...], n_tests: int
) -> pd.DataFrame:
    estimates, errors, exact = (array.ravel() for array in fits)
    p_values = hits.p_value.ravel()
    return pairs.loc[pairs.index.repeat(len(parts))].assign(
        part=np.tile(parts, len(pairs)),
        estimate=estimates,
        std_error=errors,
        p_value=p_values,
        q_value=benjamini_hochberg(p_values, n_tests * len(parts)),
        converged=np.isfinite(estimates),
        status=np.select([np.isnan(estimates), exact], ["undetermined", "ok"], "one-step"),
    )


preset(
    "genome-scan",
    GenomeScan(),
    "Every host variant against every taxon's absence and abundance, by GEE in families.",
    "After Turpin et al. (2016), Nat Genet 48:1413. Liang and Zeger (1986), Biometrika 73:13.",
)
