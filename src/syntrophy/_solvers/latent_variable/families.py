"""The covariance of the latent variable within families, its random effects integrated out."""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector


def _padded(codes: Indices) -> Indices:
    """Return the positions of each code's members in a row, filled up with -1."""
    sizes = np.bincount(codes)
    places = np.full((len(sizes), sizes.max()), -1)
    places[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(codes, kind="stable")
    return places


def _gathered(values: Matrix, places: Indices) -> Matrix:
    return values[..., places] * (places >= 0)


class Families:
    """Samples within subjects within families, each family padded to the size of the largest.

    ``relationship`` is twice the kinship of each two samples, and ``times`` are standardised.
    A part that the design cannot tell from another is left out of ``names``.
    """

    def __init__(
        self,
        families: Indices,
        subjects: Indices,
        times: Vector | None,
        relationship: Matrix | None,
    ) -> None:
        self.families, self.subjects = families, subjects
        self.places = _padded(families)
        self.members = _padded(families[np.unique(subjects, return_index=True)[1]])
        real, own = self.places >= 0, subjects[self.places]
        self.of_member = 1.0 * (own[..., None] == self.members[:, None]) * real[..., None]
        same = self.of_member @ self.of_member.mT
        self.repeated = len(subjects) > int(subjects.max()) + 1
        parts: dict[str, Matrix] = {}
        if self.members.shape[1] > 1:
            parts["family variance"] = 1.0 * real[..., None] * real[:, None]
            if relationship is not None:
                related = relationship[self.places[..., None], self.places[:, None]]
                parts["genetic variance"] = related * parts["family variance"]
        if self.repeated:
            parts["subject variance"] = same
            if times is not None:
                at = times[self.places][..., None]
                parts["subject-slope covariance"], parts["slope variance"] = (
                    same * (at + at.mT),
                    same * at * at.mT,
                )
        self.names = list(parts)
        self._parts = np.reshape(list(parts.values()), (len(parts), *same.shape))

    def variances(self, roots: Matrix) -> Matrix:
        """Return each part's variance from free roots: for level and slope, a Cholesky factor."""
        variances = roots**2
        if "slope variance" in self.names:
            variances[:, -1] += variances[:, -2]
            variances[:, -2] = roots[:, -3] * roots[:, -2]
        return variances

    def covariance(self, roots: Matrix) -> Matrix:
        """Return each chain's matrix for each family."""
        return np.eye(self.places.shape[1]) + np.tensordot(self.variances(roots), self._parts, 1)

    def gather(self, values: Matrix) -> Matrix:
        """Turn a last axis of samples into one of families and one of their samples."""
        return _gathered(values, self.places)

    def gather_subjects(self, values: Matrix) -> Matrix:
        """Turn a last axis of subjects into one of families and one of their members."""
        return _gathered(values, self.members)

    def scatter(self, values: Matrix, *, subjects: bool = False) -> Matrix:
        """Undo ``gather``, or ``gather_subjects``."""
        places = self.members if subjects else self.places
        return values[:, places >= 0][:, np.argsort(places[places >= 0])]
