"""Results that the report's tests share."""

import numpy as np
import pandas as pd
import pytest

import syntrophy as sy
from syntrophy.core.result import Run


@pytest.fixture(scope="session")
def study():
    return sy.simulate(samples=200, features=50, graph="scale-free", seed=2).study


@pytest.fixture(scope="session")
def network(study):
    return sy.analyze(sy.fit(study, workers=1))


@pytest.fixture(scope="session")
def two_groups():
    return sy.simulate(samples={"well": 200, "ill": 200}, features=30, rewired=3, seed=1).study


@pytest.fixture(scope="session")
def comparison(two_groups):
    result = sy.compare(two_groups, by="group", permutations=99, workers=1)
    assert len(result.differential_edges)
    return result


@pytest.fixture(scope="session")
def empty():
    result = sy.fit(sy.simulate(samples=20, features=30, graph="null").study, workers=1)
    assert result.edges.empty
    return result


@pytest.fixture(scope="session")
def network_of():
    """Make a network of numbered nodes from its pairs, with nothing but the required columns."""

    def make(n, pairs, estimate=0.5, ids=None, **fields):
        ids = np.array(ids or [f"N{k}" for k in range(n)], dtype=object)
        source, target = ids[np.reshape(pairs, (-1, 2)).astype(int).T]
        edges = pd.DataFrame({"source": source, "target": target, "estimate": estimate})
        return sy.Network(
            run=Run("read", "imported"),
            nodes=pd.DataFrame({"feature": ids, "table": "taxa"}),
            edges=edges.assign(source_table="taxa", target_table="taxa"),
            **fields,
        )

    return make


@pytest.fixture(scope="session")
def large(network_of):
    """2,000 nodes in 20 planted modules of 100, with over 10,000 edges."""
    rng = np.random.default_rng(0)
    source = rng.integers(2000, size=10_800)
    inside = source // 100 * 100 + rng.integers(100, size=len(source))
    target = np.where(rng.random(len(source)) < 0.93, inside, rng.permutation(source))
    pairs = np.unique(np.sort(np.column_stack([source, target])[source != target]), axis=0)
    assert len(pairs) > 10_000
    return network_of(2000, pairs, rng.normal(0.25, 0.2, len(pairs)).clip(-1, 1))
