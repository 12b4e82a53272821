"""Variants on the X chromosome, of which a female's cells silence one copy, or not."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from typing_extensions import override

from syntrophy._arrays import Indices, Mask
from syntrophy._solvers.regression.coding_mixture import fit_codings
from syntrophy._solvers.regression.likelihood import Likelihood
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, listing
from syntrophy.core.method import Context, preset
from syntrophy.io.reading.labelled import as_text
from syntrophy.io.side.genotypes import Genotypes
from syntrophy.models.abundances import Abundances
from syntrophy.models.features.components import Counts
from syntrophy.models.genetics.best_coding import best_of
from syntrophy.models.genetics.scan import GenomeScan, Refit, with_variant
from syntrophy.models.genetics.variants import Batch, Coding, Variants

_MALE, _FEMALE = {"m", "male", "man", "boy", "1"}, {"f", "female", "woman", "girl", "2"}


class XScan(GenomeScan):
    """Test each variant on the X chromosome, under a mixture of the ways of its inactivation.

    Parameters
    ----------
    sex
        The metadata column of male and female, or 1 and 2. By default the genotype file's.
    inactivation
        A male carrier counts 2 if it is "random", and 1 if the gene can "escape". If "skewed", a
        heterozygous female counts one of ``skews``. The "mixture" has all of these. "best"
        takes for each pair the one with the least p-value, and allows for that choice.
    skews
        What a heterozygous female counts in each skewed class, from 0 to 2.
    sex_term
        Whether sex is a covariate. Only random inactivation can do without, as in Clayton's test.
    """

    tag = "x-scan"
    chromosomes: ClassVar[str] = "the X chromosome"

    sex: str | None = None
    inactivation: Literal["mixture", "random", "escape", "skewed", "best"] = "mixture"
    skews: tuple[Annotated[float, Field(ge=0, le=2)], ...] = Field(default=(0.5, 1.5), min_length=1)
    sex_term: bool = True

    @model_validator(mode="after")
    def _sex_is_not_taken_for_genotype(self) -> Self:
        if not self.sex_term and self.inactivation != "random":
            raise ValueError("without sex_term, this coding would take sex for genotype")
        return self

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return (self.sex,) if self.sex else ()

    @property
    def codings(self) -> dict[str, Coding]:
        """The classes of the mixture, by name."""
        every = {"random": Coding(1, 2), "escape": Coding(1, 1)}
        every |= {f"skewed_{skew:g}": Coding(skew, 2) for skew in self.skews}
        wanted = "" if self.inactivation in ("mixture", "best") else self.inactivation
        return {name: coding for name, coding in every.items() if name.startswith(wanted)}

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        if self.inactivation != "best":
            return super().estimate(data, context)
        scans = {
            name: self.changed(
                {"inactivation": name.partition("_")[0], "skews": [coding.heterozygote]}
            ).estimate(data, context)
            for name, coding in self.codings.items()
        }
        return best_of(scans, list(self.codings.values()), context.rng("codings"))

    def _males(self, genotypes: Genotypes, people: Indices, data: Data, hosts: Grouping) -> Mask:
        ids = genotypes.people.index[people][hosts.codes]
        if not self.sex and "sex" not in genotypes.people:
            raise InputError("A scan of X needs each person's sex: --set sex=COLUMN.")
        cells: Any = data.metadata[self.sex] if self.sex else genotypes.people["sex"][ids]
        labels = pd.Series(as_text(cells)).str.lower()
        if (unknown := ~labels.isin(_MALE | _FEMALE).to_numpy()).any():
            raise InputError(
                f"The sex of {listing(ids[unknown].unique())} is {labels[unknown].iloc[0]!r}. "
                "Name a column of male and female, or of 1 and 2, with --set sex=COLUMN."
            )
        share = np.bincount(hosts.codes, labels.isin(_MALE).to_numpy()) / hosts.sizes
        if (mixed := share % 1 > 0).any():
            raise InputError(
                f"The samples of {listing(genotypes.people.index[people][mixed])} differ in "
                f"{self.sex!r}. Give each person one sex."
            )
        return share > 0

    @override
    def to_test(
        self, genotypes: Genotypes, people: Indices, data: Data, hosts: Grouping
    ) -> Variants:
        # With no effect the classes cannot be told apart, so the score weighs them equally.
        mean = Coding(*np.mean(list(self.codings.values()), axis=0))
        males = self._males(genotypes, people, data, hosts)
        limits = self.min_carriers, self.max_missing
        return Variants(genotypes, people, *limits, males, mean, self.sex_term)

    @override
    def refitted(
        self, one: Abundances, batch: Batch, variants: Variants, data: Data, hosts: Indices
    ) -> Refit:
        if len(self.codings) == 1 or variants.males is None:
            return super().refitted(one, batch, variants, data, hosts)
        coded = [own.of(batch.shares[0], variants.males)[hosts] for own in self.codings.values()]
        rows = np.tile(np.arange(data.n_samples), len(coded))
        stacked = replace(one, values=one.values[rows], offset=one.offset[rows])
        stacked = replace(stacked, reach=None if one.reach is None else one.reach[rows])
        regression = self.regression(data).changed({"dependence": "none"})
        terms, models = with_variant(data.take(rows), np.concatenate(coded)), []
        for component in regression.components(stacked, terms):
            columns = next(iter(component.designs.values())).values
            plain = Likelihood("gaussian", columns)
            models.append(
                (component.model if isinstance(component, Counts) else plain, component.values)
            )
        assert data.subjects is not None
        estimates, errors, shares = fit_codings(models, Grouping(hosts), Grouping(data.subjects))
        names = (f"share_{name}" for name in self.codings)
        return Refit(estimates, errors, dict(zip(names, shares.tolist(), strict=True)))


preset(
    "x-mixture",
    XScan(),
    "Variants on the X chromosome against every taxon, whichever way X is inactivated.",
    "After Espin-Garcia et al. (2019), Hum Hered 84:272.",
)
preset(
    "x-clayton",
    XScan(inactivation="random", sex_term=False),
    "Variants on X, with males counted as homozygous females.",
    "After Clayton (2008), Biostatistics 9:593.",
)
preset(
    "x-plink",
    XScan(inactivation="escape"),
    "Variants on X, with males counted as 0 or 1 and sex as a covariate.",
    "After Purcell et al. (2007), Am J Hum Genet 81:559.",
)
