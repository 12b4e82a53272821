"""Counts with a group and an age, for the models of whole communities."""

from examples.regressions import two_groups

EXAMPLES = dict.fromkeys(["permanova", "dm", "sparse-dm", "zigdm", "lnm", "sparse-lnm"], two_groups)
EXAMPLES["dmm"] = lambda: two_groups()._replace(
    options={"settings": {"clusters": 2, "subsamples": 2}}
)
EXAMPLES["latent-variable"] = lambda: two_groups()._replace(
    options={
        "formula": "group",
        "settings": {"warmup": 10, "sweeps": 20, "max_sweeps": 20, "max_taxa": 3},
    }
)
