import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import syntrophy as sy

IDS = ["001", "NA", "c", "d"]
MATRIX = pd.DataFrame(
    [[1, 0.5, 0, -0.25], [0.5, 1, 0.125, 0], [0, 0.125, 1, 0], [-0.25, 0, 0, 1]], IDS, IDS
)
EDGES = {("001", "NA"): 0.5, ("001", "d"): -0.25, ("NA", "c"): 0.125}


def estimates(network, columns=()):
    found = {}
    for edge in network.edges.to_dict("records"):
        ends = [
            (*(edge[name.format(end)] for name in columns), edge[end]) if columns else edge[end]
            for end in ("source", "target")
        ]
        key = tuple(ends if network.directed else sorted(ends))
        found[(*key, edge["group"]) if network.groups else key] = edge["estimate"]
    assert len(found) == len(network.edges)
    return found


@pytest.mark.parametrize("name", ["net.graphml", "net.tsv", "net.csv"])
def test_an_export_reads_back(any_network, tmp_path, name):
    found = sy.read_network(any_network.export(tmp_path / name))
    assert (found.kind, found.directed) == (any_network.kind, any_network.directed)
    assert found.groups == any_network.groups
    assert estimates(found, ["{}_table"]) == estimates(any_network, ["{}_table"])
    assert sorted(found.edges["q_value"]) == sorted(any_network.edges["q_value"])
    if name.endswith("graphml"):
        columns = ["feature", "table", "genus", "prevalence"]
        pd.testing.assert_frame_equal(found.nodes[columns], any_network.nodes[columns])


def test_the_edges_of_a_saved_result_read_back(shared_ids, tmp_path):
    found = sy.read_network(shared_ids.save(tmp_path / "out", report=False) / "edges.tsv")
    assert estimates(found, ["{}_table"]) == estimates(shared_ids, ["{}_table"])


def test_an_exported_matrix_reads_back(awkward, directed, tmp_path):
    for network in (awkward, directed):
        path = network.export(tmp_path / "net.tsv", matrix=True)
        found = sy.read_network(path, directed=network.directed)
        assert (found.kind, estimates(found)) == (network.kind, estimates(network))


@pytest.mark.parametrize(
    "text",
    [
        MATRIX.to_csv(),
        MATRIX.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        MATRIX.to_csv(sep=" ", index_label=False),
        MATRIX.to_csv(sep="\t", index=False),
        "Correlations\n\n" + MATRIX.iloc[::-1].to_csv(sep="\t", index_label="#OTU ID"),
        MATRIX.rename(columns={"001": "X001"}).assign(remark="text").to_csv(),
        MATRIX.where(np.tri(4) > 0).to_csv(),
        (MATRIX * np.tri(4).T).to_csv(),
        "Source,Target,Weight\n001,NA,0.5\nd,001,-0.25\nNA,c,0.125\n",
        '"","v1","v2","asso","diss"\n"1","001","NA",0.5,1\n"2","001","d",-0.25,1\n"3","NA","c",0.125,1',
        "from;to;rho\n001;NA;0,5\nNA;001;0,5\nc;c;1\n001;d;-0,25\nNA;c;0,125\n",
        "001 NA 0.5\n001 d -0.25\nNA c 0.125\n",
    ],
)
def test_matrices_and_edge_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "net.txt").write_text(text)
    assert estimates(sy.read_network(tmp_path / "net.txt")) == EDGES


def test_workbooks_frames_and_other_libraries_graphml(tmp_path):
    graph = nx.Graph((*pair, {"weight": value}) for pair, value in EDGES.items())
    nx.write_graphml(graph, tmp_path / "networkx.graphml")
    numbered = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    numbered.write_graphml(str(tmp_path / "igraph.graphml"))
    MATRIX.to_excel(tmp_path / "net.xlsx")
    for source in [MATRIX, nx.to_pandas_edgelist(graph), *tmp_path.iterdir()]:
        assert estimates(sy.read_network(source)) == EDGES


def test_graphml_defaults_and_mixed_types(tmp_path):
    graph = nx.Graph([("a", "b", {"weight": 1}), ("b", "c", {"weight": 0.5}), ("c", "d")])
    graph.graph["edge_default"] = {"weight": 0.25}
    nx.write_graphml(graph, tmp_path / "net.graphml")
    found = estimates(sy.read_network(tmp_path / "net.graphml"))
    assert found == {("a", "b"): 1, ("b", "c"): 0.5, ("c", "d"): 0.25}


def test_the_threshold_keeps_strong_associations_and_small_distances():
    assert estimates(sy.read_network(MATRIX, threshold=0.25)).keys() == {
        ("001", "NA"),
        ("001", "d"),
    }
    close = sy.read_network(1 - MATRIX, kind="dissimilarity", threshold=0.9)
    assert estimates(close) == {("001", "NA"): 0.5, ("NA", "c"): 0.875}


def test_a_users_network_is_analysed_drawn_and_saved(tmp_path):
    club = nx.karate_club_graph()
    network = sy.analyze(sy.read_network(nx.to_pandas_adjacency(club) / 10))
    assert list(network.nodes["degree"]) == [degree for _, degree in club.degree]
    assert network.plot().axes
    assert len(sy.load(network.save(tmp_path / "out")).edges) == 78


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((1 - MATRIX).to_csv(), "--kind dissimilarity"),
        (MATRIX.assign(c=[0.9, 0.125, 1, 0]).to_csv(), "001 and c have 0.9 and 0"),
        (MATRIX.to_csv().replace("0.125", "high"), "'high' where a number"),
        (MATRIX.drop(columns="d").to_csv(), "row but no column for 'd'"),
        (MATRIX.drop(index="d").to_csv(), "column but no row for d"),
        ("id,S1,S2\na,1,2\nb,3,4\n", "neither a square matrix"),
        ("source,target,r\na,b,0.5\nb,a,0.6\n", "b and a are linked twice"),
        ("source,target,r\na,b,0.5\nb,c,\n", "association of b and c cannot be nan"),
        ("source,target,r\na,b,0.5\nb,,1\n", "Edge 2 has no target"),
        ("source,target,p,score\na,b,0.5,2\n", "which of p, score"),
        ("source,target\n", "no nodes"),
        ("<graphml><graph>", "damaged"),
        (
            '<graphml><graph><node id="a"/><edge source="a" target="b"/></graph></graphml>',
            "listed: b",
        ),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, message):
    path = tmp_path / ("net.graphml" if text.startswith("<") else "net.csv")
    path.write_text(text)
    with pytest.raises(sy.InputError, match=f"{path.name}: .*{message}"):
        sy.read_network(path)


def test_edges_without_values_are_analysed_by_their_steps():
    path = sy.read_network(pd.DataFrame({"source": list("abc"), "target": list("bcd")}))
    assert sy.analyze(path).nodes.equals(sy.analyze(path, distance="unweighted").nodes)
    assert not sy.analyze(path).nodes.equals(sy.analyze(path, distance="signed").nodes)


def test_p_and_q_values_are_kept_under_their_usual_names():
    given = pd.DataFrame({"from": ["a"], "to": "b", "r": 0.5, "P Value": 0.01, "p.adj": 0.02})
    assert sy.read_network(given).edges[["p_value", "q_value"]].iloc[0].tolist() == [0.01, 0.02]


def test_the_ids_of_a_matrix_may_be_in_any_column():
    table = MATRIX.reset_index(drop=True)
    table.insert(2, "taxon", IDS)
    assert estimates(sy.read_network(table)) == EDGES
