import numpy as np
import pandas as pd
import pytest
from family_support import families, inherited

import syntrophy as sy
from syntrophy.io.side import tables as side_tables
from syntrophy.io.side.genotypes import read_genotypes

PEDIGREE = families(4)
DOSAGES = inherited(PEDIGREE, np.full(120, 0.4), np.random.default_rng(0))


def read(path):
    genotypes = read_genotypes(path, [DOSAGES.index])
    people = genotypes.people.index.get_indexer(DOSAGES.index)
    np.testing.assert_array_equal(genotypes.read(np.arange(120), people), DOSAGES.T)
    assert genotypes.describe(np.array([3, 119]))["variant"].tolist() == ["rs3", "rs119"]
    return genotypes


@pytest.mark.parametrize("block_bytes", [300, 10**6])
def test_dosages_are_read_either_way_round_whole_or_in_blocks(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(side_tables, "BLOCK_BYTES", block_bytes)
    about = {"CHR": np.repeat([1, 23], [100, 20]), "SNP": list(DOSAGES), "POS": np.arange(120)}
    by_variant = pd.DataFrame(about).join(DOSAGES.T, on="SNP")
    for name in ("g.traw", "g.gz"):
        by_variant.to_csv(tmp_path / name, sep="\t", index=False)
        assert sum(len(run) for _, run in read(tmp_path / name).runs(x=True)) == 20
    people = PEDIGREE[["family", "id", "father", "mother", "sex"]]
    people = people.set_axis(["FID", "IID", "PAT", "MAT", "SEX"], axis=1).assign(PHENOTYPE=-9)
    people.join(DOSAGES, on="IID").to_csv(tmp_path / "g.raw", sep=" ", index=False)
    assert read(tmp_path / "g.raw").people["sex"].tolist()[:2] == ["1", "2"]
    by_variant = by_variant.astype(object)
    by_variant.loc[110, "F1_1"] = "A/G"
    by_variant.to_csv(tmp_path / "bad.tsv", sep="\t", index=False)
    with pytest.raises(sy.InputError, match=r"'rs110' \(line 112\)"):
        read(tmp_path / "bad.tsv")
