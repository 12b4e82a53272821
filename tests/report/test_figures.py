from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection

import syntrophy as sy
from syntrophy.report import palette
from syntrophy.report.figures import figure_files
from syntrophy.report.names import short_names
from syntrophy.report.summary import findings


def legend(figure):
    return {
        part.get_title().get_text(): [text.get_text() for text in part.get_texts()]
        for part in figure.legends
    }


def names(axes):
    return [text for text in axes.texts if text.get_bbox_patch()]


def dots(axes):
    return [one for one in axes.collections if isinstance(one, PathCollection)]


def n_nodes(axes):
    return sum(len(one.get_offsets()) for one in dots(axes))


def test_signs_differ_in_dashes_and_the_legend_explains_every_mark(network):
    figure = network.plot()
    lines = [one for one in figure.axes[0].collections if isinstance(one, LineCollection)]
    drawn = {one.get_linestyle()[0][1] is not None: len(one.get_segments()) for one in lines}
    assert drawn == (network.edges["estimate"] < 0).value_counts().to_dict()
    parts = legend(figure)
    assert parts["Edges"] == ["Positive", "Negative"]
    assert parts["Nodes"] == ["Hub"]
    assert {"Degree", "Edge strength"} < parts.keys()


@pytest.mark.parametrize("options", [{}, {"labels": True}, {"width": 3.5}])
@pytest.mark.parametrize("name", ["network", "comparison"])
def test_nothing_collides_or_leaves_the_figure(request, name, options):
    figure = request.getfixturevalue(name).plot(**options)
    figure.draw_without_rendering()
    boxes = [part.get_window_extent() for part in figure.legends]
    for axes in figure.axes:
        own = [text.get_window_extent() for text in names(axes)]
        assert own
        centres = axes.transData.transform(np.vstack([one.get_offsets() for one in dots(axes)]))
        assert name == "comparison" or not any(box.count_contains(centres) for box in own)
        boxes += own
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_groups_are_drawn_on_one_layout_with_changed_pairs_marked(comparison):
    figure = comparison.plot()
    first, second = (dots(axes)[0].get_offsets() for axes in figure.axes)
    np.testing.assert_array_equal(first, second)
    assert len(figure.axes[0].collections[0].get_segments()) == len(comparison.differential_edges)
    assert len(comparison.plot(groups=["well"]).axes) == 1


def test_differences_are_drawn_by_the_group_where_they_are_higher(comparison):
    figure, edges = comparison.plot("differences"), comparison.differential_edges
    assert legend(figure)["Edges"] == ["Higher in group: ill", "Higher in well"]
    solid = figure.axes[0].collections[0]
    assert solid.get_linestyle()[0][1] is None
    assert len(solid.get_segments()) == (edges["estimate_ill"] > edges["estimate_well"]).sum()


def test_an_excerpt_shows_fewer_nodes_with_the_whole_networks_statistics(network):
    hub = network.nodes.loc[network.nodes["degree"].idxmax()]
    assert n_nodes(network.plot(around=hub["feature"]).axes[0]) == hub["degree"] + 1
    figure = network.plot(top=3)
    assert n_nodes(figure.axes[0]) == 3
    assert legend(figure)["Degree"][-1] == f"{hub['degree']:.0f}"


def test_samples_take_colour_and_shape_from_metadata_by_id(two_groups):
    study = two_groups.subset(two_groups.samples[170:220])
    sheet = study.metadata.assign(age=np.arange(400.0)).iloc[::-1]
    result = sy.fit(study, "bray-curtis", workers=1)
    figure = result.plot(color="age", shape="group", metadata=sheet)
    assert legend(figure)["Group"] == ["ill", "well"]
    assert legend(figure)["Age"][0] == "170 to 182"
    assert sorted(len(one.get_offsets()) for one in dots(figure.axes[0])) == [20, 30]


@pytest.fixture(scope="module")
def two_tables():
    study = sy.simulate(features=20, graph="random", omics={"metabolites": 15}).study
    return sy.fit(study, workers=1)


def test_each_line_across_tables_joins_the_names_of_an_edge(two_tables):
    left, right = two_tables.plot("across").axes
    at = [
        {y: label.get_text() for y, label in zip(a.get_yticks(), a.get_yticklabels(), strict=True)}
        for a in (left, right)
    ]
    drawn = {
        (at[0][line.get_ydata()[0]], at[1][line.get_ydata()[1]], line.is_dashed())
        for line in left.lines
        if line.get_linestyle() != "None"
    }
    name = short_names(two_tables.nodes, two_tables.taxonomy).set_index("feature")["name"]
    edges = two_tables.edges.query("source_table != target_table")
    assert len(edges) > 3
    assert drawn == {(name[e.source], name[e.target], e.estimate < 0) for e in edges.itertuples()}


