import numpy as np
import pytest
from dag_support import PLAIN, all_dags, arcs_of, parents_of, sampled, study_with
from examples.directed import cross
from scipy import special
from support import edge_set

import syntrophy as sy
from syntrophy.core.errors import InputError

MARKERS, TRANSCRIPTS, TRAITS = cross()
CROSS = study_with(genotypes=MARKERS, transcripts=TRANSCRIPTS, traits=TRAITS)


def test_a_shared_locus_directs_the_chain_that_leads_from_it():
    # M7 acts on a trait alone, so it is no shared locus.
    assert arcs_of(sy.fit(CROSS, "genotype-anchored")) == {"M1A", "AB", "BC", "CD"}


def test_qtlnet_keeps_only_the_loci_that_act_directly():
    network = sy.fit(CROSS, "qtlnet")

    likely = network.edges.query("direction > 0.7")
    assert set(likely["source"] + likely["target"]) == {"M1A", "AB", "BC", "CD", "M7D"}
    assert len(edge_set(network.edges)) == 5
    assert network.details["convergence"]["converged"].all()


def test_qtlnet_samples_the_posterior_that_enumeration_gives():
    rng, n, lod = np.random.default_rng(1), 60, 1.5
    markers, y = rng.binomial(2, 0.5, (2, n)), np.array(list(sampled("ab bc", n, 1, 0.45).values()))
    y[0] += 0.7 * markers[0]
    columns = np.vstack([y, markers, np.ones(n)])

    def fit(child, given):
        squares, dof = np.linalg.lstsq(columns[[*given, 5]].T, y[child])[1][0], n - len(given) - 1
        return -(n * np.log(squares / dof) + dof) / 2

    def bic(child, given):
        best = max(
            ([*given, m] for m in {3, 4} - set(given)), key=lambda g: fit(child, g), default=None
        )
        if best and fit(child, best) - fit(child, given) > lod * np.log(10):
            return bic(child, best)
        return fit(child, given) - len(given) * np.log(n) / 2

    totals = [sum(bic(*own) for own in enumerate(parents_of(dag, 3))) for dag in all_dags(3)]
    weights = special.softmax(totals)
    study = study_with(
        genotypes=dict(zip("MN", markers, strict=True)), y=dict(zip("012", y, strict=True))
    )

    settings = {"alpha": 1, "lod": lod, "sweeps": 2000, **PLAIN}
    edges = sy.fit(study, "qtlnet", settings=settings).edges.query("source_table == 'y'")

    assert len(edges) >= 3
    for edge in edges.itertuples():
        exact = weights @ [(int(edge.source), int(edge.target)) in dag for dag in all_dags(3)]
        assert edge.probability * edge.direction == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("method", ["genotype-anchored", "qtlnet"])
def test_unrelated_phenotypes_get_no_arc_and_genotypes_are_needed(method):
    study = study_with(genotypes=MARKERS, traits=sampled("a b c d e f", 300, seed=5))

    assert sy.fit(study, method).edges.empty
    with pytest.raises(InputError, match="genotypes=FILE"):
        sy.fit(study_with(traits=TRAITS), method)


def test_qtlnet_refuses_too_many_phenotypes():
    many = dict(enumerate(np.random.default_rng(0).normal(size=(31, 300))))

    with pytest.raises(InputError, match="at most 30 features"):
        sy.fit(study_with(genotypes=MARKERS, y={str(k): v for k, v in many.items()}), "qtlnet")


def test_a_shared_external_cause_is_no_edge_of_covariate_pc():
    values = sampled("ac ad de b f")
    study = study_with(first={k: values[k] for k in "cdef"}, given={k: values[k] for k in "ab"})

    assert arcs_of(sy.fit(study, "covariate-pc")) == {"ac", "ad", "de", "ed"}
    assert "cd" in arcs_of(sy.fit(study_with(first={k: values[k] for k in "cdef"}), "pc"))


def test_qtlnet_converges_on_a_dense_graph_of_strong_arcs():
    arcs = "ac bc cd bd de ae ef df fg cg gh eh hi fi ij gj"
    values = sampled(arcs, 1000, slope=0.6)
    genotypes = {"M": np.random.default_rng(1).binomial(2, 0.5, 1000)}

    network = sy.fit(study_with(genotypes=genotypes, y=values), "qtlnet")

    oriented = network.edges.query("oriented")
    assert edge_set(network.edges) == set(map(frozenset, arcs.split()))
    assert set(oriented["source"] + oriented["target"]) <= set(arcs.split())
    assert len(oriented) > 10
    assert network.details["convergence"]["converged"].all()
