"""Fit a grid of methods and preparations, and keep what most of them agree on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._resample.progress import progress
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.network import Network
from syntrophy.core.result import Run
from syntrophy.core.settings import Settings
from syntrophy.core.study import Study
from syntrophy.topology import Topology
from syntrophy.workflow.analyze import analyze
from syntrophy.workflow.comparison.agreement import adjusted_rand
from syntrophy.workflow.fit import fit
from syntrophy.workflow.labels import pair_labels
from syntrophy.workflow.presets import MethodLike, choose
from syntrophy.workflow.record import context_of

_MOST_VARIANTS = 200
_PAIR = ["source", "target", "source_table", "target_table"]
_NODE = ["table", "feature"]
_STEP = "The consensus keeps the edges that enough variants find with the same sign."

Variants = dict[str, tuple[MethodLike, dict[str, Any]]]


def sensitivity(
    study: Study,
    methods: Sequence[MethodLike] | MethodLike = ("direct", "spiec-easi-mb", "spring"),
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    min_support: float | None = None,
    analysis: Mapping[str, Any] | Topology | None = None,
    adjust: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
) -> Network:
    """Fit every method with every combination of settings, and return their analysed consensus.

    An edge's ``support`` is the share of variants that have it with the same sign, and its
    ``estimate`` is their median. ``details`` holds ``variants``, their pairwise ``agreement``, and
    their own ``variant_edges`` and ``variant_notes``. ``adjust``, ``seed`` and ``workers`` are as
    in ``fit``.

    Parameters
    ----------
    grid
        The values to try for each setting, such as ``{"filter.min_prevalence": [0.1, 0.3]}``. A
        setting applies to the methods that have it.
    min_support
        The support that an edge needs; by default, more than half.
    analysis
        Settings of ``analyze``, for the consensus and each variant.
    """
    if min_support is not None and not 0 < min_support <= 1:
        raise InputError(f"min_support must be above 0 and at most 1, not {min_support}.")
    context, topology = context_of(seed, workers), Topology(**dict(analysis or {}))
    variants = _variants(_values(methods), grid or {})
    quick = dict(topology) | {"connectivity": False, "graphlets": False}
    fits: dict[str, Network] = {}
    errors: dict[str, str] = {}
    with progress("Variants", len(variants)) as advance:
        for name, (method, settings) in variants.items():
            try:
                network = fit(study, method, settings=settings, adjust=adjust, **vars(context))
                fits[name] = replace(analyze(network, **quick), details={})
            except InputError as error:
                errors[name] = str(error)
            advance()
    _check_fits(fits, errors)

    first = next(iter(fits.values()))
    nodes = pd.concat([network.nodes for network in fits.values()], ignore_index=True)
    hub_share = nodes.groupby(_NODE, sort=False)["hub"].sum().to_numpy() / len(fits)
    nodes = nodes.drop_duplicates(_NODE, ignore_index=True).assign(hub_support=hub_share)
    edges = {name: _oriented(network, nodes) for name, network in fits.items()}
    every = pd.concat(edges, names=["variant", None]).reset_index(level=0).reset_index(drop=True)
    consensus = Network(
        run=_run(fits, errors, {"grid": _labels(grid or {}), "min_support": min_support}),
        details={
            "variants": _summaries(variants, fits, errors),
            "agreement": _agreement(fits, edges),
            "variant_edges": every,
            "variant_notes": pd.DataFrame(_own_notes(study, fits), columns=["variant", "note"]),
        },
        edges=_supported(every, len(fits), min_support, first.kind == "association"),
        nodes=nodes,
        taxonomy=tuple(dict.fromkeys(rank for one in fits.values() for rank in one.taxonomy)),
        kind=first.kind,
        directed=first.directed,
    )
    return analyze(consensus, **dict(topology))


def _values(values: Any) -> list[Any]:
    single = isinstance(values, str | Mapping | Settings) or not np.iterable(values)
    return [values] if single else list(values)


def _label(value: Any) -> str:
    """Return a short name for a setting's value: a part is its tag and what was set on it."""
    if isinstance(value, Settings):
        value = {"type": value.tag} | {
            key: getattr(value, key) for key in sorted(value.model_fields_set)
        }
    if not isinstance(value, Mapping):
        return getattr(value, "__name__", str(value))
    inner = ", ".join(f"{key}={_label(item)}" for key, item in value.items() if key != "type")
    return value.get("type", "") + (f"({inner})" if inner else "")


def _labels(grid: Mapping[str, Any]) -> dict[str, list[str]]:
    return {key: [_label(value) for value in _values(values)] for key, values in grid.items()}


def _variants(methods: list[MethodLike], grid: Mapping[str, Any]) -> Variants:
    """Name each distinct combination. A bad setting is refused now, before any work."""
    variants: Variants = {}
    distinct: list[Settings] = []
    fields = [type(choose(method).method).model_fields for method in methods]
    for key, values in grid.items():
        if not any(key.partition(".")[0] in own for own in fields):
            raise unknown("setting", key, sorted(set().union(*fields)), "these methods")
        if not _values(values):
            raise InputError(f"The grid has no value for {key!r}. Give at least one.")
    for method, own in zip(methods, fields, strict=True):
        keys = [key for key in grid if key.partition(".")[0] in own]
        for values in product(*(_values(grid[key]) for key in keys)):
            settings = dict(zip(keys, values, strict=True))
            if (chosen := choose(method, settings).method) in distinct:
                continue
            distinct.append(chosen)
            name = " ".join([_label(method), *(f"{k}={_label(v)}" for k, v in settings.items())])
            variants[f"{name} #{len(distinct)}" if name in variants else name] = method, settings
            if len(variants) > _MOST_VARIANTS:
                raise InputError(f"The grid has over {_MOST_VARIANTS} variants. Try fewer values.")
    if len(variants) < 2:
        raise InputError("There is nothing to vary. Give two methods, or a grid of settings.")
    return variants


