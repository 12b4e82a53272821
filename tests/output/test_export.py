"""Every export is read back by a library that is not ours."""

import json
from dataclasses import replace

import igraph
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import syntrophy as sy


def triples(network):
    """Return each edge as its two ends, its group and its estimate."""
    edges = network.edges.assign(group=network.edges.get("group"))
    return {
        (ends(network, (e.source_table, e.source), (e.target_table, e.target)), e.group, e.estimate)
        for e in edges.itertuples()
    }


def ends(network, *nodes):
    return nodes if network.directed else frozenset(nodes)


def of_networkx(network, graph):
    named = {node: (data["table"], data["feature"]) for node, data in graph.nodes(data=True)}
    assert graph.is_directed() == network.directed
    assert set(named.values()) == set(zip(network.nodes.table, network.nodes.feature, strict=True))
    return {
        (ends(network, named[a], named[b]), data.get("group"), data["estimate"])
        for a, b, data in graph.edges(data=True)
    }


READERS = {
    "graphml": nx.read_graphml,
    "gexf": nx.read_gexf,
    "cyjs": lambda path: nx.cytoscape_graph(json.loads(path.read_text())),
}


@pytest.mark.parametrize("suffix", READERS)
def test_edges_join_the_right_nodes(any_network, tmp_path, suffix):
    if suffix == "cyjs":  # networkx wants a key that Cytoscape does not
        document = json.loads(any_network.export(tmp_path / "net.cyjs").read_text())
        items = [item["data"] for part in document["elements"].values() for item in part]
        assert len({item["id"] for item in items}) == len(items)
        for node in document["elements"]["nodes"]:
            node["data"]["value"] = node["data"]["id"]
        for edge in document["elements"]["edges"]:
            edge["data"]["key"] = edge["data"]["id"]
        graph = nx.cytoscape_graph(document)
    else:
        graph = READERS[suffix](any_network.export(tmp_path / f"net.{suffix}"))
    assert of_networkx(any_network, graph) == triples(any_network)


def test_the_graph_objects_hold_the_same_edges(any_network):
    assert of_networkx(any_network, any_network.to_networkx()) == triples(any_network)
    assert of_networkx(any_network, any_network.to_igraph().to_networkx()) == triples(any_network)


@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_nodes_are_keyed_on_ids_and_keep_typed_attributes(awkward, tmp_path, suffix):
    graph = READERS[suffix](awkward.export(tmp_path / f"net.{suffix}"))

    assert list(graph) == list(awkward.nodes["feature"])
    node = graph.nodes["=SUM(1)"]
    assert (node["genus"], node["hub"], node["module"]) == ("@genus<1>", True, 0)
    assert node["prevalence"] == awkward.nodes["prevalence"][1]
    assert "genus" not in graph.nodes["NA"]
    places = [data["viz"]["position"] if "viz" in data else data for data in graph.nodes.values()]
    assert len({(place["x"], place["y"]) for place in places}) == len(graph)
    assert all(data["weight"] == abs(data["estimate"]) for *_, data in graph.edges(data=True))


def test_igraph_reads_the_graphml_of_two_groups(grouped, tmp_path):
    graph = igraph.Graph.Read_GraphML(str(grouped.export(tmp_path / "net.graphml")))
    assert graph.vs["name"] == list(grouped.group("NA").nodes["feature"])
    assert graph.vs["prevalence_../=b"] == list(grouped.group("../=b").nodes["prevalence"])
    assert graph.es["group"] == list(grouped.edges["group"])


def test_characters_that_xml_forbids_are_spelt_out(awkward, tmp_path):
    nodes, edges = (t.replace("NA", "bell\a") for t in (awkward.nodes, awkward.edges))
    graph = nx.read_graphml(
        replace(awkward, nodes=nodes, edges=edges).export(tmp_path / "a.graphml")
    )
    assert graph.degree[r"bell\x07"] == 2


def test_a_workbook_holds_text_as_text(awkward, tmp_path):
    book = openpyxl.load_workbook(awkward.export(tmp_path / "net.xlsx"))

    assert book.sheetnames == ["edges", "nodes", "run"]
    assert [cell.value for cell in book["nodes"]["A"][1:]] == list(awkward.nodes["feature"])
    assert [c.value for c in book["edges"]["E"][1:]] == pytest.approx(list(awkward.edges.estimate))
    assert ("notes", "=A note <b>.") in book["run"].values
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}


def test_the_matrix_is_that_of_networkx(shared_ids, tmp_path):
    path = shared_ids.export(tmp_path / "net.csv", matrix=True)
    matrix = pd.read_csv(path, index_col=0)
    expected = nx.to_pandas_adjacency(shared_ids.to_networkx(), weight="estimate")
    assert list(matrix) == list(matrix.index) == list(expected)
    assert matrix.loc["bacteria:c", "fungi:a"] == pytest.approx(shared_ids.edges["estimate"][2])
    np.testing.assert_allclose(matrix, expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("net.grapml", {}, "Did you mean '.graphml'"),
        ("net.gexf", {"matrix": True}, "as .tsv or .csv"),
        ("net.tsv", {"matrix": True}, "Choose a group"),
        ("net.tsv", {"group": "c"}, "no group 'c'"),
    ],
)
def test_a_wrong_request_writes_nothing(grouped, tmp_path, name, options, message):
    with pytest.raises(sy.InputError, match=message):
        grouped.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
