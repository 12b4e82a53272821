"""Test a term by permuting its columns as the design allows.

What is permuted is the part of the term that the other columns leave (Smith's scheme; Winkler et
al. 2014, NeuroImage 92:381). Unlike the responses, it can move between subjects of any sizes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.relabel import Relabelling
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.data import Data
from syntrophy.core.notes import note
from syntrophy.models.design import Design
from syntrophy.models.features.randomisation import varies_within
from syntrophy.prepare.adjust import centred_basis

_BATCH = 128
_FEW_UNITS, _FEW_ORDERS = 40, 100


def left_by(values: Matrix, columns: Matrix) -> Matrix:
    """Return the residuals of the values on an intercept and the columns."""
    basis, values = centred_basis(columns), values - values.mean(axis=0)
    return values - basis @ (basis.T @ values)


def given_columns(term: str, design: Design, *, sequential: bool = False) -> Matrix:
    """Return the design without the term, and without those that contain it or else follow it."""
    terms = list(dict.fromkeys(design.terms))
    left_out = [other for other in terms if set(term.split(":")) <= set(other.split(":"))]
    left_out = terms[terms.index(term) :] if sequential else left_out
    return np.delete(design.values, [k for own in left_out for k in design.places(own)], axis=1)


@dataclass(frozen=True, eq=False)
class Shuffles:
    """A term's ``values`` for each unit, the scheme that moves them, and the other columns."""

    values: Matrix
    scheme: Relabelling
    others: Matrix
    description: str

    @classmethod
    def of(cls, term: str, tested: Matrix, others: Matrix, data: Data) -> Self:
        """Move subjects whole if the term is constant in them, else shuffle within them."""
        subjects, strata, whole = data.subjects, data.strata, "subjects"
        if strata is not None and not _varies(tested, strata):
            subjects, strata, whole = strata, None, "blocks"
        kinds: Indices = np.unique(tested, axis=0, return_inverse=True)[1].ravel()
        inner = subjects is not None and _varies(tested, subjects)
        if inner and ":" in term:  # a product is constant in the reference group by coding alone
            kinds = np.arange(len(kinds))
        scheme = Relabelling.of(kinds, subjects, strata)
        if len(scheme.label) <= _FEW_UNITS and (count := scheme.count()) < _FEW_ORDERS:
            note(f"The design allows only {count} arrangements of {term!r}: too few for a small p.")
        member = np.unique(scheme.unit, return_index=True)[1]
        steady = others[:, ~varies_within(others, Grouping(scheme.unit))]
        description = "within subjects" if inner else whole if len(member) < len(kinds) else ""
        description = (description or "samples") + (", within blocks" * (strata is not None))
        moved = replace(scheme, label=np.arange(len(member)))
        return cls(left_by(tested[member], steady[member]), moved, others, description)

    def bases(self, count: int, rng: np.random.Generator) -> Iterator[Matrix]:
        """Yield batches of draws by orthonormal columns by samples, the observed first."""
        yield self._orthonormal(self.scheme.observed[None])
        for start in range(0, count, _BATCH):
            draws = [self.scheme.draw(rng) for _ in range(min(_BATCH, count - start))]
            yield self._orthonormal(np.array(draws))

    def _orthonormal(self, donors: Indices) -> Matrix:
        columns = self.values[donors.T] / np.abs(self.values).max(axis=0).clip(1e-300)
        left = left_by(columns.reshape(len(columns), -1), self.others).reshape(columns.shape)
        left = np.ascontiguousarray(left.transpose(1, 2, 0))
        for k in range(left.shape[1]):
            own, earlier = left[:, k : k + 1], left[:, :k]
            own -= own @ earlier.mT @ earlier
            size = np.linalg.norm(own, axis=2, keepdims=True)
            own /= np.where(size > 1e-8, size, np.inf)  # a draw may repeat another column
        return left

    def explained(
        self, squares: Callable[[Matrix], list[Vector]], count: int, rng: np.random.Generator
    ) -> Matrix:
        """Sum each of the ``squares`` over the term's columns: as observed, then in each draw."""
        sums = []
        for basis in self.bases(count, rng):
            each = np.array(squares(basis.reshape(-1, basis.shape[2])))
            sums.append(each.reshape(len(each), *basis.shape[:2]).sum(axis=2))
        return np.hstack(sums)


def _varies(columns: Matrix, codes: Indices) -> bool:
    return bool(varies_within(columns, Grouping(codes)).any())


def permutation_p(statistics: Vector) -> float:
    """Return the share of the statistics that reach the first, itself included."""
    return float(np.mean(statistics >= statistics[0] - 1e-9 * abs(statistics[0])))