def _check_fits(fits: Mapping[str, Network], errors: Mapping[str, str]) -> None:
    if len(fits) < 2:
        name, error = next(iter(errors.items()))
        raise InputError(f"Fewer than two variants could be fitted. {name}: {error}")
    kinds = {
        (network.kind, network.directed, "prevalence" in network.nodes): name
        for name, network in fits.items()
    }
    if len(kinds) > 1:
        raise InputError(
            f"{listing(kinds.values())} give different kinds of network, which have no consensus. "
            "Do not mix samples with features, distances with associations, or directed edges "
            "with undirected ones."
        )


def _oriented(network: Network, nodes: pd.DataFrame) -> pd.DataFrame:
    """Return the edges with their ends in the order of ``nodes``, so that pairs can be matched."""
    graph = replace(network, nodes=nodes).graph()
    pairs = pd.DataFrame(pair_labels(nodes, graph.source, graph.target))
    return pairs.assign(estimate=graph.estimate, n=network.edges["n"].to_numpy())


def _supported(
    every: pd.DataFrame, n_variants: int, min_support: float | None, signed: bool
) -> pd.DataFrame:
    by_sign = every.groupby([*_PAIR, (every["estimate"] < 0).rename("negative")], sort=False)
    edges = by_sign.agg(estimate=("estimate", "median"), n=("n", "min"), votes=("n", "size"))
    edges = edges.reset_index(level=_PAIR).reset_index(drop=True)
    opposed = edges.groupby(_PAIR, sort=False)["votes"].transform("sum") - edges["votes"]
    edges["support"], edges["opposed"] = edges["votes"] / n_variants, opposed / n_variants
    enough = edges["support"] > 0.5 if min_support is None else edges["support"] >= min_support
    edges = edges[enough & (edges["votes"] > opposed)].drop(columns="votes")
    closeness = edges["estimate"].abs() if signed else -edges["estimate"]
    return edges.iloc[np.lexsort((-closeness, -edges["support"]))].reset_index(drop=True)


def _summaries(
    variants: Variants, fits: Mapping[str, Network], errors: Mapping[str, str]
) -> pd.DataFrame:
    shown = ("nodes", "edges", "modules", "density", "positive_share", "modularity", "lcc_share")
    rows = []
    for name in variants:
        found = dict(fits[name].properties.to_numpy()) if name in fits else {}
        numbers = {key: found.get(key, np.nan) for key in shown}
        rows.append({"variant": name, **numbers, "error": errors.get(name)})
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def _agreement(fits: Mapping[str, Network], edges: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Compare each two variants on the nodes that both have."""
    modules, hubs, signs = {}, {}, {}
    for name, network in fits.items():
        nodes, own = list(zip(*(network.nodes[key] for key in _NODE), strict=True)), edges[name]
        modules[name] = dict(zip(nodes, network.nodes["module"], strict=True))
        hubs[name] = {node for node, hub in zip(nodes, network.nodes["hub"], strict=True) if hub}
        ends = [zip(own[f"{end}_table"], own[end], strict=True) for end in ("source", "target")]
        signs[name] = dict(zip(zip(*ends, strict=True), own["estimate"] < 0, strict=True))
    rows = []
    for a, b in combinations(fits, 2):
        shared = modules[a].keys() & modules[b].keys()
        one, two = ({pair for pair in signs[name] if shared.issuperset(pair)} for name in (a, b))
        both, order = one & two, sorted(shared)
        partitions = [np.array([modules[name][node] for node in order]) for name in (a, b)]
        rows.append(
            {
                "first": a,
                "second": b,
                "shared_nodes": len(shared),
                "shared_edges": len(both),
                "edge_jaccard": _share(len(both), len(one | two)),
                "same_sign": _share(sum(signs[a][e] == signs[b][e] for e in both), len(both)),
                "hub_jaccard": _share(len(hubs[a] & hubs[b]), len((hubs[a] | hubs[b]) & shared)),
                "module_ari": adjusted_rand(*partitions) if len(shared) > 1 else np.nan,
            }
        )
    return pd.DataFrame(rows)


def _share(part: int, total: int) -> float:
    return part / total if total else np.nan


def _own_notes(study: Study, fits: Mapping[str, Network]) -> Iterator[tuple[str, str]]:
    for name, network in fits.items():
        yield from ((name, text) for text in network.notes if text not in study.notes)


def _run(fits: Mapping[str, Network], errors: Mapping[str, str], options: Mapping[str, Any]) -> Run:
    runs = [network.run for network in fits.values()]
    notes = [text for text in runs[0].notes if all(text in run.notes for run in runs)]
    if errors:
        name, error = next(iter(errors.items()))
        notes.append(
            f"{counted(len(errors), 'variant')} could not be fitted and had no vote: "
            f"{listing(errors)}. {name}: {error}"
        )
    return replace(
        runs[0],
        verb="sensitivity",
        method="consensus",
        settings={name: network.run.settings for name, network in fits.items()},
        options={**runs[0].options, **{key: value for key, value in options.items() if value}},
        steps=(f"The network was fitted in {len(fits)} ways: {listing(fits, 12)}.", _STEP),
        citations=tuple(dict.fromkeys(work for run in runs for work in run.citations)),
        notes=tuple(notes),
    )
