"""Use report.html in a real browser. Every page must stay free of errors and of requests."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import SHARED, needs_shared

import syntrophy as sy
from syntrophy.report.page import render

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
expect.set_options(timeout=20_000)

VIEWER = "document.querySelector('.viewer').viewer"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM)
        yield launched
        launched.close()


@pytest.fixture
def open_report(browser, tmp_path):
    page, problems = browser.new_page(viewport={"width": 1280, "height": 1000}, offline=True), []
    file = tmp_path / "report.html"
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("console", lambda m: m.type in ("error", "warning") and problems.append(m.text))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url == file.as_uri() or problems.append(r.url))

    def open_(result):
        file.write_text(render(result), "utf-8")
        page.goto(file.as_uri())
        page.wait_for_function(
            f"() => !document.querySelector('.viewer') || {VIEWER}.document.is_idle"
        )
        return page

    yield open_
    page.close()
    assert problems == []


def edges_drawn(page):
    """Count, for each panel, the lines handed to BokehJS."""
    count = "canvas.strokes.reduce((sum, lines) => sum + lines.data.x.length, 0)"
    return page.evaluate(f"{VIEWER}.canvases.map((canvas) => {count})")


def point_at(page, feature):
    holder = page.locator(".panel > div").first
    holder.scroll_into_view_if_needed()
    across, down = page.evaluate(
        f"""(id) => {{
            const {{ camera, scene, unit }} = {VIEWER}.canvases[0], node = scene.id.indexOf(id);
            return [(scene.x[node] - camera.x.start) * unit, (camera.y.end - scene.y[node]) * unit];
        }}""",
        feature,
    )
    box = holder.bounding_box()
    page.mouse.move(box["x"] + across, box["y"] + down, steps=2)
    return box["x"] + across, box["y"] + down


def test_hovering_names_a_node_and_clicking_lists_its_neighbours(open_report, network):
    page, hub = open_report(network), network.nodes.loc[network.nodes["degree"].idxmax()]
    spot = point_at(page, hub["feature"])
    expect(page.locator(".bk-tooltip-content")).to_contain_text(f"Degree {hub['degree']:.0f}")
    page.mouse.click(*spot)
    expect(page.locator(".details")).to_contain_text(hub["feature"])
    expect(page.locator(".neighbours button")).to_have_count(int(hub["degree"]))


def test_search_finds_by_lineage_and_selects_on_enter(open_report, network):
    page, nodes = open_report(network), network.nodes
    phylum = nodes[network.taxonomy[0]].value_counts()
    page.fill(".search", phylum.index[0].upper())
    expect(page.locator(".details")).to_contain_text(f"{phylum.iloc[0]} taxa found")
    page.fill(".search", "T1")
    page.keyboard.press("Enter")
    degree = nodes.set_index("feature").loc["T1", "degree"]
    expect(page.locator(".neighbours button")).to_have_count(int(degree))
    page.fill(".search", "no such taxon")
    expect(page.locator(".details")).to_contain_text("0 taxa found")


def test_the_slider_hides_the_weakest_edges_and_reset_undoes_it_and_the_zoom(open_report, network):
    page, total = open_report(network), len(network.edges)
    unit = f"{VIEWER}.canvases[0].unit"
    before = page.evaluate(unit)
    assert edges_drawn(page) == [total]
    for criterion in ("q_value", "strength"):
        page.select_option(".criterion", criterion)
        page.fill(".cut", "50")
        assert abs(edges_drawn(page)[0] - total / 2) <= 2
    weakest = page.evaluate(f"Math.min(...{VIEWER}.canvases[0].edges.map((edge) => edge.share))")
    strength = network.edges["estimate"].abs()
    assert weakest * strength.max() == pytest.approx(strength.median(), abs=0.02)
    page.click(".closer")
    assert page.evaluate(unit) == pytest.approx(1.5 * before)
    page.click(".reset")
    assert edges_drawn(page) == [total]
    assert page.evaluate(unit) == pytest.approx(before)


def test_tables_sort_filter_and_page(open_report, network):
    table, edges = open_report(network).locator("[data-title=Edges]"), network.edges
    column = table.locator("th").all_inner_texts().index("Estimate") + 1
    cell = table.locator(f"td:nth-child({column})").first
    for extreme in (edges["estimate"].min(), edges["estimate"].max()):
        table.get_by_role("button", name="Estimate").click()
        shown = float(cell.inner_text().replace("\N{MINUS SIGN}", "-"))
        assert shown == pytest.approx(extreme, abs=1e-3)
    table.locator(".next").click()
    expect(table.locator(".pager span")).to_have_text(f"11\N{EN DASH}20 of {len(edges)}")
    name = table.locator("td").first.inner_text()
    table.locator("input").fill(name)
    rows = table.locator("tbody tr").all_inner_texts()
    assert rows
    assert all(word in row for row in rows for word in name.split())


def test_a_comparison_switches_between_groups_and_differences(open_report, comparison):
    page, sizes = open_report(comparison), comparison.edges["group"].value_counts()
    assert edges_drawn(page) == [sizes[name] for name in comparison.groups]
    page.locator(".views").get_by_text("well").click()
    assert edges_drawn(page) == [sizes["well"]]
    page.locator(".views").get_by_text("Differences").click()
    assert edges_drawn(page) == [len(comparison.differential_edges)]
    expect(page.locator(".legend")).to_contain_text("Higher in well")
    expect(page.locator("[data-title=Edges] .pager")).to_contain_text(f"of {sizes.sum()}")


def test_an_empty_network_explains_itself(open_report, empty):
    page = open_report(empty)
    expect(page.locator("#findings")).to_contain_text("has no edge")
    expect(page.locator("[data-title=Nodes] tbody tr")).to_have_count(10)


def test_two_thousand_nodes_can_be_searched(open_report, large):
    page = open_report(large)
    page.fill(".search", "N1234")
    page.keyboard.press("Enter")
    degree = (large.edges[["source", "target"]] == "N1234").to_numpy().sum()
    expect(page.locator(".neighbours button")).to_have_count(int(degree))
    assert edges_drawn(page) == [len(large.edges)]


def check_names_stay_text(page, ids):
    page.check(".alone")
    for name in ids:
        page.fill(".search", name)
        page.keyboard.press("Enter")
        expect(page.locator(".details strong")).to_have_text(name)
    page.wait_for_function(f"() => {VIEWER}.document.is_idle")
    point_at(page, ids[0])
    expect(page.locator(".bk-tooltip-content")).to_contain_text(ids[0])
    page.locator("[data-title=Nodes] th button").first.click()
    assert page.locator("main img, main script:not([type])").count() == 0


def test_markup_in_names_stays_text(open_report, network_of):
    ids = ["<img src=x onerror=alert(1)>", "</script><!--", "$$x^2$$", "@x {{ 1 }}", "__proto__"]
    page = open_report(network_of(5, [(0, 1), (1, 2), (2, 3)], ids=ids, directed=True))
    check_names_stay_text(page, ids)


@needs_shared
def test_awkward_feature_names_stay_text_from_file_to_page(open_report):
    study = sy.read(SHARED / "inputs" / "bad" / "awkward_feature_names.tsv")
    result = sy.fit(study, "clr-pearson", workers=1)
    check_names_stay_text(open_report(result), list(result.nodes["feature"]))
