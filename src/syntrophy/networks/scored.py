"""The defaults of the graphical models that have no published preparation to follow."""

from syntrophy.networks.criteria import Ebic
from syntrophy.networks.penalised import OnCorrelations
from syntrophy.networks.tuning import Penalty, Tuning
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.scores import CensoredScores

# The scores of rarer features are too far from normal for a Gaussian likelihood to judge edges by.
COMMON_FEATURES = Filter(min_samples=5, min_prevalence=0.2)
# The least gamma at which unrelated features seldom get any edge, however many they are.
STRICT_EBIC = Ebic(gamma=1)


class OnScores(OnCorrelations):
    """A penalised method on normal scores that allow for depth, tuned by EBIC."""

    filter: Filter = COMMON_FEATURES
    transform: Transform = CensoredScores()
    continuous: Transform = CensoredScores()
    penalty: Tuning | Penalty = STRICT_EBIC
    refit: bool = True
