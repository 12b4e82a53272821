"""The sweep's simulated studies, as files, so that Python and the command read the same input."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import syntrophy as sy

SAMPLES = 100
_SEED = 20_270_104  # used by no test and no other benchmark
_RUN_FILE = 'command = "fit"\ntables = "taxa.tsv"\nmetadata = "samples.tsv"\n'


def folder_of(features: int, store: Path) -> Path:
    """Return the folder of a study with this many features in each table, writing it once."""
    folder = store / f"study-{features}"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=store))
        for name, frame in _frames(features).items():
            frame.to_csv(draft / f"{name}.tsv", sep="\t", index=frame.index.name is not None)
        _write_sets(draft, features)
        (draft / "study.toml").write_text(_RUN_FILE)
        study = sy.read(draft / "taxa.tsv", taxonomy=draft / "taxonomy.tsv")
        sy.analyze(sy.fit(study)).save(draft / "result")
        draft.rename(folder)
    return folder


def _frames(features: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng([_SEED, features])
    simulation = sy.simulate(
        samples={"healthy": SAMPLES // 2, "ill": SAMPLES // 2},
        features=features,
        omics={"mtb": features, "genes": features},
        shift=1.5,
        rewired=3,
        covariate_effect=0.3,
        seed=_SEED,
    )
    study = simulation.study
    taxa, metabolites, genes = (table.to_frame() for table in study.tables.values())
    genes.columns = taxa.columns  # several methods match the features of their tables by id
    pedigree, dosages = _families(study.samples, features, rng)
    genes *= np.exp(0.7 * dosages.to_numpy() * (np.arange(features) % 5 == 0))
    gains = pd.DataFrame(rng.random(genes.shape) < 0.3, genes.index, genes.columns).astype(int)
    genes *= np.exp(gains * (np.arange(features) % 5 == 1))
    liability = rng.normal(size=(SAMPLES, 5))[:, np.arange(features) % 5]
    conditions = liability + rng.normal(size=genes.shape) > 1
    # No column is named as one of subjects, which would become every row's design.
    sheet = study.metadata.assign(
        bmi=25 + np.log(metabolites.iloc[:, :3]).sum(axis=1) + rng.normal(size=SAMPLES),
        site=np.resize(["north", "south"], SAMPLES),
        series=[f"P{k // 5}" for k in range(SAMPLES)],
        day=np.arange(SAMPLES) % 5,
        home=pedigree["family"].to_numpy(),
        sex=pedigree["sex"].to_numpy(),
    )
    by_sample = {
        "taxa": taxa.astype(int),
        "mtb": metabolites,
        "genes": genes,
        "proteins": genes * rng.lognormal(0, 1, genes.shape),
        "gains": gains,
        "losses": pd.DataFrame(rng.permutation(gains), gains.index, gains.columns),
        "conditions": pd.DataFrame(conditions * 1, genes.index).add_prefix("C"),
        "genotypes": dosages,
        "x": dosages.where(sheet["sex"] == 2, dosages // 2 * 2, axis=0),
        "samples": sheet,
    }
    pairs = _pairs(taxa.columns, rng)
    return {name: frame.rename_axis("sample") for name, frame in by_sample.items()} | {
        "taxonomy": study.tables["taxa"].features.rename_axis("feature"),
        "pedigree": pedigree,
        "network": pairs.assign(estimate=rng.uniform(0.2, 1, len(pairs))),
        "prior": pairs.assign(target=pairs["target"].str.replace("T", "mtb_"), p_value=0.01),
        "pathway": pairs[::3].assign(kind=rng.choice(["activates", "inhibits"], len(pairs[::3]))),
        "reactions": _reactions(taxa.columns),
    }


def _families(
    people: pd.Index, variants: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the pedigree and the dosages of couples with two children each."""
    family, place = np.divmod(np.arange(len(people)), 4)
    alleles = rng.random((len(people), 2, variants)) < rng.uniform(0.2, 0.5, variants)
    for child in np.flatnonzero(place >= 2):
        for side in range(2):
            alleles[child, side] = np.where(
                rng.random(variants) < 0.5, *alleles[4 * family[child] + side]
            )
    pedigree = pd.DataFrame(
        {
            "id": people,
            "father": np.where(place >= 2, people[4 * family], "0"),
            "mother": np.where(place >= 2, people[4 * family + 1], "0"),
            "family": [f"F{k}" for k in family],
            "sex": 1 + place % 2,
        }
    )
    return pedigree, pd.DataFrame(alleles.sum(axis=1), people).add_prefix("rs")


def _pairs(ids: pd.Index, rng: np.random.Generator) -> pd.DataFrame:
    """Link each feature to three of the ten that follow it."""
    source = np.repeat(np.arange(len(ids) - 10), 3)
    target = source + 1 + rng.random((len(ids) - 10, 10)).argsort()[:, :3].ravel()
    return pd.DataFrame({"source": ids[source], "target": ids[target]})


def _reactions(ids: pd.Index) -> pd.DataFrame:
    """Return a stoichiometry in which each metabolite leads to the next two, from M0 to "end"."""
    last = len(ids) // 2
    names = [*(f"M{k}" for k in range(last)), "end", "waste"]
    matrix, reaction = np.zeros((last + 2, 2 * last), int), np.arange(2 * last)
    matrix[reaction // 2, reaction] = -1
    matrix[reaction // 2 + 1 + reaction % 2, reaction] = 1
    return pd.DataFrame(matrix, pd.Index(names, name="metabolite"), ids[: 2 * last])


def _write_sets(folder: Path, features: int) -> None:
    """Write overlapping sets of ten taxa and ten metabolites, one for every five features."""
    with (folder / "sets.gmt").open("w") as file:
        for start in range(0, features, 5):
            numbers = [k % features + 1 for k in range(start, start + 10)]
            members = [f"{prefix}{k}" for prefix in ("T", "mtb_") for k in numbers]
            print(f"set{start}", "", *members, sep="\t", file=file)
