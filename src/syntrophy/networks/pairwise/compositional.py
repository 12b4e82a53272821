"""Presets of the measures that correct for closure."""

from syntrophy.core.method import preset
from syntrophy.measures.compositional.cclasso import CCLasso
from syntrophy.measures.compositional.rebacca import Rebacca
from syntrophy.measures.compositional.reboot import Ccrepe, Conet
from syntrophy.measures.compositional.sparcc import SparCC
from syntrophy.networks.pairwise.marginal import Marginal
from syntrophy.networks.pairwise.selection import Significant, Threshold
from syntrophy.prepare.sizes import SizeScaled, WithSize
from syntrophy.prepare.transforms import Clr

preset(
    "sparcc",
    Marginal(transform=WithSize(), measure=SparCC()),
    "SparCC: correlations of absolute abundances, kept from 0.3 in size.",
)
preset(
    "cclasso",
    Marginal(transform=WithSize(transform=Clr()), measure=CCLasso()),
    "CCLasso: sparse correlations of absolute abundances, kept from 0.3 in size.",
)
preset(
    "rebacca",
    Marginal(transform=WithSize(transform=Clr()), measure=Rebacca(), select=Threshold(at=0)),
    "After REBACCA: the few correlations of absolute abundances that are stably selected.",
)
preset(
    "ccrepe",
    Marginal(transform=SizeScaled(), measure=Ccrepe(), select=Significant()),
    "CCREPE: correlations of proportions that closure and depth do not explain.",
)
preset(
    "conet",
    Marginal(transform=SizeScaled(), measure=Conet(), select=Significant()),
    "After CoNet: pairs on which five measures agree, beyond what closure and depth explain.",
)
