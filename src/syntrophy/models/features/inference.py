"""Estimates and tests of one regression's terms."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.regression.exchangeable import group_sums, inverse
from syntrophy._solvers.regression.likelihood import SUBJECT
from syntrophy.models.features.components import Component, Counts, Fitted, Linear
from syntrophy.models.features.randomisation import score_test, varies_within

Test = Literal["score", "lr", "wald", "sandwich"]
Dropped = dict[str, list[int]]  # columns by part

# An estimate that runs off has moved its predictor at least this far when the climb stops.
_RUN_OFF = 8.0
_NEAR = 25.0  # Wald's statistic


class Tested(NamedTuple):
    """Each feature's p-value, and the number of coefficients that it concerns."""

    p_value: Vector
    df: Indices

    def and_independent(self, other: "Tested") -> "Tested":
        """Return the test of both, by adding their chi-squares. One may be missing."""
        both = [(np.nan_to_num(p, nan=1), np.where(np.isnan(p), 0, df)) for p, df in (self, other)]
        total = sum(special.chdtri(np.maximum(df, 1), p.clip(1e-300)) for p, df in both)
        df = both[0][1] + both[1][1]
        return Tested(np.where(df > 0, special.chdtrc(np.maximum(df, 1), total), np.nan), df)


class Inference:
    """The full fit of a component, and the tests that compare it with smaller ones."""

    def __init__(self, component: Component, test: Test, full: Fitted | None = None) -> None:
        self.component, self.kind = component, test
        self.full = component.fit_all() if full is None else full
        widths = [design.values.shape[1] for design in component.designs.values()]
        self.first = dict(zip(component.designs, np.cumsum([0, *widths]).tolist(), strict=False))
        self._tests: dict[str, Tested] = {}

    def coefficients(self) -> Iterator[dict[str, Any]]:
        """Yield the columns of ``effects`` for each part and tested column."""
        full = self.full
        errors = np.sqrt(np.einsum("jaa->ja", self._covariance).clip(0))
        for part, design in self.component.designs.items():
            for k, (name, term) in enumerate(zip(design.names, design.terms, strict=True), 1):
                place, p_value = self.first[part] + k, self.test({part: [k]}).p_value
                estimate, sound = full.estimates[:, place], full.converged & full.finite[:, place]
                far = np.abs(estimate) * np.ptp(design.values[:, k]) > _RUN_OFF
                separated = full.converged & ~sound & far & (not self.component.is_gaussian)
                if self.kind == "score":  # else both sides are at the boundary
                    separated &= ~np.isnan(p_value)
                yield {
                    "part": part,
                    "term": name,
                    "estimate": np.select(
                        [sound, separated], [estimate, np.copysign(np.inf, estimate)], np.nan
                    ),
                    "std_error": np.where(sound, errors[:, place], np.nan),
                    "p_value": np.where(sound | separated, p_value, np.nan),
                    "converged": sound,
                    "status": np.select(
                        [~full.converged, separated, ~sound, np.isnan(p_value), full.boundary],
                        ["failed", "separated", "undetermined", "untested", "boundary"],
                        "ok",
                    ),
                    "family": term,
                }

    def term(self, term: str, parts: list[str]) -> Tested:
        """Test all the columns of a term in these parts at once."""
        designs = self.component.designs
        dropped = {part: designs[part].places(term) for part in parts if part in designs}
        return self.test({part: places for part, places in dropped.items() if places})

    def test(self, dropped: Dropped) -> Tested:
        """Test that these coefficients are zero."""
        if repr(dropped) not in self._tests:
            places = [self.first[part] + k for part, own in dropped.items() for k in own]
            p_value, df = np.full(len(self.full.converged), np.nan), len(places)
            if places and self.kind in ("wald", "sandwich"):
                p_value = self._wald(places)
            elif places:
                null = self._without(dropped, places)
                if self.kind == "score":
                    p_value = self._score(null, dropped)
                else:
                    gain = np.nan_to_num(self.full.log_likelihood - null.log_likelihood)
                    p_value = np.where(gain > -1e-3, special.chdtrc(df, 2 * gain.clip(0)), np.nan)
                p_value = np.where(null.converged, p_value, np.nan)
            p_value = np.where(self.full.converged, p_value, np.nan)
            self._tests[repr(dropped)] = Tested(p_value, np.full(len(p_value), df))
        return self._tests[repr(dropped)]

    @cached_property
    def _covariance(self) -> Matrix:
        full = self.full
        if self.kind in ("lr", "wald"):
            return full.covariance
        pairs = zip(full.scores, full.columns, strict=True)
        units = np.concatenate([scores[..., None] * columns for scores, columns in pairs], axis=2)
        influence = group_sums(units, self.component.groups) @ full.covariance
        sandwich = influence.mT @ influence
        # With few subjects or one outlier the sandwich can be far too small.
        return sandwich if self.kind == "sandwich" else np.maximum(sandwich, full.covariance)

    def _wald(self, places: list[int]) -> Vector:
        estimates = self.full.estimates[:, places]
        precision = inverse(self._covariance[:, places][:, :, places])
        statistic = np.einsum("ja,jab,jb->j", estimates, precision, estimates).clip(0)
        p_value = special.chdtrc(len(places), statistic)
        if self.component.is_gaussian and self.kind == "wald":
            p_value = special.fdtrc(len(places), self._dof(places), statistic / len(places))
        return np.where(self.full.finite[:, places].all(axis=1), p_value, np.nan)

    def _dof(self, places: list[int]) -> Vector:
        """Return the error's degrees of freedom, as nlme's gls and lme count them."""
        groups, used = self.component.groups, self.full.residuals[0].used.astype(float)
        columns = self.component.designs["count"].values
        if groups is None or (isinstance(self.component, Linear) and not self.component.random):
            return (used.sum(axis=1) - columns.shape[1]).clip(1)
        inner, count = varies_within(columns, groups), (group_sums(used, groups) > 0).sum(axis=1)
        if inner[places].any():
            return (used.sum(axis=1) - count - inner.sum()).clip(1)
        return (count - (~inner).sum()).clip(1)

    def _without(self, dropped: Dropped, places: list[int]) -> Fitted:
        columns = [
            np.delete(design.values, dropped.get(part, []), axis=1)
            for part, design in self.component.designs.items()
        ]
        if self.kind == "lr" or not isinstance(self.component, Counts):
            return self.component.fit(columns, thorough=True)
        # Start where the full fit's quadratic has its maximum, as far as that can be trusted.
        full = self.full
        pull = inverse(full.covariance[:, places][:, :, places]) @ full.estimates[:, places, None]
        start = full.estimates - (full.covariance[:, :, places] @ pull)[..., 0]
        distance = (pull[..., 0] * full.estimates[:, places]).sum(axis=1)
        sound = full.finite.all(axis=1) & (distance < _NEAR)
        start = np.where(sound[:, None], np.delete(start, places, axis=1), np.nan)
        deviations = np.delete(self.component.model.parts, places) >= SUBJECT
        start[:, deviations] = np.abs(start[:, deviations]).clip(0.2)  # zero is always stationary
        return self.component.fit(columns, start, thorough=False)

    def _score(self, null: Fitted, dropped: Dropped) -> Vector:
        """Test each column against the null fit, and combine them by Simes' rule."""
        p_values = []
        for k, (part, design) in enumerate(self.component.designs.items()):
            if part not in dropped:
                continue
            term, residuals = design.terms[dropped[part][0] - 1], null.residuals[k]
            tested, levels = design.values[:, dropped[part]], design.levels(term)
            if levels is not None and tested.shape[1] > 1:
                tested = levels  # each against the rest, so that no level is special
            elif levels is not None and levels.shape[1] > 2:
                residuals = residuals.among(levels[:, 0] + tested[:, 0] > 0)
            groups = self.component.groups
            p_values += [
                score_test(residuals, x, null.columns[k], groups, product=":" in term)
                for x in tested.T
            ]
        ascending = np.sort(p_values, axis=0)
        scaled = ascending / np.arange(1, len(ascending) + 1)[:, None]
        return np.fmin.reduce(scaled, axis=0) * np.isfinite(ascending).sum(axis=0)
