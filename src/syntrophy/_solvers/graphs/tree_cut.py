"""Clusters from the shape of a tree's branches (Langfelder, Zhang and Horvath 2008).

A branch is a cluster if it is large enough, its earliest members lie close together, and it joins
the rest of the tree well above them. A branch that is none is absorbed by the one that it joins.
"""

from dataclasses import dataclass

import numpy as np

from syntrophy._arrays import Indices, Matrix

# By depth of splitting: the most scatter in a core, as a share of the tree's range of heights.
_CORE_SCATTER = (0.64, 0.73, 0.82, 0.91, 0.95)


@dataclass
class _Branch:
    """``members`` are in order of joining; None once the branch has forked into clusters."""

    size: int
    members: list[int] | None


def dynamic_clusters(similarity: Matrix, min_size: int, depth: int) -> Indices:
    """Cluster by average linkage on 1 - similarity, which has a zero diagonal. 0 is no cluster."""
    from scipy.cluster import hierarchy

    n_nodes = len(similarity)
    condensed = np.concatenate([row[k + 1 :] for k, row in enumerate(similarity)], dtype=np.float64)
    tree = hierarchy.linkage(np.subtract(1, condensed, out=condensed), "average")
    floor = tree[max(round(0.05 * len(tree)), 1) - 1, 2]
    span = 0.99 * (tree[-1, 2] - floor)
    top, most_scatter = floor + span, floor + _CORE_SCATTER[depth] * span
    least_gap = 0.75 * (1 - _CORE_SCATTER[depth]) * span

    def is_distinct(members: list[int], height: float) -> bool:
        base = min_size / 2 + 1
        core = members[: int(base + np.sqrt(max(len(members) - base, 0)))]
        closeness = similarity[np.ix_(core, core)].sum(dtype=np.float64)
        scatter = 1 - closeness / (len(core) * (len(core) - 1))
        return bool(scatter <= most_scatter and height - scatter >= least_gap)

    def stands(branch: _Branch, height: float) -> bool:
        if branch.members is None:
            return True
        return branch.size >= min_size and height >= floor and is_distinct(branch.members, height)

    branches = {node: _Branch(1, [node]) for node in range(n_nodes)}
    clusters: list[list[int]] = []
    too_small: list[list[int]] = []
    for number, (left, right, height, _) in enumerate(tree[tree[:, 2] <= top], n_nodes):
        minor, major = sorted(map(branches.pop, (int(left), int(right))), key=lambda b: b.size)
        minor_stands = stands(minor, height)
        if minor_stands and stands(major, height):
            clusters += [branch.members for branch in (minor, major) if branch.members]
            major.members = None
        else:
            minor, major = (major, minor) if minor_stands else (minor, major)
            assert minor.members is not None
            if 1 < minor.size < min_size and is_distinct(minor.members, height):
                too_small.append(minor.members.copy())
            if major.members is not None:
                major.members += minor.members
        major.size += minor.size
        branches[number] = major
    clusters += [b.members for b in branches.values() if b.members and stands(b, top)]
    return _with_outliers(similarity, clusters, too_small, 1 - top)


def _with_outliers(
    similarity: Matrix, clusters: list[list[int]], too_small: list[list[int]], least: float
) -> Indices:
    """Give each node left over, or each small tight branch as one, to its nearest cluster."""
    labels = np.zeros(len(similarity), np.int64)
    if not clusters:
        return labels
    closeness = np.array([similarity[members].mean(axis=0) for members in clusters], np.float64)
    needed = np.empty(len(clusters))
    for number, members in enumerate(clusters):
        labels[members] = number + 1
        remotest = closeness[number, members].min() * len(members) / (len(members) - 1)
        needed[number] = min(remotest, least)
    left = labels == 0
    for members in too_small:
        closeness[:, members] = closeness[:, members].mean(axis=1, keepdims=True)
    nearest = closeness.argmax(axis=0)
    joins = left & (closeness.max(axis=0) > needed[nearest])
    return np.where(joins, nearest + 1, labels)
