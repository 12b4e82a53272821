"""The graphical lasso as a vehicle for what is known beforehand."""

from syntrophy.core.method import preset
from syntrophy.networks.graphical.graphical_lasso import GraphicalLasso
from syntrophy.networks.scored import OnScores


class PriorGlasso(OnScores, GraphicalLasso):
    """Estimate partial correlations by the graphical lasso, with less penalty on likely pairs."""

    penalise_diagonal: bool = False


preset(
    "prior-glasso",
    PriorGlasso(),
    "The graphical lasso across tables, favouring the pairs in 'known' as far as the data agree.",
    "After Lo and Marculescu (2017), PLoS Comput Biol 13:e1005915.",
)
