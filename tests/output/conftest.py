import numpy as np
import pandas as pd
import pytest

import syntrophy as sy
from syntrophy.core.network import stack_groups
from syntrophy.core.result import Run

AWKWARD = [
    "<script>alert(1)</script>",
    "=SUM(1)",
    "../x",
    "NA",
    "001",
    "1",
    "say \"hi\", & 'bye'",
    "-2+3",
    "'=quoted",
    "Ångström\tµ",
    "<r><t>rich</t></r>",
    "e0",
]


def ring(features, tables, shift=0.0, **fields):
    """Link each node to the next, leaving the last alone."""
    n = len(features)
    nodes = pd.DataFrame({"feature": features, "table": tables})
    nodes["genus"] = [None if k % 3 == 0 else f"@genus<{k}>" for k in range(n)]
    nodes["prevalence"] = np.linspace(0.1, 1, n) / 3 + shift
    nodes["abundance"] = np.nan
    nodes["hub"], nodes["module"] = np.arange(n) == 1, np.arange(n) // 4
    first, second = nodes.iloc[: n - 2], nodes.iloc[1 : n - 1]
    edges = pd.DataFrame(
        {
            "source": first["feature"].array,
            "target": second["feature"].array,
            "source_table": first["table"].array,
            "target_table": second["table"].array,
            "estimate": np.linspace(0.9, 0.2, n - 2) * (-1) ** np.arange(n - 2) / 1.1 + shift,
            "n": 30,
            "q_value": 10.0 ** -np.linspace(300, 2, n - 2),
        }
    )
    run = Run("fit", "direct", seed=0, notes=("=A note <b>.",))
    return sy.Network(run=run, edges=edges, nodes=nodes, taxonomy=("genus",), **fields)


@pytest.fixture
def awkward():
    return ring(AWKWARD, "taxa")


@pytest.fixture
def shared_ids():
    return ring(["a", "b", "c", "a", "b", "c"], ["bacteria"] * 3 + ["fungi"] * 3)


@pytest.fixture
def grouped():
    return stack_groups({"NA": ring(AWKWARD, "taxa"), "../=b": ring(AWKWARD, "taxa", 0.01)})


@pytest.fixture
def directed():
    network = ring(list("abcde"), "taxa", directed=True, kind="dissimilarity")
    edges = network.edges.assign(estimate=[0.0, 0.5, 2.5])
    back = edges.iloc[[2]].assign(source="d", target="c", estimate=3.0)
    return sy.Network(**vars(network) | {"edges": pd.concat([edges, back], ignore_index=True)})


@pytest.fixture(params=["awkward", "shared_ids", "grouped", "directed"])
def any_network(request):
    return request.getfixturevalue(request.param)
