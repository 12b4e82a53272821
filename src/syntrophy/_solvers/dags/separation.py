"""Learn a graph from tests of independence: the PC algorithm, and Markov blankets by IAMB."""

import numpy as np

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy._solvers.dags.classes import Pattern
from syntrophy._solvers.dags.independence import MOST_DOF, Tests, least_dependence
from syntrophy._solvers.dags.scores import Gaussian, Multinomial


def skeleton(tests: Tests, linked: Mask, required: Mask, max_given: int) -> Mask:
    """Unlink, in place, the pairs that some neighbours make independent.

    Sets of each size are drawn from the neighbours before any of that size was tried, so the order
    of the nodes does not matter (Colombo and Maathuis 2014).
    """
    for size in range(max_given + 1):
        a, b = np.nonzero(linked)
        start, tested = np.searchsorted(a, np.arange(len(linked) + 1)), (a < b) & ~required[a, b]
        none = np.full(np.count_nonzero(tested), -1)
        cases = np.column_stack([a[tested], b[tested], none, none])
        # The closest neighbours are the likeliest to separate, which ends a pair's search.
        nearest = b[np.lexsort((-np.abs(tests.corr[a, b]), a))] if size else b.copy()
        apart = cases[least_dependence(tests, start, nearest, cases, size, size, 0.0) <= 0]
        linked[apart[:, 0], apart[:, 1]] = linked[apart[:, 1], apart[:, 0]] = False
    return linked


def oriented(tests: Tests, linked: Mask, allowed: Mask, max_given: int) -> Pattern:
    """Direct the arcs that have one ``allowed`` way, then colliders, then what those imply.

    Two nodes collide at a shared neighbour if the set that best separates them lacks it (Ramsey
    2016). The first set found would often be the empty one, for want of power. The clearest
    colliders go first, and one that contradicts them is passed over.
    """
    a, b = np.nonzero(linked)
    start, b = np.searchsorted(a, np.arange(len(linked) + 1)), b.copy()
    pattern = Pattern(len(linked), zip(a.tolist(), b.tolist(), strict=True))
    for parent, child in np.column_stack([a, b])[~allowed[a, b]].tolist():
        pattern.orient([parent], child)
    triples = np.array(list(pattern.unshielded()), np.int64).reshape(-1, 3)
    cases = np.column_stack([triples, np.full(len(triples), -1)])
    without = least_dependence(tests, start, b, cases, 0, max_given, -np.inf)
    cases, without = cases[without <= 0][:, [0, 1, 3, 2]].copy(), without[without <= 0]
    margin = least_dependence(tests, start, b, cases, 0, max(max_given - 1, 0), -np.inf) - without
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
