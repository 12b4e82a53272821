"""Mutual information of binned columns, and its maximum over grids (Reshef et al. 2011).

Entropies are sums of k log k over counts, read from a table.
"""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel


@kernel
def sorted_runs(columns: Matrix, order: Indices) -> tuple[Indices, Indices]:
    """Return, for each row of ``columns`` in its ``order``, where its runs of ties end."""
    n_columns, n = columns.shape
    ends, n_runs = np.empty((n_columns, n), np.int64), np.zeros(n_columns, np.int64)
    for j in range(n_columns):
        for i in range(1, n + 1):
            if i == n or columns[j, order[j, i]] != columns[j, order[j, i - 1]]:
                ends[j, n_runs[j]] = i
                n_runs[j] += 1
    return ends, n_runs


@kernel
def _equipartition(ends: Indices, n_runs: int, n_bins: int, merged: Indices) -> int:
    """Merge runs into about ``n_bins`` equal bins; write their ends and return their number."""
    n, n_done, opened, start = ends[n_runs - 1], 0, 0, 0
    wanted = n / n_bins
    for run in range(n_runs):
        end = ends[run]
        if start > opened and abs(end - opened - wanted) >= abs(start - opened - wanted):
            merged[n_done], opened = start, start
            n_done += 1
            wanted = (n - start) / (n_bins - n_done)
        start = end
    merged[n_done] = n
    return n_done + 1


@kernel
def _bin(
    order: Indices, ends: Indices, n_runs: int, n_bins: int, k_log_k: Vector, label: Indices
) -> tuple[int, float]:
    """Write each sample's bin to ``label``; return the number of bins and n times their entropy."""
    bin_ends = np.empty(len(order), np.int64)
    n_used = _equipartition(ends, n_runs, n_bins, bin_ends)
    entropy, start = k_log_k[len(order)], 0
    for b in range(n_used):
        for i in range(start, bin_ends[b]):
            label[order[i]] = b
        entropy -= k_log_k[bin_ends[b] - start]
        start = bin_ends[b]
    return n_used, entropy


@kernel
def in_bins(
    order: Indices, ends: Indices, n_runs: Indices, n_bins: int, k_log_k: Vector
) -> tuple[Indices, Indices, Vector]:
    """Cut each column into bins of equal frequency; return the labels, and ``_bin``'s answers."""
    p, n = order.shape
    labels, used, entropy = np.empty((p, n), np.int64), np.empty(p, np.int64), np.empty(p)
    for j in range(p):
        used[j], entropy[j] = _bin(order[j], ends[j], n_runs[j], n_bins, k_log_k, labels[j])
    return labels, used, entropy


@kernel
def mutual_information(
    first: int,
    stop: int,
    labels: Indices,
    used: Indices,
    entropy: Vector,
    k_log_k: Vector,
    shared: Matrix,
) -> None:
    """Write the information, in nats, that these columns share with each later one.

    Only the samples above one column's lowest bin are counted, as zeros make that the largest.
    """
    p, n = labels.shape
    most = 1
    for j in range(p):
        most = max(most, used[j])
    sizes, cells = np.zeros((p, most), np.int64), np.zeros(most * most, np.int64)
    for k in range(first, p):
        for i in range(n):
            sizes[k, labels[k, i]] += 1
    rows, places = np.empty(n, np.uint64), np.empty(n, np.int64)
    for j in range(first, stop):
        n_above = 0
        for i in range(n):
            rows[n_above], places[n_above] = i, labels[j, i] * most
            n_above += labels[j, i] > 0
        for k in range(j, p if used[j] > 1 else 0):
            other = labels[k]
            for i in range(n_above):
                cells[np.uint64(places[i] + other[rows[i]])] += 1
            joint = k_log_k[n]
            for column in range(used[k]):
                lowest = sizes[k, column]
                for cell in range(most + column, used[j] * most, most):
                    lowest -= cells[cell]
                    joint -= k_log_k[cells[cell]]
                    cells[cell] = 0
                joint -= k_log_k[lowest]
            if used[k] > 1:
                shared[j, k] = shared[k, j] = max(entropy[j] + entropy[k] - joint, 0.0) / n


