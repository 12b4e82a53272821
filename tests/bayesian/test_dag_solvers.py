from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from dag_support import all_dags, parents_of
from scipy import stats

from syntrophy._solvers.dags import independence
from syntrophy._solvers.dags.classes import Pattern
from syntrophy._solvers.dags.climb import Search
from syntrophy._solvers.dags.scores import ConditionalGaussian, Gaussian, Multinomial


def listed(pattern):
    return set(zip(*(end.tolist() for end in pattern.arcs()[:2]), strict=True))


def test_a_class_is_the_union_of_the_graphs_with_its_skeleton_colliders_and_known_arcs():
    classes = defaultdict(list)
    for dag in all_dags(4):
        skeleton = frozenset(map(frozenset, dag))
        colliders = frozenset(
            (pair, child)
            for child, own in enumerate(parents_of(dag, 4))
            for pair in combinations(own, 2)
            if frozenset(pair) not in skeleton
        )
        classes[skeleton, colliders].append(dag)
    assert (len(all_dags(4)), len(classes)) == (543, 185)

    for members in classes.values():
        for dag in members:
            for known in [set(), *map(set, combinations(dag, 1)), *map(set, combinations(dag, 2))]:
                pattern = Pattern.of_dag(parents_of(dag, 4), lambda *arc, k=known: arc in k)
                assert listed(pattern) == set().union(*(m for m in members if known <= m))


def scores(n_nodes=6, seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.eye(n_nodes) + rng.normal(size=(n_nodes,) * 2) * (rng.random((n_nodes,) * 2) < 0.25)
    values = stats.zscore(mixing @ rng.normal(size=(n_nodes, 300)), axis=1)
    codes = np.digitize(values, [-0.4, 0.4])
    codes[1] = codes[1] > 0
    discrete = np.arange(n_nodes) < 2
    return [
        Gaussian(np.corrcoef(values), 300, 2.5),
        Multinomial(codes, 2.5),
        Multinomial(codes, 0, prior=2),
        ConditionalGaussian(values, codes * discrete[:, None], discrete, 2.5),
    ]


@pytest.mark.parametrize("score", scores())
@pytest.mark.parametrize("parents", [[], [3], [0, 4, 2]])
def test_gains_are_differences_of_local_scores(score, parents):
    changed = [score.local(5, sorted(set(parents) ^ {k})) for k in range(5)]

    gains = score.gains(5, parents)[:5]

    np.testing.assert_allclose(gains, np.array(changed) - score.local(5, parents), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_ends_acyclic_where_no_single_move_helps(seed):
    n, score = 12, scores(12, seed)[0]
    search = Search(score, np.zeros((n, n)), np.zeros((n, n), bool), [[] for _ in range(n)], n)

    search.run(5, 2, np.random.default_rng(0))

    def total(dag):
        links = np.zeros((n, n))
        links[tuple(zip(*dag, strict=True))] = 1
        if np.linalg.matrix_power(links, n).any():
            return -np.inf
        return sum(score.local(*own) for own in enumerate(parents_of(dag, n)))

    dag = {(a, b) for b, own in enumerate(search.parents) for a in own}
    others = [dag ^ {(a, b)} for a in range(n) for b in range(n) if a != b]
    others += [dag ^ {(a, b), (b, a)} for a, b in dag]
    assert -np.inf < max(map(total, others)) <= total(dag) + 1e-5


def test_the_g_test_is_scipys_summed_over_the_levels_given():
    codes = scores()[1].codes
    tables = [stats.contingency.crosstab(*codes[1:3, codes[0] == k]).count for k in range(3)]
    expected = sum(stats.chi2_contingency(t, False, "log-likelihood").statistic for t in tables)

    found = independence._table_deviance(codes, codes.max(axis=1) + 1, np.arange(3))

    assert found == pytest.approx(expected)
