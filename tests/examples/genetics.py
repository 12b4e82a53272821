"""Families with genotypes, in files, since a record of the run names them."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from family_support import families, family_study, inherited, taxa

from examples import Example

_FOLDER = tempfile.TemporaryDirectory()


@cache
def relatives(setting, x=False):
    rng, pedigree = np.random.default_rng(0), families(15)
    path = Path(_FOLDER.name) / f"{setting}{x}.tsv"
    dosages = inherited(pedigree, np.full(4, 0.4), rng, x)
    (pedigree if setting == "pedigree" else dosages).to_csv(path, sep="\t")
    study = family_study(pedigree, taxa(pedigree, np.linspace(0.5, 1, 6), rng), block="family")
    settings = {setting: path} | ({"sex": "sex", "refit": 2} if x else {})
    return Example(study, {"settings": settings})


EXAMPLES = {
    "heritability": partial(relatives, "pedigree"),
    "genome-scan": partial(relatives, "genotypes"),
    **dict.fromkeys(["x-mixture", "x-clayton", "x-plink"], partial(relatives, "genotypes", True)),
}
