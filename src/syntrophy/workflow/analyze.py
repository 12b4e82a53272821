"""Add centralities, hubs, modules and global properties to a network."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from syntrophy._resample.engine import single_threaded_blas
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.core.network import FITTED_MODULE, Network, stack_groups
from syntrophy.core.notes import collecting_notes, note, notes_about
from syntrophy.core.result import Run
from syntrophy.topology import CENTRALITIES, ORBITS, Topology
from syntrophy.topology.mixing import assortativity, power_law_fit
from syntrophy.topology.modules import CITATIONS
from syntrophy.topology.ties import distances
from syntrophy.workflow.record import context_of

AnyNetwork = TypeVar("AnyNetwork", bound=Network)

_NOTE_SUBJECT = "Analysis"
_GRAPHLET_TABLES = ("graphlet_orbits", "graphlet_correlations")
_RESAMPLED = (
    "hub_frequency",
    "hub_support",
    *(f"{name}_{end}" for name in CENTRALITIES for end in ("low", "high")),
)


def analyze(
    network: AnyNetwork, *, seed: int | None = None, workers: int | None = None, **settings: Any
) -> AnyNetwork:
    """Return the network with centralities, hubs and modules in ``nodes``, and ``properties``.

    Each group's network is analysed on its own. Analysing again replaces the earlier analysis.

    Parameters
    ----------
    seed
        For Louvain and Leiden modules; by default the seed of the fit.
    workers
        Cores to use; all by default.
    **settings
        Those of ``syntrophy.topology.Topology``, such as ``modules="leiden"``.
    """
    if not isinstance(network, Network):
        raise InputError(
            f"analyze takes a network, not a {type(network).__name__}. Call fit first."
        )
    if network.run.method == "imported" and (network.edges["estimate"] == 1).all():
        settings.setdefault("distance", "unweighted")  # else every path would have length 0
    topology = Topology(**settings)
    context = context_of(network.run.seed if seed is None else seed, workers)
    settings = {name: value for name, value in topology.describe().items() if name != "type"}
    parts = {name: network.group(name) for name in network.groups} or {"": network}
    with collecting_notes() as notes, single_threaded_blas():
        for name, part in parts.items():
            with notes_about(_NOTE_SUBJECT), notes_about(name or None):
                parts[name] = _analyzed(part, topology, context)
        done = stack_groups(parts) if network.groups else parts[""]
        nodes, earlier = done.nodes, network.run.options.get("analysis", settings)
        if any(earlier.get(name) != value for name, value in settings.items()):
            nodes = _without_outdated(nodes, network.run)
    keeps_own = FITTED_MODULE in nodes and topology.modules == "greedy"
    modules = network.run.method if keeps_own else topology.modules
    details = {
        name: table for name, table in network.details.items() if name not in _GRAPHLET_TABLES
    }
    return replace(
        network,
        run=_recorded(network.run, topology, modules, settings | {"seed": context.seed}, notes),
        nodes=nodes,
        properties=done.properties,
        details=details | dict(done.details),
    )


def _analyzed(network: Network, topology: Topology, context: Context) -> Network:
    graph, nodes = network.graph(), network.nodes
    found = topology.describe(graph, context.seed, context.workers)
    linked = distances(graph, topology.distance).undirected()
    if not linked.n_edges:
        note("With no edges there are no hubs or modules, and all centralities are 0.")
    n_linked, n_largest = np.count_nonzero(found.nodes["component"]), found.properties["lcc_size"]
    if topology.scope == "largest" and topology.hubs != ("degree",) and 2 * n_largest < n_linked:
        note(
            f"The largest component holds only {n_largest:,.0f} of the {n_linked:,} linked nodes, "
            "and the rest have no betweenness, closeness or eigenvector centrality. To rank all "
            "nodes, set scope to 'all' or hubs to 'degree'."
        )
    degree = np.bincount(np.concatenate([linked.source, linked.target]))
    properties = {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "modules": found.nodes["module"].max(),
        **found.properties,
    }
    properties["degree_exponent"], properties["degree_fit"] = power_law_fit(degree)
    for rank in (*network.taxonomy, *(["table"] if nodes["table"].nunique() > 1 else [])):
        category = pd.factorize(nodes[rank].mask(nodes[rank] == ""))[0].astype(np.int64)
        properties[f"assortativity_{rank}"] = assortativity(linked, category)
    details = {}
    if not np.isnan(found.orbits).any():
        counts = pd.DataFrame(found.orbits.astype(np.int64), nodes.index).add_prefix("orbit_")
        names = [f"orbit_{orbit}" for orbit in ORBITS]
        correlations = pd.DataFrame(
            found.graphlet_correlations, pd.Index(names, name="orbit"), names
        )
        details["graphlet_orbits"] = nodes[["feature", "table"]].join(counts)
        details["graphlet_correlations"] = correlations.reset_index()
    values = np.array(list(properties.values()), np.float64)
    return replace(
        network,
        nodes=nodes.assign(**found.nodes),
        properties=pd.DataFrame({"property": list(properties), "value": values}),
        details=details,
    )


def _without_outdated(nodes: pd.DataFrame, run: Run) -> pd.DataFrame:
    """Drop what was resampled under other analysis settings, and say what else rests on them."""
    if run.verb == "compare":
        note("The tests used the earlier analysis settings. Give new ones to compare as analysis.")
    if outdated := [name for name in _RESAMPLED if name in nodes]:
        note(
            "Dropped the nodes' intervals and hub shares, which rested on the earlier analysis "
            f"settings. Give new ones to {run.verb} as analysis."
        )
    return nodes.drop(columns=outdated)


def _recorded(
    run: Run, topology: Topology, modules: str, settings: dict[str, Any], notes: list[str]
) -> Run:
    """Return the run with this analysis in place of any earlier one."""
    steps = [step for step in run.steps if not step.startswith(("Hubs are ", "Modules are "))]
    citations = [work for work in run.citations if work not in CITATIONS.values()]
    earlier = [text for text in run.notes if not text.startswith(f"{_NOTE_SUBJECT}: ")]
    return replace(
        run,
        options={**run.options, "analysis": settings},
        steps=(
            *steps,
            topology.hub_sentence(),
            f"Modules are found by the {modules} method.",
        ),
        citations=tuple(filter(None, [*citations, CITATIONS.get(modules)])),
        notes=tuple(dict.fromkeys([*earlier, *notes])),
    )
