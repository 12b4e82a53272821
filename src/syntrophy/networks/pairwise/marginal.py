"""Networks of pairs judged one at a time."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import field_validator
from typing_extensions import override

from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.measures import Bicor, Function, Kendall, Measure, Pearson, Rho, Spearman
from syntrophy.measures.absence import Samples, treating_absence
from syntrophy.measures.corrected import Corrected
from syntrophy.measures.correlation import Correlation
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.pairwise.doubts import note_doubtful_edges
from syntrophy.networks.pairwise.selection import Selection, Significant, Threshold
from syntrophy.prepare import Clr, DepthAware, Filter

__all__ = ["Marginal", "Selection", "Significant", "Threshold"]

_MAX_DAYS = 7


class Marginal(NetworkMethod):
    """Link features that are associated, whether directly or through others.

    Parameters
    ----------
    measure
        The association of each pair. A function stands for ``Function(function=...)``.
    select
        Which pairs become edges.
    samples
        What to make of absent taxa. "all" takes a zero as a low abundance, "present" measures
        each pair in the samples that hold both, and "presence" uses presence and absence alone.
    testable_only
        Leave out the pairs too rare for both signs of association to be significant.
    """

    measure: Measure = Pearson()
    select: Selection = Threshold()
    samples: Samples = "all"
    testable_only: bool = False
    match: Literal["shared", "pairwise"] = "pairwise"

    @field_validator("measure", mode="before")
    @classmethod
    def _wrap_function(cls, measure: Any) -> Any:
        is_function = callable(measure) and not isinstance(measure, type)
        return Function(function=measure) if is_function else measure

    def measure_for(self, data: Data) -> Measure:
        """Return the measure, with the corrections that these data need and the choices made."""
        measure = self.measure
        if isinstance(measure, Correlation) and (
            self._is_depth_aware
            or measure.shrinks_subjects
            or (data.may_have_gaps and np.isnan(data.values).any())
        ):
            measure = Corrected(measure=measure, robust_test=self._is_depth_aware)
        return treating_absence(measure, self.samples, self.testable_only)

    @property
    def _is_depth_aware(self) -> bool:
        return any(isinstance(t, DepthAware) for t in (self.transform, *self.per_table.values()))

    @override
    def cost(self, job: Job) -> Cost:
        if self.links == "samples":
            job = replace(job, samples=job.features, features=job.samples)
        return self._cost_of_pairs(job)

    def _cost_of_pairs(self, job: Job) -> Cost:
        measure = treating_absence(self.measure, self.samples, testable_only=False)
        matrix, selection = measure.cost(job), self.select.cost(measure, job)
        peak = job.bytes_of(2, 1.3 + self.testable_only) + matrix.bytes + selection.bytes
        if matrix.seconds is None or selection.seconds is None:
            return Cost(peak + job.bytes_of(matrices=3))
        return Cost(peak, matrix.seconds + selection.seconds)

    def _check_size(self, data: Data) -> None:
        fewer = "filter.top" if self.links == "features" else "filter.deepest"
        if not 2 <= data.n_features <= self.measure.max_nodes:
            raise InputError(
                f"The measure {self.measure.tag!r} takes 2 to {self.measure.max_nodes:,} "
                f"{self.links}, not {data.n_features:,}. Set a number with {fewer}."
            )
        job = Job(data.n_samples, data.n_features, data.occurrences.mean() / max(data.n_samples, 1))
        if (days := (self._cost_of_pairs(job).seconds or 0) / 86_400) > _MAX_DAYS:
            most = int(data.n_features * (_MAX_DAYS / days) ** 0.5)
            raise InputError(
                f"The measure {self.measure.tag!r} would take about {days:,.0f} days of one core "
                f"for {data.n_features:,} {self.links}, and the limit is {_MAX_DAYS}. Set {fewer} "
                f"well below {max(most, 3):,}, or use the method 'direct' or 'spearman'."
            )

    @override
    def check(self, data: Data) -> None:
        self._check_size(data)
        self.measure_for(data).check(data)
        is_classic = isinstance(self.measure, Correlation) and not self._is_depth_aware
        if is_classic and self.select.tests_pairs and any(b.compositional for b in data.blocks):
            note(
                "This test takes zero as the correlation of independent taxa, which closure and "
                "uneven depth make false. With transform=depth-aware it allows for both."
            )

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        measure = self.measure_for(data)
        matrix = measure.matrix(data, context)
        if len(absent := np.flatnonzero(data.absent)) and measure.kind == "association":
            matrix[absent] = matrix[:, absent] = 0
            matrix[absent, absent] = 1
        estimate = self.select.select(matrix, measure, data, context)
        if isinstance(self.select, Threshold) and self.links == "features":
            note_doubtful_edges(estimate.graph, measure, data, self.select.at)
        return estimate


for _name, _measure in {
    "Pearson's correlations": Pearson(),
    "Spearman's rank correlations": Spearman(),
    "Kendall's rank correlations": Kendall(),
    "Biweight midcorrelations": Bicor(),
}.items():
    preset(
        _measure.tag,
        Marginal(
            filter=Filter(min_samples=3),
            transform=DepthAware(),
            measure=_measure,
            select=Significant(),
        ),
        f"{_name}, corrected for depth and closure, at a false discovery rate of 5%.",
    )
preset(
    "clr-pearson",
    Marginal(transform=Clr()),
    "Pearson correlations of centred log-ratios, kept from 0.3 in size.",
)
preset(
    "rho",
    Marginal(transform=Clr(), measure=Rho()),
    "Proportionality of centred log-ratios, kept from 0.3 in size.",
)