def test_a_group_without_negative_edges_keeps_its_share_of_the_testability_map(comparison):
    figure = replace(comparison, edges=comparison.edges.query("estimate > 0")).plot("testability")
    figure.draw_without_rendering()
    assert all(axes.get_position().width > 0.3 for axes in figure.axes)


def test_edges_in_both_directions_lie_side_by_side(network_of):
    axes = network_of(3, [(0, 1), (1, 0), (1, 2)], directed=True).plot().axes[0]
    there, back, _ = axes.collections[0].get_segments()
    assert 2 < np.linalg.norm(there - back[::-1], axis=1).min() < 5


def test_an_evaluation_shows_and_ranks_its_methods():
    tried = {"samples": [30, 120], "replicates": 1, "scenario": {"features": 15}, "workers": 1}
    result = sy.evaluate(None, ["clr-pearson", "direct"], **tried)
    rows = result.recovery.query("sign == 'all'")
    recall = result.plot().axes[1].lines[1].get_ydata()
    np.testing.assert_array_equal(recall, rows.query("method == 'direct'")["recall"])
    best = rows.query("samples == 120").sort_values("f1").iloc[-1]
    assert findings(result)[0].startswith(
        f"With 120 samples, {best['method']} found {best['recall']:.0%} of"
    )
    bars = replace(result, recovery=result.recovery.query("samples == 120")).plot().axes[2].patches
    assert [bar.get_width() for bar in bars] == list(rows.query("samples == 120")["f1"])


def test_tables_differ_in_shape_as_well_as_colour(two_tables):
    figure = two_tables.plot()
    assert legend(figure)["Table"] == ["metabolites", "taxa"]
    assert len(dots(figure.axes[0])) == 2


def test_the_heat_map_holds_the_estimates_under_their_names(network_of):
    result = network_of(4, [(0, 1), (2, 3), (0, 3)], [0.5, -0.25, 0.125])
    axes = result.plot("heatmap").axes[0]
    row = {label.get_text(): k for k, label in enumerate(axes.get_yticklabels())}
    cells = axes.collections[0].get_array()
    assert cells[row["N2"], row["N3"]] == cells[row["N3"], row["N2"]] == -0.25
    assert cells.count() == 6


def test_files_cover_every_figure_that_applies(comparison, empty, study):
    kinds = {"network", "heatmap", "degree", "centrality", "testability"}
    assert figure_files(comparison, ["svg"]).keys() == {
        f"{kind}.svg" for kind in kinds | {"differences", "nulls"}
    }
    files = figure_files(empty, ["PNG", "pdf"])
    assert files["network.png"].startswith(b"\x89PNG")
    assert files["testability.pdf"].startswith(b"%PDF")
    tuned = sy.fit(study, "spiec-easi-mb", workers=1)
    line = tuned.plot("path").axes[0].lines[0]
    np.testing.assert_array_equal(line.get_ydata(), tuned.details["path"]["instability"])


def test_odd_names_stay_editable_text_in_the_same_bytes_each_time(network_of):
    ids = ["$x_1$ {a}\\b", "</text>]]>", "_first", "β é"]
    result, before = network_of(4, [(0, 1), (2, 3)], ids=ids, directed=True), dict(mpl.rcParams)
    first, second = (result.plot(labels=True).as_bytes("svg") for _ in range(2))
    assert first == second
    assert set(ids) <= {text.strip() for text in ElementTree.fromstring(first).itertext()}
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "heat"}, "Did you mean 'heatmap'"),
        ({"kind": "nulls"}, "no figure 'nulls' in this result"),
        ({"colour": "module"}, "Did you mean 'color'"),
        ({"color": "modul"}, "Did you mean 'module'"),
        ({"size": "table"}, "holds no numbers"),
        ({"around": "nobody"}, "no feature 'nobody'"),
        ({"top": "many"}, "'top'.*integer"),
        ({"top": 0}, "1 or more"),
    ],
)
def test_a_wrong_option_is_named(network, options, message):
    with pytest.raises(sy.InputError, match=message):
        network.plot(**options)


@pytest.mark.parametrize(
    "vision",
    [  # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ],
    ids=["protanopia", "deuteranopia"],
)
def test_colours_stay_apart_without_red_or_green(vision):
    def seen(color):
        return (vision @ np.array(mpl.colors.to_rgb(color)) ** 2.2).clip(0, 1) ** (1 / 2.2)

    for colors in (palette.CATEGORIES, (palette.POSITIVE, palette.NEGATIVE)):
        gaps = {(a, b): np.linalg.norm(seen(a) - seen(b)) for a, b in combinations(colors, 2)}
        assert min(gaps.values()) > 0.15, min(gaps, key=gaps.get)
