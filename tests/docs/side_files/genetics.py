"""A pedigree and genotypes for the study's people, and small tables of genes."""

import numpy as np
import pandas as pd
from family_support import families, inherited, write_plink


def write():
    rng, pedigree = np.random.default_rng(0), families(60)
    samples = [f"S{k + 1}" for k in range(len(pedigree))]
    names = dict(zip(pedigree["id"], samples, strict=True))
    dosages = inherited(pedigree, rng.uniform(0.1, 0.5, 50), rng).rename(index=names)
    pedigree = pedigree.replace(dict.fromkeys(["id", "father", "mother"], names))
    pedigree.to_csv("pedigree.tsv", sep="\t", index=False)
    write_plink("cohort.bed", pedigree, dosages, ["1"] * 50)

    genes = ["hk", "pgi", "pfk", "zwf", "edd", "ldh"]
    gains, methylated = 1 * (rng.random((2, len(samples), len(genes))) < 0.3)
    ill = pd.read_csv("metadata.tsv", sep="\t", index_col=0)["group"][samples] == "disease"
    rna = rng.normal(size=gains.shape) + gains - methylated + np.outer(ill, [0, -1, 0, 1, 1, 0])
    for name, values in {"rna": rna, "gains": gains, "methylated": methylated}.items():
        pd.DataFrame(values, samples, genes).to_csv(f"{name}.tsv", sep="\t", index_label="sample")
