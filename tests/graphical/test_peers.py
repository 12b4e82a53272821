"""The graphical methods against SpiecEasi, SPRING and NetCoMi."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SHARED, edge_set, needs_shared, reference, reference_matrix, study_of

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.measures.latent import LatentRank
from syntrophy.networks.graphical.subsamples import together
from syntrophy.prepare.pipeline import prepare

DATA = Path(__file__).parents[1] / "data" / "graphical"
COUNTS = pd.read_csv(DATA / "counts.tsv", sep="\t", index_col=0)
PEERS = pd.read_csv(DATA / "peers.tsv", sep="\t")
CONTEXT = Context(0)


def public(path):
    return pd.read_csv(SHARED / "data" / path, sep="\t", dtype=str).pipe(
        lambda table: table.set_index(table.columns[0]).T.astype(float)
    )


def prepared(frame, name):
    return prepare(study_of(frame), sy.presets()[name].method, CONTEXT)


def at_pairs(matrix, ids, pairs):
    return matrix[pd.Index(ids).get_indexer(pairs["a"]), pd.Index(ids).get_indexer(pairs["b"])]


def estimates(network, pairs):
    return at_pairs(network.graph().to_matrix(), network.nodes["feature"], pairs)


def jaccard(network, pairs):
    ours, theirs = edge_set(network.edges), edge_set(pairs, "a", "b")
    return len(ours & theirs) / len(ours | theirs)


@pytest.mark.parametrize(
    ("name", "column", "settings", "tolerance"),
    [
        ("spiec-easi-mb", "mb", {"penalty": 0.2}, 2e-3),
        ("spiec-easi-glasso", "glasso", {"penalty": 0.2}, 2e-3),
        ("spring", "spring", {"penalty": 0.2}, 2e-3),
        ("gcoda", "gcoda", {}, 0.01),
    ],
)
def test_estimates_match_the_peers_on_a_simulated_table(name, column, settings, tolerance):
    network = sy.fit(study_of(COUNTS), name, settings=settings)
    assert PEERS[column].abs().max() > 0.1
    assert estimates(network, PEERS) == pytest.approx(PEERS[column], abs=tolerance)


@pytest.mark.parametrize(("column", "rows"), [("latent", 120), ("latent_30", 30)])
def test_latent_correlations_match_mixedcca_with_and_without_projection(column, rows):
    matrix = LatentRank().matrix(prepared(COUNTS, "spring").take(np.arange(rows)), CONTEXT)
    assert at_pairs(matrix, COUNTS.columns, PEERS) == pytest.approx(PEERS[column], abs=2e-3)


@needs_shared
@pytest.mark.parametrize(
    ("name", "prefix", "column"),
    [
        ("spiec-easi-mb", "spieceasi_mb", "weight"),
        ("spiec-easi-glasso", "spieceasi_glasso", "partial_correlation"),
    ],
)
def test_spiec_easi_gives_the_stored_network(name, prefix, column):
    network = sy.fit(study_of(public("amgut1/counts.tsv")), name)
    stored, stars = (
        reference(f"{prefix}_edges").query("seed == 1"),
        reference(f"{prefix}_stars.json"),
    )
    path = network.details["path"]
    assert jaccard(network, stored) == 1
    assert estimates(network, stored) == pytest.approx(stored[column], abs=2e-3)
    assert list(path["penalty"]) == pytest.approx(stars["lambda"][: len(path)], abs=1e-9)
    assert list(path["edges"]) == pytest.approx(stars["edges_full_data"][: len(path)], rel=0.02)


@needs_shared
@pytest.mark.parametrize(
    ("name", "prefix", "draws"),
    [
        ("spiec-easi-mb", "spieceasi_mb", "spieceasi_seed1"),
        ("spiec-easi-glasso", "spieceasi_glasso", "spieceasi_seed1"),
        ("spring", "spring", "spring_seed1"),
    ],
)
def test_instability_matches_on_the_peers_own_subsamples(name, prefix, draws):
    method, data = sy.presets()[name].method, prepared(public("amgut1/counts.tsv"), name)
    subsamples = [
        data.take(np.array(rows)) for rows in reference("stars_subsamples.json.gz")[draws]
    ]
    whole, *parts = (method.path(part, CONTEXT, None) for part in [data, *subsamples])
    path = method.penalty.choose(whole, together(parts, 1)).details["path"]
    run = reference(f"{prefix}_stars.json")["runs"][0]
    assert path["chosen"].argmax() + 1 == run["chosen_index"]
    expected = run["instability"][: len(path["chosen"])]
    assert path["instability"] == pytest.approx(expected, abs=1e-3)


@needs_shared
def test_spring_gives_the_stored_network():
    network = sy.fit(study_of(public("amgut1/counts.tsv")), "spring")
    assert jaccard(network, reference("spring_edges").query("seed == 1")) >= 0.9


@needs_shared
def test_neighbourhoods_of_the_stored_latent_matrix_give_springs_weights():
    matrix, stored = reference_matrix("spring_latent_amgut1"), reference("spring_edges")
    method = sy.presets()["spring"].method
    path = method.path(prepared(public("amgut1/counts.tsv"), "spring"), CONTEXT, None)
    assert np.abs(path.matrix - matrix.to_numpy()).mean() < 0.003
    path.matrix = np.ascontiguousarray(matrix)
    graph = path.final(reference("spring_stars.json")["runs"][0]["chosen_lambda"])
    assert graph.n_edges == pytest.approx(519, rel=0.02)
    weights = at_pairs(graph.to_matrix(), matrix.columns, stored)
    assert weights == pytest.approx(stored["weight"], abs=2e-3)


@needs_shared
def test_latent_correlations_match_the_exact_stored_ones():
    frame, stored = reference_matrix("input_top50"), reference("spring_latent_top50")
    matrix = LatentRank().matrix(prepared(frame, "spring"), CONTEXT)
    assert at_pairs(matrix, frame.columns, stored) == pytest.approx(stored["r_final"], abs=2e-3)


@needs_shared
def test_two_tables_give_the_stored_network():
    tables = {
        name: study_of(public(f"hmp2/{name}.tsv").add_prefix(f"{name}:")).tables["taxa"]
        for name in ("bacteria", "proteins")
    }
    grid = {"penalty.penalties": 10, "penalty.min_ratio": 0.2}
    network = sy.fit(replace(study_of(COUNTS), tables=tables), "spiec-easi-mb", settings=grid)
    path, stars = network.details["path"], reference("spieceasi_multi_stars.json")
    assert list(path["penalty"]) == pytest.approx(stars["lambda"][: len(path)], abs=1e-9)
    assert list(path["edges"]) == pytest.approx(stars["edges_full_data"][: len(path)], rel=0.02)
    seed = {4: 2, 5: 1}[path["chosen"].argmax() + 1]
    stored = reference("spieceasi_multi_edges").loc[lambda edges: edges["seed"] == seed]
    assert jaccard(network, stored) >= 0.98
    assert estimates(network, stored) == pytest.approx(stored["weight"], abs=2e-3)


@needs_shared
def test_sparse_plus_low_rank_gives_the_stored_network():
    study = study_of(reference_matrix("input_top50"))
    network = sy.fit(study, "spiec-easi-slr", settings={"penalty.penalties": 10})
    chosen = network.details["path"].query("chosen")["penalty"].item()
    assert chosen == pytest.approx(reference("spieceasi_slr_stars.json")["lambda"][3], abs=1e-9)
    assert jaccard(network, reference("spieceasi_slr_edges")) >= 0.7


@needs_shared
def test_gcoda_chooses_the_stored_penalty_and_beats_the_stored_optimum():
    frame, stored = reference_matrix("input_top50"), reference_matrix("gcoda_precision").to_numpy()
    chosen = sy.fit(study_of(frame), "gcoda").details["path"].query("chosen")["penalty"].item()
    assert chosen == pytest.approx(reference("gcoda_path.json")["chosen_lambda"], abs=1e-9)
    path = sy.presets()["gcoda"].method.path(prepared(frame, "gcoda"), CONTEXT, None)
    path.final(chosen)
    ours = path._fit.sparse.to_matrix()

    def objective(precision):
        sums = precision.sum(axis=0)
        loss = np.vdot(path.matrix, precision) - np.linalg.slogdet(precision)[1]
        lost = sums @ path.matrix @ sums / sums.sum() - np.log(sums.sum())
        return loss - lost + chosen * np.abs(precision).sum()

    assert ours == pytest.approx(stored, abs=0.01)
    # The peer stops early, and so lacks a few of the weakest edges.
    assert objective(ours) < objective(stored)
    assert ours[np.abs(stored) > 1e-4].all()
