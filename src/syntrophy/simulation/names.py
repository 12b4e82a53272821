"""Lineages of common gut genera, dealt at random to simulated taxa so that they look like data."""

import numpy as np
import pandas as pd

_GENERA = {
    (
        "Bacillota",
        "Lachnospiraceae",
    ): "Blautia Roseburia Coprococcus Dorea Anaerostipes Lachnospira",
    ("Bacillota", "Oscillospiraceae"): "Faecalibacterium Ruminococcus Oscillibacter Flavonifractor",
    ("Bacillota", "Veillonellaceae"): "Veillonella Dialister Megasphaera",
    ("Bacillota", "Streptococcaceae"): "Streptococcus Lactococcus",
    ("Bacteroidota", "Bacteroidaceae"): "Bacteroides Phocaeicola",
    ("Bacteroidota", "Prevotellaceae"): "Prevotella Paraprevotella",
    ("Bacteroidota", "Rikenellaceae"): "Alistipes",
    ("Bacteroidota", "Tannerellaceae"): "Parabacteroides",
    ("Bacteroidota", "Odoribacteraceae"): "Odoribacter Butyricimonas",
    ("Actinomycetota", "Bifidobacteriaceae"): "Bifidobacterium",
    ("Actinomycetota", "Coriobacteriaceae"): "Collinsella",
    ("Actinomycetota", "Eggerthellaceae"): "Eggerthella Adlercreutzia",
    ("Pseudomonadota", "Enterobacteriaceae"): "Escherichia Klebsiella",
    ("Pseudomonadota", "Sutterellaceae"): "Sutterella Parasutterella",
    ("Verrucomicrobiota", "Akkermansiaceae"): "Akkermansia",
}


def simulated_taxa(n_taxa: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return phylum, family and genus for the taxa T1, T2 and so on."""
    lineages = [(*above, genus) for above, genera in _GENERA.items() for genus in genera.split()]
    return pd.DataFrame(
        [lineages[number % len(lineages)] for number in rng.permutation(n_taxa)],
        index=[f"T{number + 1}" for number in range(n_taxa)],
        columns=["phylum", "family", "genus"],
    )
