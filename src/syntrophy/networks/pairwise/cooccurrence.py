"""Presets of the measures that take zeros as they are, and test among samples of like depth."""

from syntrophy.core.method import preset
from syntrophy.measures.information import Mic, MutualInformation
from syntrophy.measures.occurrence import Fisher, Phi
from syntrophy.measures.profiles import TaxonBrayCurtis
from syntrophy.networks.pairwise.marginal import Marginal
from syntrophy.networks.pairwise.selection import Significant
from syntrophy.prepare.sizes import SizeScaled
from syntrophy.prepare.transforms import Raw

for _measure, _summary in (
    (Phi(), "Co-occurrence beyond what depth explains, by phi and a chi-squared test."),
    (Fisher(), "Co-occurrence beyond what depth explains, by Fisher's exact test."),
    (MutualInformation(), "Dependence of any shape, by mutual information. Unsigned."),
    (Mic(), "Dependence of any shape, by the maximal information coefficient. Unsigned."),
    (TaxonBrayCurtis(), "Taxa that are spread alike over the samples, by Bray-Curtis."),
):
    preset(
        _measure.tag,
        Marginal(transform=SizeScaled(), continuous=Raw(), measure=_measure, select=Significant()),
        _summary,
    )
