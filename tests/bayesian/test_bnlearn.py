import json
from pathlib import Path

import pandas as pd
import pytest
from dag_support import PLAIN, arcs_of, study_with
from support import edge_set

import syntrophy as sy
from syntrophy._solvers.dags.classes import Pattern
from syntrophy.core.method import Context
from syntrophy.networks import HillClimb
from syntrophy.networks.bayesian.variables import categories
from syntrophy.prepare.pipeline import prepare

FOLDER = Path(__file__).parents[1] / "data" / "bayesian"
PEERS = json.loads((FOLDER / "peers.json").read_text())
SCORES = [
    ("gaussian", "gaussian", "bic-g"),
    ("discrete", "discrete", "bic"),
    ("discrete", "bdeu", "bde"),
    ("mixed", "mixed", "bic-cg"),
]


def study(kind):
    return study_with(values=pd.read_csv(FOLDER / f"{kind}.tsv", sep="\t"))


@pytest.mark.parametrize(("kind", "score", "name"), SCORES)
def test_its_graph_has_the_same_score_and_class_here(kind, score, name):
    method, peer = HillClimb(score=score, **PLAIN), PEERS[name]
    data = prepare(study(kind), method, Context(0))
    parents = [[int(a[1:]) for a, b in peer["dag"] if b == f"V{k}"] for k in range(9)]

    scorer = method.scorer(method.variables(data, Context(0)), data)

    total = sum(scorer.local(*own) for own in enumerate(parents))
    assert total == pytest.approx(peer["score"], rel=1e-6)
    discrete = categories(data)
    pattern = Pattern.of_dag(parents, lambda a, b: discrete[a] and not discrete[b])
    arcs = zip(*pattern.arcs()[:2], strict=True)
    assert {(f"V{a}", f"V{b}") for a, b in arcs} == set(map(tuple, peer["class"]))


@pytest.mark.parametrize(("kind", "score", "name"), SCORES)
def test_the_search_finds_its_class_or_a_better_one(kind, score, name):
    network = sy.fit(study(kind), HillClimb(score=score, alpha=1, **PLAIN))

    lead = network.details["search"]["score"].iloc[0] - PEERS[name]["score"]
    assert lead > -0.01
    assert lead > 0.01 or arcs_of(network) == set(map("".join, PEERS[name]["class"]))


@pytest.mark.parametrize("kind", ["gaussian", "discrete"])
@pytest.mark.parametrize("method", ["pc", "iamb"])
def test_the_tests_give_its_class(method, kind):
    network = sy.fit(study(kind), method, settings={"test": kind, "alpha": 0.01, **PLAIN})

    assert edge_set(network.edges) == set(map(frozenset, PEERS[f"{method} {kind}"]["class"]))
    # On the discrete table, its PC warns of colliders that contradict each other.
    peer = "iamb discrete" if kind == "discrete" else f"{method} {kind}"
    assert arcs_of(network) == set(map("".join, PEERS[peer]["class"]))
