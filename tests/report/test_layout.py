from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import Delaunay, KDTree

from syntrophy.topology.layout import positions


def xy_of(network, **options):
    return positions(network, **options)[["x", "y"]].to_numpy()


def test_the_seed_decides_the_layout(network):
    pd.testing.assert_frame_equal(positions(network), positions(network))
    assert not np.allclose(xy_of(network), xy_of(network, seed=1))


def test_groups_share_one_place_for_each_node(comparison):
    placed = positions(comparison)
    assert list(placed.columns) == ["feature", "table", "x", "y"]
    assert list(placed["feature"]) == list(comparison.group("ill").nodes["feature"])


@pytest.mark.parametrize(
    ("n", "pairs"),
    [
        (1, []),
        (30, []),
        (2, [(0, 1), (1, 0), (1, 1)]),
        (60, list(combinations(range(60), 2))),
        (200, [(0, k) for k in range(1, 200)]),
        (100, [(k, k + 1) for k in range(99)]),
        (400, [(k, k + 1) for k in range(0, 300, 2)]),
    ],
    ids=["one", "no edges", "loops", "complete", "star", "chain", "pairs"],
)
def test_no_two_nodes_coincide(network_of, n, pairs):
    xy = xy_of(network_of(n, pairs))
    assert np.isfinite(xy).all()
    assert not KDTree(xy).query_pairs(0.9)


def test_planted_modules_lie_apart(large):
    xy, module = xy_of(large), np.arange(2000) // 100
    gaps, nearest = KDTree(xy).query(xy, 6)
    assert (module[nearest[:, 1:]] == module[:, None]).mean() > 0.95  # 0.05 by chance
    assert gaps[:, 1].min() > 0.9


def test_small_components_are_packed_outside_the_large_one_in_a_near_square(network_of):
    ring = [(k, (k + step) % 60) for k in range(60) for step in (1, 2)]
    xy = xy_of(network_of(160, ring + [(k, k + 1) for k in range(60, 160, 2)]))
    assert (Delaunay(xy[:60]).find_simplex(xy[60:]) < 0).all()
    assert 0.7 < np.ptp(xy[:, 0]) / np.ptp(xy[:, 1]) < 1.6
    np.testing.assert_allclose(xy[60::2, 1], xy[61::2, 1], atol=1e-9)
