"""Which pairs could show an association at all, given how often each feature is present.

Two rare taxa that never meet look just like two that are independent, so no test can call them
exclusive (Cougoul et al. 2019, PLoS ONE 14:e0200458). Prevalences are shares of the samples,
occurrences are numbers of samples, and the functions of two of either broadcast.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy.core.data import Data
from syntrophy.core.notes import note
from syntrophy.prepare.adjust import unit_columns

Test = Literal["abundance", "phi", "fisher"]
"""The t-test of a correlation, the chi-squared test of phi, or Fisher's exact test."""

CLASSES = ("full", "positive only", "negative only", "none")

_CACHED_WORDS = 2**16


class Reach(NamedTuple):
    """For each pair, whether an association of either sign could be significant."""

    positive: Mask
    negative: Mask

    @property
    def full(self) -> Mask:
        """Whether both signs could."""
        return self.positive & self.negative

    @property
    def classes(self) -> Indices:
        """The position of each pair's class in ``CLASSES``."""
        return 2 * ~self.positive + ~self.negative


def phi_range(a: ArrayLike, b: ArrayLike) -> tuple[Vector, Vector]:
    """Return the least and greatest phi that two prevalences allow; zero if either is 0 or 1."""
    first, second = special.logit(np.asarray(a, float)), special.logit(np.asarray(b, float))
    varies = np.isfinite(first) & np.isfinite(second)
    first, second = np.where(varies, first, 0), np.where(varies, second, 0)
    least, greatest = -np.exp(-abs(first + second) / 2), np.exp(-abs(first - second) / 2)
    return np.where(varies, least, 0), np.where(varies, greatest, 0)


def pearson_minimum(a: ArrayLike, b: ArrayLike) -> Vector:
    """Return the least correlation of two non-negative variables with these prevalences."""
    together, apart = np.multiply(a, b), np.subtract(1, a) * np.subtract(1, b)
    return -np.sqrt(together / np.maximum(np.maximum(together, apart), 1e-300))


def spearman_minimum(n_a: ArrayLike, n_b: ArrayLike, n: int) -> Vector:
    """Return the least Spearman correlation for these occurrences, if only zeros are tied.

    It is nearer zero than ``pearson_minimum``, which needs a taxon constant where present.
    """
    n_a, n_b = np.asarray(n_a, float), np.asarray(n_b, float)
    untied, tied_a, tied_b = ((k**3 - k) / 12 for k in (n, n - n_a, n - n_b))
    product = np.where(n_a + n_b <= n, n * n_a * n_b / 4, untied - tied_a - tied_b)
    return -product / np.sqrt(np.maximum((untied - tied_a) * (untied - tied_b), 1e-300))


def correlation_range(values: Matrix) -> tuple[Matrix, Matrix]:
    """Return the least and greatest correlation that reordering each pair of columns could give.

    Pass ranks for the bounds of Spearman's correlation.
    """
    ordered = unit_columns(np.sort(values - values.mean(axis=0), axis=0))
    return ordered.T @ ordered[::-1], ordered.T @ ordered


def reach(
    n_a: ArrayLike, n_b: ArrayLike, n: int, test: Test = "abundance", alpha: float = 0.05
) -> Reach:
    """Say which signs a test at level ``alpha`` could find between features this often present.

    Fisher's test spends ``alpha`` on each tail: halve it for an equal-tailed test.
    """
    n_a, n_b = np.asarray(n_a), np.asarray(n_b)
    if test == "fisher":
        most, fewest = np.minimum(n_a, n_b), np.maximum(n_a + n_b - n, 0)
        return Reach(*(hypergeometric(k, n_a, n_b, n) < alpha for k in (most, fewest)))
    if test == "phi":
        critical = special.chdtri(1, alpha) / n
        least, greatest = phi_range(n_a / n, n_b / n)
        return Reach(greatest**2 > critical, least**2 > critical)
    t_squared = special.stdtrit(max(n - 2, 1), 1 - alpha / 2) ** 2
    negative = pearson_minimum(n_a / n, n_b / n) ** 2 > t_squared / (n - 2 + t_squared)
    return Reach((n_a > 0) & (n_b > 0), negative)


def hypergeometric(both: ArrayLike, n_a: ArrayLike, n_b: ArrayLike, n: ArrayLike) -> Vector:
    """Return the chance that two independent features share exactly ``both`` of n samples."""

    def log_choose(total: ArrayLike, chosen: ArrayLike) -> Vector:
        return -np.log1p(total) - special.betaln(np.subtract(total, chosen) + 1, np.add(chosen, 1))

    ways = log_choose(n_a, both) + log_choose(np.subtract(n, n_a), np.subtract(n_b, both))
    return np.exp(ways - log_choose(n, n_b))