@kernel
def grid_scores(
    fixed: int,
    order: Indices,
    ends: Indices,
    n_runs: Indices,
    max_cells: float,
    clumps: int,
    k_log_k: Vector,
) -> Vector:
    """Return the best score of one column, in equal bins, with each other column, cut freely.

    MIC is the larger of this score and the one with the roles swapped.
    """
    p, n = order.shape
    best, most = np.zeros(p), int(max_cells / 2)
    label, cuts = np.empty(n, np.int64), np.empty(n + 1, np.int64)
    room = min(n, clumps * most) + 1
    below, least, cost = (
        np.empty((most + 1, room), np.uint32),
        np.empty((most, room)),
        np.empty(room),
    )
    for n_rows in range(2, most + 1):
        used, entropy = _bin(order[fixed], ends[fixed], n_runs[fixed], n_rows, k_log_k, label)
        n_columns = int(max_cells / n_rows)
        for k in range(p if used > 1 else 0):
            if k == fixed or entropy <= best[k] * n * np.log(2):
                continue
            n_cuts = _clumps(label, order[k], ends[k], n_runs[k], cuts)
            if n_cuts > clumps * n_columns:
                n_cuts = _equipartition(cuts, n_cuts, clumps * n_columns, cuts)
            _count_below(label, order[k], cuts, n_cuts, used, below)
            n_parts = min(n_columns, n_cuts)
            _least_entropy(below, used, n_cuts, n_parts, k_log_k, cost, least)
            for parts in range(2, n_parts + 1):
                information = (entropy - least[parts - 1, n_cuts]) / n
                best[k] = max(best[k], information / np.log(min(parts, used)))
    return best


@kernel
def _clumps(label: Indices, order: Indices, ends: Indices, n_runs: int, cuts: Indices) -> int:
    """List the only cuts worth making: between runs, unless both lie wholly in the same bin."""
    n_cuts, start, previous = 0, 0, -1
    for run in range(n_runs):
        end, current = ends[run], label[order[start]]
        for i in range(start + 1, end):
            if label[order[i]] != current:
                current = -1
                break
        n_cuts += (current != previous) | (current < 0)
        cuts[n_cuts - 1], previous, start = end, current, end
    return n_cuts


@kernel
def _count_below(
    label: Indices, order: Indices, cuts: Indices, n_cuts: int, n_bins: int, below: Indices
) -> None:
    """Count each bin's samples before each cut; row ``n_bins`` counts them all."""
    for b in range(n_bins + 1):
        for cut in range(n_cuts + 1):
            below[b, cut] = 0
    start = 0
    for cut in range(n_cuts):
        for i in range(start, cuts[cut]):
            below[np.uint64(label[np.uint64(order[i])]), cut + 1] += 1
        below[n_bins, cut + 1] = start = cuts[cut]
    for b in range(n_bins):
        total = 0
        for cut in range(n_cuts + 1):
            total += below[b, cut]
            below[b, cut] = total


@kernel
def _least_entropy(
    below: Indices,
    n_bins: int,
    n_cuts: int,
    n_parts: int,
    k_log_k: Vector,
    cost: Vector,
    least: Matrix,
) -> None:
    """Write to ``least[l, t]`` the least entropy left in l + 1 parts that end at cut t.

    Of the last row, only the end is written. Unsigned indices let the inner loops vectorise.
    """
    stop = np.uint64(n_cuts + 1)
    for parts in range(n_parts):
        for t in range(stop):
            least[parts, t] = np.inf
    for s in range(n_cuts):
        first = np.uint64(s + 1 if s == 0 or n_parts > 2 else n_cuts)
        base = below[n_bins, s]
        for t in range(first, stop):
            cost[t] = k_log_k[np.uint32(below[n_bins, t] - base)]
        for b in range(n_bins):
            base = below[b, s]
            for t in range(first, stop):
                cost[t] -= k_log_k[np.uint32(below[b, t] - base)]
        if s == 0:
            for t in range(first, stop):
                least[0, t] = cost[t]
            continue
        for parts in range(1, min(n_parts - 1, s + 1)):
            before = least[parts - 1, s]
            for t in range(first, stop):
                offer, held = before + cost[t], least[parts, t]
                least[parts, t] = offer if offer < held else held
        last = n_parts - 1
        least[last, n_cuts] = min(least[last, n_cuts], least[last - 1, s] + cost[n_cuts])
