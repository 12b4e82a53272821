"""Methods that sort samples into groups, and say whether there are any."""

from syntrophy.clusters.base import ClusterMethod
from syntrophy.clusters.biclusters import ConvexBiclustering
from syntrophy.clusters.comorbidity import Comorbidity
from syntrophy.clusters.fusion import SNF
from syntrophy.clusters.fuzzy import FuzzyScores
from syntrophy.clusters.latent import GroupICluster, ICluster
from syntrophy.clusters.likelihood import LikelihoodClustering
from syntrophy.clusters.maps import SOM, AutoSOME
from syntrophy.clusters.mixtures import MDI
from syntrophy.clusters.prototypes import Prototypes

__all__ = [
    "MDI",
    "SNF",
    "SOM",
    "AutoSOME",
    "ClusterMethod",
    "Comorbidity",
    "ConvexBiclustering",
    "FuzzyScores",
    "GroupICluster",
    "ICluster",
    "LikelihoodClustering",
    "Prototypes",
]
