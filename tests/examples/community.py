"""Counts with a group and an age, for the models of whole communities."""

from examples.regressions import two_groups

EXAMPLES = dict.fromkeys(["permanova", "dm", "sparse-dm", "zigdm", "lnm"], two_groups)
