"""What to know about a study before choosing a method, in plain sentences."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from syntrophy.core.errors import counted, listing
from syntrophy.core.study import Study
from syntrophy.core.table import Table

_FEW_SAMPLES = 50
_SHALLOW_READS = 1_000
_UNEVEN_DEPTH = 3
_SUBJECT_NAME = re.compile(
    r"(host|study)?[\W_]*(subject|patient|participant|individual|donor|mouse|animal|family|cage)"
    r"[\W_]*(id|number|no)?",
    re.IGNORECASE,
)


def advice(study: Study, planning: pd.DataFrame, share: float) -> Iterator[str]:
    """Yield advice on the design first, then on each table. ``planning`` is ``Inspection``'s."""
    yield from _on_samples(study)
    for name, table in study.tables.items():
        prefix = f"{name}: " if len(study.tables) > 1 else ""
        rows = planning[planning["table"] == name]
        for text in (*_on_depth(table), *_on_rare_features(rows, share)):
            yield prefix + text


def _on_samples(study: Study) -> Iterator[str]:
    samples = study.samples
    shared = np.all([samples.isin(table.samples) for table in study.tables.values()], axis=0)
    if not shared.all():
        yield (
            f"A network across the tables leaves out {counted(int((~shared).sum()), 'sample')} "
            f"missing from some table: {listing(samples[~shared])}."
        )
    if study.metadata.shape[1] and (unlisted := ~samples.isin(study.metadata.index)).any():
        yield (
            f"The metadata has no row for {counted(int(unlisted.sum()), 'sample')}, which will be "
            f"left out whenever a column is needed: {listing(samples[unlisted])}."
        )
    if shared.sum() < _FEW_SAMPLES:
        yield (
            f"With {counted(int(shared.sum()), 'sample')}, only very strong associations can be "
            "found. A missing edge will be no evidence of independence."
        )
    for name in () if study.design.subject else study.metadata.columns:
        if _SUBJECT_NAME.fullmatch(str(name)):
            values = study.column(name).dropna()
            if 1 < values.nunique() < len(values):
                yield (
                    f"Column {name!r} has {values.nunique():,} values for {len(values):,} samples. "
                    "If samples that share one come from the same source, name it with --subject "
                    "(subject= in Python): taking them as independent gives false edges."
                )


def _on_depth(table: Table) -> Iterator[str]:
    if table.scale == "proportions":
        yield "Proportions hide each sample's depth. If you have the read counts, give those."
    if table.scale != "counts" or not table.compositional:
        return
    limit = int(min(_SHALLOW_READS, np.median(table.depth) / 4))
    if (shallow := table.depth < limit).any():
        yield (
            f"{counted(int(shallow.sum()), 'sample')} with fewer than {limit:,} reads can show "
            f"little: {listing(table.samples[shallow])}. To leave such samples out, set "
            f"filter.min_depth={limit}."
        )
    low, high = np.quantile(table.depth, [0.1, 0.9])
    if high > _UNEVEN_DEPTH * low > 0:
        yield (
            f"Depth varies {high / low:,.0f}-fold over the middle 80% of samples, which makes rare "
            "taxa seem to occur together. The default method, 'direct', allows for that; "
            "log-ratios with a pseudocount, as in 'clr-pearson' and SPIEC-EASI, do not."
        )


def _on_rare_features(planning: pd.DataFrame, share: float) -> Iterator[str]:
    testable = planning["testable"].to_numpy()
    if not len(testable) or testable[0] >= share:
        return
    text = (
        f"For {1 - testable[0]:.0%} of pairs, a negative association could not be significant "
        "however strong it was, so expect mostly positive edges among rare features."
    )
    if (testable >= share).any():
        row = planning[testable >= share].iloc[0]
        text += (
            f" Setting filter.min_prevalence={row['min_prevalence']:g} keeps "
            f"{counted(row['features'], 'feature')}, with {row['testable']:.0%} of their pairs "
            "fully testable."
        )
    yield text
