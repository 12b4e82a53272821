"""Fit a grid of methods and preparations, and keep what most of them agree on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._resample.progress import progress
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.network import Network
from syntrophy.core.result import Run
from syntrophy.core.study import Study
from syntrophy.topology import Topology
from syntrophy.workflow.analyze import analyze
from syntrophy.workflow.fit import fit
from syntrophy.workflow.forecast import Memory
from syntrophy.workflow.presets import MethodLike
from syntrophy.workflow.record import context_of
from syntrophy.workflow.stability.consensus import NODE, agreement, oriented, supported
from syntrophy.workflow.stability.variants import grid_labels, variants_of

_STEP = "The consensus keeps the edges that enough variants find with the same sign."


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
    memory: Memory = None,
) -> Network:
    """Fit every method with every combination of settings, and return their analysed consensus.

    Each method has one vote, which its variants share. An edge's ``support`` is the share of votes
    for it with the same sign, and its ``estimate`` the median of those variants. ``details`` holds
    ``variants``, their pairwise ``agreement``, and their own ``variant_edges`` and
    ``variant_notes``. ``adjust``, ``seed``, ``workers`` and ``memory`` are as in ``fit``.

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
    seed, topology = context_of(seed, workers).seed, Topology(**dict(analysis or {}))
    variants = variants_of(methods, grid or {})
    quick = dict(topology) | {"connectivity": False, "graphlets": False}
    fits: dict[str, Network] = {}
    errors: dict[str, str] = {}
    with progress("Variants", len(variants)) as advance:
        for name, (_, method, settings) in variants.items():
            try:
                network = fit(
                    study,
                    method,
                    settings=settings,
                    adjust=adjust,
                    seed=seed,
                    workers=workers,
                    memory=memory,
                )
                fits[name] = replace(analyze(network, workers=workers, **quick), details={})
            except InputError as error:
                errors[name] = str(error)
            advance()
    _check_fits(fits, errors)

    first = next(iter(fits.values()))
    sizes = Counter(variants[name].position for name in fits)
    votes = {name: 1 / sizes[variants[name].position] / len(sizes) for name in fits}
    nodes = pd.concat(
        [one.nodes.assign(hub_support=one.nodes["hub"] * votes[name]) for name, one in fits.items()]
    )
    nodes["hub_support"] = nodes.groupby(NODE)["hub_support"].transform("sum").round(12).to_numpy()
    nodes = nodes.drop_duplicates(NODE, ignore_index=True)
    edges = {name: oriented(network, nodes) for name, network in fits.items()}
    every = pd.concat(edges, names=["variant", None]).reset_index(level=0).reset_index(drop=True)
    consensus = Network(
        run=_run(fits, errors, {"grid": grid_labels(grid or {}), "min_support": min_support}),
        details={
            "variants": _summaries(variants, fits, errors),
            "agreement": agreement(fits, edges),
            "variant_edges": every,
            "variant_notes": pd.DataFrame(_own_notes(study, fits), columns=["variant", "note"]),
        },
        edges=supported(every, votes, min_support, first.kind),
        nodes=nodes,
        taxonomy=tuple(dict.fromkeys(rank for one in fits.values() for rank in one.taxonomy)),
        kind=first.kind,
        directed=first.directed,
    )
    return analyze(consensus, workers=workers, **dict(topology))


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


def _summaries(
    variants: Iterable[str], fits: Mapping[str, Network], errors: Mapping[str, str]
) -> pd.DataFrame:
    shown = ("nodes", "edges", "modules", "density", "positive_share", "modularity", "lcc_share")
    rows = []
    for name in variants:
        found = dict(fits[name].properties.to_numpy()) if name in fits else {}
        numbers = {key: found.get(key, np.nan) for key in shown}
        rows.append({"variant": name, **numbers, "error": errors.get(name)})
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def _own_notes(study: Study, fits: Mapping[str, Network]) -> Iterator[tuple[str, str]]:
    for name, network in fits.items():
        yield from ((name, text) for text in network.notes if text not in study.notes)


def _run(fits: Mapping[str, Network], errors: Mapping[str, str], options: Mapping[str, Any]) -> Run:
    runs = [network.run for network in fits.values()]
    notes = [text for text in runs[0].notes if all(text in run.notes for run in runs)]
    options = {**runs[0].options, "analysis": None, **options}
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
        options={key: value for key, value in options.items() if value},
        steps=(f"The network was fitted in {len(fits)} ways: {listing(fits, 12)}.", _STEP),
        citations=tuple(dict.fromkeys(work for run in runs for work in run.citations)),
        notes=tuple(notes),
    )