def pair_classes(
    occurrences: Indices, n: int, test: Test = "abundance", alpha: float = 0.05
) -> NDArray[np.int8]:
    """Return the matrix of every pair's position in ``CLASSES``."""
    distinct, place = np.unique(occurrences, return_inverse=True)
    classes = reach(distinct[:, None], distinct, n, test, alpha).classes.astype(np.int8)
    return classes[np.ix_(place, place)]


def class_counts(
    occurrences: Indices, n: int, test: Test = "abundance", alpha: float = 0.05
) -> Indices:
    """Return how many pairs of features fall in each of ``CLASSES``, without listing the pairs."""
    distinct, times = np.unique(occurrences, return_counts=True)
    classes = reach(distinct[:, None], distinct, n, test, alpha).classes
    ordered_pairs = np.outer(times, times) - np.diag(times)
    return np.array([ordered_pairs[classes == k].sum() // 2 for k in range(len(CLASSES))])


def detections(data: Data) -> Mask:
    """Return where each feature is present. In a continuous table, zero is no absence."""
    found = data.present.copy()
    for block in data.blocks:
        if not block.holds_abundances and block.scale != "binary":
            found[:, block.columns] = ~np.isnan(data.values[:, block.columns])
    return found


def untestable_pairs(data: Data, test: Test = "abundance", alpha: float = 0.05) -> Mask:
    """Return the symmetric mask of the pairs that are not fully testable; never the diagonal."""
    mask = pair_classes(detections(data).sum(axis=0), data.n_samples, test, alpha) > 0
    np.fill_diagonal(mask, False)
    return mask


def noted_untestable_pairs(data: Data, test: Test = "abundance", alpha: float = 0.05) -> Mask:
    """Return ``untestable_pairs``, with a note that they were left out."""
    mask = untestable_pairs(data, test, alpha)
    share = mask.sum() / max(mask.size - len(mask), 1)
    note(f"Left out the {share:.0%} of pairs that are not fully testable (Cougoul et al. 2019).")
    return mask


def shared_samples(found: Mask, source: Indices, target: Indices) -> Indices:
    """Return, for each listed pair of columns, the number of rows in which both are set."""
    bits, shared = np.packbits(found.T, axis=1), np.empty(len(source), np.int64)
    words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).copy().view(np.uint64)

    def count(first: int, stop: int) -> None:
        both = words[source[first:stop]] & words[target[first:stop]]
        np.bitwise_count(both).sum(axis=1, dtype=np.int64, out=shared[first:stop])

    by_bands(count, len(source), 1, height=_CACHED_WORDS // words.shape[1] + 1)
    return shared


def occurrence_columns(
    data: Data, source: Indices, target: Indices, test: Test = "abundance"
) -> dict[str, NDArray[Any]]:
    """Return two columns for these edges; none if no table records absences.

    ``testable`` says whether both signs could have been found. ``phi`` is the plain correlation
    of presence: near the estimate, the edge rests on occurrence more than on abundance. It is
    NaN if a feature is never absent.
    """
    if not any(block.holds_abundances or block.scale == "binary" for block in data.blocks):
        return {}
    found, n = detections(data), data.n_samples
    occurrences = found.sum(axis=0)
    spread = np.sqrt(occurrences * (n - occurrences))
    spread[spread == 0] = np.nan
    excess = n * shared_samples(found, source, target) - occurrences[source] * occurrences[target]
    distinct, place = np.unique(occurrences, return_inverse=True)
    full = reach(distinct[:, None], distinct, n, test).full
    return {
        "testable": full[place[source], place[target]],
        "phi": excess / (spread[source] * spread[target]),
    }


def occurrence_correlation(
    phi: ArrayLike, a: ArrayLike, b: ArrayLike, cv_a: ArrayLike, cv_b: ArrayLike
) -> Vector:
    """Return the Pearson correlation of two taxa that are linked through occurrence alone.

    ``cv_a`` and ``cv_b`` are their coefficients of variation where present.
    """
    first, second = (1 + np.square(cv) / np.subtract(1, f) for cv, f in ((cv_a, a), (cv_b, b)))
    return np.asarray(phi / np.sqrt(first * second), float)
