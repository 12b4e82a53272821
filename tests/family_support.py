"""Simulated families with genotypes and taxa."""

import numpy as np
import pandas as pd
from support import study_of


def families(count, children=2):
    """Return a pedigree of couples with their children, and everyone's family and sex."""
    rows = []
    for f in range(count):
        rows += [(f"F{f}_{k}", "0", "0", f"F{f}", k + 1) for k in range(2)]
        rows += [
            (f"F{f}_{k + 2}", f"F{f}_0", f"F{f}_1", f"F{f}", 1 + (f + k) % 2)
            for k in range(children)
        ]
    return pd.DataFrame(rows, columns=["id", "father", "mother", "family", "sex"])


def inherited(pedigree, frequencies, rng, x=False):
    """Drop alleles down a pedigree that lists parents first. On X, males count 0 or 2."""
    alleles, size = {}, len(frequencies)
    for person in pedigree.itertuples():
        own = [
            np.where(rng.random(size) < 0.5, *alleles[parent])
            if parent in alleles
            else rng.random(size) < frequencies
            for parent in (person.mother, person.father)
        ]
        alleles[person.id] = [own[0], own[0]] if x and person.sex == 1 else own
    dosages = np.array([a.astype(np.int8) + b for a, b in alleles.values()])
    return pd.DataFrame(dosages, list(alleles), [f"rs{k}" for k in range(size)])


def taxa(pedigree, prevalences, rng, heritability=0.4, count_shift=0.0, presence_shift=0.0):
    """Return counts whose presence and log abundance are both heritable."""
    shape = len(pedigree), len(prevalences)

    def trait():
        genes = inherited(pedigree, np.full(30 * shape[1], 0.5), rng).to_numpy() - 1.0
        genes = genes.reshape(*shape, 30).sum(axis=2) / np.sqrt(15)
        return np.sqrt(heritability) * genes + np.sqrt(1 - heritability) * rng.normal(size=shape)

    liability = trait() + presence_shift
    present = liability.argsort(axis=0).argsort(axis=0) >= (1 - prevalences) * shape[0]
    depth = rng.lognormal(0, 0.3, (shape[0], 1))
    counts = rng.poisson(depth * np.exp(5 + trait() + count_shift)) * present
    return pd.DataFrame(counts, pedigree["id"].to_numpy(), [f"T{k}" for k in range(shape[1])])


def family_study(pedigree, counts, **design):
    return study_of(counts, metadata=pedigree.set_index("id")[["family", "sex"]], **design)


def write_plink(path, pedigree, dosages, chromosomes):
    from bed_reader import to_bed

    names = {"fid": "family", "iid": "id", "father": "father", "mother": "mother", "sex": "sex"}
    properties = {key: pedigree[name].tolist() for key, name in names.items()}
    properties |= {"sid": list(dosages), "chromosome": list(map(str, chromosomes))}
    to_bed(path, dosages.to_numpy(np.float32, copy=True), properties)
    return path
