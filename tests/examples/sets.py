"""Two tables with some ids in common, sets over both, and a network."""

from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pandas as pd
from support import study_of

from examples import Example, counts_with_an_obvious_pair


@cache
def _study():
    taxa = counts_with_an_obvious_pair().tables["taxa"]
    counts, rng = taxa.to_frame(), np.random.default_rng(0)
    other = pd.DataFrame(rng.normal(size=(80, 4)), counts.index, ["A", "B", "M1", "M2"])
    sheet = {"group": np.where(counts["A"] > 0, "with", "without")}
    study = study_of(other, "continuous", sheet)
    return replace(study, tables={"taxa": taxa, "other": study.tables["taxa"]}), list(counts)


def _example(name):
    study, ids = _study()
    ring = pd.DataFrame(pairwise([*ids, ids[0]]), columns=["source", "target"]).assign(estimate=1)
    sets = {"sets": {"pair": ["A", "B", "M1", ids[-3]], "rest": [*ids[:6], "M2"]}}
    spread = {"networks": ring, "seeds": ["A", "B"]}
    tested = {
        **dict.fromkeys(["joint-enrichment", "over-representation", "rtopper"], sets),
        "pathway-regression": sets,
        "combined-tests": {},
        "pareto-subnetworks": {"networks": ring, "starts": 10, "permutations": 19},
        "paradigm": {"pathway": [("A", "B", "activates"), ("B", "M1", "inhibits")]},
    }
    if name in tested:
        return Example(study, {"settings": {**tested[name], "formula": "group"}})
    own = {"dca": {"networks": ring}, "module-enrichment": {"networks": ring, **sets}}
    return Example(study, {"settings": own.get(name, spread)})


NAMES = "joint-enrichment over-representation module-enrichment rtopper combined-tests paradigm"
NAMES += " pathway-regression genemania label-propagation random-walk dca pareto-subnetworks"
EXAMPLES = {name: partial(_example, name) for name in NAMES.split()}
