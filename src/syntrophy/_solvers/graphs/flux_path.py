"""The best path between two metabolites that can carry flux at steady state."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from syntrophy._arrays import Indices, Mask, Matrix, Vector

_MOST_FLUX = 1000.0  # where a step of the path carries at least 1


class Steps(NamedTuple):
    """From a substrate to a product by a reaction, which runs in the ``direction`` 1 or -1."""

    start: Indices
    end: Indices
    reaction: Indices
    direction: Indices


def possible_steps(stoichiometry: Matrix, reversible: Mask, passable: Mask) -> Steps:
    """Return every step between passable metabolites."""
    steps = [
        (start, end, reaction, direction)
        for reaction, column in enumerate(stoichiometry.T * passable)
        for direction in (1, -1)[: 1 + int(reversible[reaction])]
        for start in np.flatnonzero(direction * column < 0)
        for end in np.flatnonzero(direction * column > 0)
    ]
    return Steps(*np.array(steps, np.int64).reshape(-1, 4).T)


def best_path(
    balanced: Matrix,
    reversible: Mask,
    steps: Steps,
    ends: tuple[int, int],
    costs: list[Vector],
    seconds: float,
) -> Indices | None:
    """Return the steps in order, or None. Each cost by reaction breaks the ties of those before.

    ``balanced`` has the rows of the stoichiometry whose net production must be zero. The unknowns
    are whether each step is taken, each reaction's flux, and each metabolite's place on the path,
    which rules out loops apart from it. Raises TimeoutError if a stage is not proved in time.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp

    n, r, m = len(steps.start), len(reversible), int(np.r_[steps.start, steps.end, ends].max()) + 1

    def of_steps(rows: Indices, count: int, weights: Any = True) -> Any:
        return sparse.csr_array((np.ones(n) * weights, (rows, np.arange(n))), shape=(count, n))

    leaving, entering = of_steps(steps.start, m), of_steps(steps.end, m)
    forward, backward = (of_steps(steps.reaction, r, steps.direction == way) for way in (1, -1))
    surplus, lowest, fluxes = np.zeros(m), -_MOST_FLUX * reversible, sparse.eye_array(r)
    surplus[list(ends)] = 1, -1
    rules: list[tuple[list[Any], Any, Any]] = [
        ([leaving - entering, None, None], surplus, surplus),
        ([entering, None, None], 0, 1.0 * (surplus < 1)),
        ([forward + backward, None, None], 0, 1),
        ([None, sparse.csr_array(balanced), None], 0, 0),
        ([sparse.diags_array(lowest - 1) @ forward, fluxes, None], lowest, np.inf),
        ([(_MOST_FLUX + 1) * backward, fluxes, None], -np.inf, _MOST_FLUX),
        ([m * sparse.eye_array(n), None, (leaving - entering).T], -np.inf, m - 1),
    ]
    heights = [next(b for b in blocks if b is not None).shape[0] for blocks, *_ in rules]
    low, high = (
        np.concatenate(
            [np.broadcast_to(rule[k], h) for rule, h in zip(rules, heights, strict=True)]
        )
        for k in (1, 2)
    )
    constraints = [LinearConstraint(sparse.block_array([rule[0] for rule in rules]), low, high)]
    bounds = Bounds(
        np.r_[np.zeros(n), lowest, np.zeros(m)], np.repeat([1, _MOST_FLUX, m], [n, r, m])
    )
    whole = np.repeat([1, 0], [n, r + m])
    options: Any = {"time_limit": seconds}
    taken = np.zeros(n, dtype=bool)
    for cost in (np.r_[own[steps.reaction], np.zeros(r + m)] for own in costs if own.any()):
        best = milp(
            cost, integrality=whole, bounds=bounds, constraints=constraints, options=options
        )
        if best.status == 2:
            return None
        if not best.success:
            raise TimeoutError
        constraints.append(LinearConstraint(cost[None], ub=round(best.fun)))
        taken = best.x[:n] > 0.5
    onward, path, at = {steps.start[k]: k for k in np.flatnonzero(taken)}, [], ends[0]
    while at != ends[1]:
        path.append(onward[at])
        at = steps.end[path[-1]]
    return np.array(path)
