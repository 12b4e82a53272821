"""Learn a graph from tests of independence: the PC algorithm, and Markov blankets by IAMB."""

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy._solvers.dags.classes import Pattern
from syntrophy._solvers.dags.independence import MOST_DOF, Tests, least_dependence
from syntrophy._solvers.dags.scores import Gaussian, Multinomial

_MOST_TESTS = 2e8  # for each size of set
_FEWEST_NEAREST = 8
_BAND = 256


def _neighbours(tests: Tests, linked: Mask, ends: Indices, size: int) -> tuple[Indices, Indices]:
    """Return where each node's neighbours start in the list of all, and that list.

    The closest come first: they are the likeliest to separate, which ends a pair's search. The
    furthest are left out if the sets of ``size`` for all these ``ends`` would be too many to try.
    """
    a, b = np.nonzero(linked)
    degree = np.bincount(a, minlength=len(linked))
    uses, kept = np.bincount(ends.ravel(), minlength=len(linked)), int(degree.max(initial=0))
    while kept > _FEWEST_NEAREST and uses @ special.comb(degree.clip(0, kept), size) > _MOST_TESTS:
        kept = kept * 3 // 4
    nearest = b[np.lexsort((-np.abs(tests.corr[a, b]), a))]
    rank = np.arange(len(a)) - (np.cumsum(degree) - degree)[a]
    return np.r_[0, np.cumsum(degree.clip(0, kept))], nearest[rank < kept]


def _cases(tested: Mask, first: int = 0) -> Indices:
    """Return the pairs above the diagonal as cases, from a matrix's rows from ``first`` on."""
    a, b = np.nonzero(np.triu(tested, first + 1))
    return np.column_stack([a + first, b, np.full((len(a), 2), -1)])


def skeleton(tests: Tests, linked: Mask, required: Mask, max_given: int) -> Mask:
    """Unlink, in place, the pairs that some neighbours make independent.

    Sets of each size are drawn from the neighbours before any of that size was tried, so the order
    of the nodes does not matter (Colombo and Maathuis 2014).
    """
    bands = [slice(first, first + _BAND) for first in range(0, len(linked), _BAND)]
    if not len(tests.codes):  # most pairs are plainly uncorrelated, and need not be listed
        for band in bands:
            least = -np.expm1(-tests.inflation[band] * tests.critical[0])
            linked[band] &= (tests.corr[band] ** 2 >= least * (1 - 1e-9)) | required[band]
    near = np.zeros(len(linked) + 1, np.int64), np.empty(0, np.int64)
    for size in range(max_given + 1):
        if size:
            near = _neighbours(tests, linked, np.nonzero(linked)[0], size)
        for band in bands:
            cases = _cases(linked[band] & ~required[band], band.start)
            apart = cases[least_dependence(tests, *near, cases, size, size, 0.0) <= 0]
            linked[apart[:, 0], apart[:, 1]] = linked[apart[:, 1], apart[:, 0]] = False
    return linked


def oriented(tests: Tests, linked: Mask, allowed: Mask, max_given: int) -> Pattern:
    """Direct the arcs that have one ``allowed`` way, then colliders, then what those imply.

    Two nodes collide at a shared neighbour if the set that best separates them lacks it (Ramsey
    2016). The first set found would often be the empty one, for want of power. The clearest
    colliders go first, and one that contradicts them is passed over.
    """
    a, b = np.nonzero(linked)
    pattern = Pattern(len(linked), zip(a.tolist(), b.tolist(), strict=True))
    for parent, child in np.column_stack([a, b])[~allowed[a, b]].tolist():
        pattern.orient([parent], child)
    triples = np.array(list(pattern.unshielded()), np.int64).reshape(-1, 3)
    cases = np.column_stack([triples, np.full(len(triples), -1)])
    near = _neighbours(tests, linked, triples[:, :2], max_given)
    without = least_dependence(tests, *near, cases, 0, max_given, -np.inf)
    cases, without = cases[without <= 0][:, [0, 1, 3, 2]].copy(), without[without <= 0]
    margin = least_dependence(tests, *near, cases, 0, max(max_given - 1, 0), -np.inf) - without
    for first, second, _, middle in cases[np.argsort(-margin)[: np.sum(margin > 0)]].tolist():
        pattern.orient([first, second], middle)
    pattern.complete()
    return pattern


def blankets(tests: Tests, most: int) -> Mask:
    """Return the pairs that are in each other's Markov blanket of at most ``most`` nodes."""
    # With 2 samples and no weight, a Gaussian gain is -log(1 - r²).
    score = Multinomial(tests.codes, 0) if len(tests.codes) else Gaussian(tests.corr, 2, 0)

    def excess(node: int, blanket: list[int]) -> Vector:
        """Return each node's deviance, given the rest of the blanket, over the critical one."""
        deviance = np.abs(score.gains(node, blanket)) / tests.inflation[node]
        if isinstance(score, Multinomial):
            dof = (tests.levels - 1) * (tests.levels[node] - 1) * score.n_cells(blanket)
            dof[blanket] /= tests.levels[blanket]
            deviance *= 2 * (dof <= MOST_DOF)
            index: Indices = np.clip(dof, 1, MOST_DOF).astype(np.int64)
        else:
            index = np.full(len(deviance), len(blanket))
            index[blanket] -= 1
        deviance[node] = 0
        return deviance / tests.critical[index]

    member = np.zeros(tests.inflation.shape, bool)
    for node in range(len(member)):
        blanket: list[int] = []
        ratio = excess(node, blanket)
        while len(blanket) < most:
            outside = ratio.copy()
            outside[blanket] = 0
            if outside[best := int(outside.argmax())] <= 1:
                break
            blanket.append(best)
            ratio = excess(node, blanket)
        while blanket and ratio[blanket].min() <= 1:
            del blanket[int(ratio[blanket].argmin())]
            ratio = excess(node, blanket)
        member[node, blanket] = True
    return member & member.T
