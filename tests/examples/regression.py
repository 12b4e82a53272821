"""Simulated taxa in families, of which A makes the metabolite B."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from examples import Example
from examples.omics import two_tables


@cache
def with_families():
    study = two_tables()
    taxa = study.tables["taxa"]
    families = pd.DataFrame({"family": np.resize(list("abcd"), 16)}, taxa.features.index)
    return replace(study, tables={**study.tables, "taxa": replace(taxa, features=families)})


def _example(**settings):
    return Example(with_families(), {"settings": settings})


EXAMPLES = {
    **dict.fromkeys(["log-contrast", "subcomposition", "remmap", "gflasso"], _example),
    **dict.fromkeys(["reduced-rank", "sparse-reduced-rank"], _example),
    **{f"group-{name}": _example for name in ("lasso", "elastic-net", "scad", "mcp")},
    "forest-screen": partial(_example, responses="B", trees=30),
    "stability-lasso": partial(_example, **{"penalty.subsamples": 20}),
}
