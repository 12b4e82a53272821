"""Simulated tables in which consecutive features form correlated sets."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from support import study_of


def tables(arrays, metadata=None, ids=None, **design):
    """Make a study of continuous tables. Features are g0, g1, ... in "genes", unless given."""
    found = {}
    for name, values in arrays.items():
        frame = pd.DataFrame(values).rename(
            index="S{}".format, columns=f"{ids or name[0]}{{}}".format
        )
        study = study_of(frame, "continuous", metadata, **design)
        found[name] = study.tables["taxa"]
    return replace(study, tables=found)


def correlated(n_sets, seed, shared=1.0, visits=1, subjects=40, ids=None, shift=0.0):
    """Return two tables with four features of each set in each, and the sets. Set 0 is shifted."""
    rng = np.random.default_rng(seed)
    subject = np.arange(subjects).repeat(visits)
    common = shared * rng.normal(size=(subjects, n_sets))[subject].repeat(4, axis=1)
    common[:, :4] += shift * (subject % 2)[:, None]
    arrays = {name: common + rng.normal(size=common.shape) for name in ("genes", "metabolites")}
    sheet = {"group": np.array(["a", "b"])[subject % 2], "subject": subject}
    sets = {
        f"set{k}": [f"{letter}{4 * k + j}" for letter in ids or "gm" for j in range(4)]
        for k in range(n_sets)
    }
    return tables(arrays, sheet, ids, subject="subject"), sets


def holds_level(p_values, level=0.05):
    """Return whether there are no more rejections than a true test gives 999 times in 1,000."""
    p_values = np.asarray(p_values)
    assert not np.isnan(p_values).any()
    return (p_values <= level).sum() <= stats.binom.ppf(0.999, len(p_values), level)


def edge_table(graph, name="g{}"):
    rows = [(name.format(a), name.format(b), w) for a, b, w in graph.edges.data("weight", 1.0)]
    return pd.DataFrame(rows, columns=["source", "target", "estimate"])
