"""Methods that sum up one table or several in a few factors."""

from syntrophy.factors.alternating import AlternatingCCA
from syntrophy.factors.base import FactorMethod
from syntrophy.factors.consensus import RV, ConsensusPCA
from syntrophy.factors.courses import NPLS, Tucker
from syntrophy.factors.kernels import Kernel, KernelCCA, KernelPCA
from syntrophy.factors.knowledge import KnownSets
from syntrophy.factors.latent import FactorAnalysis, MetaPCA
from syntrophy.factors.linking import CCA, Coinertia
from syntrophy.factors.nonnegative import NMF
from syntrophy.factors.pls import PLS
from syntrophy.factors.preparation import LogRatios, RootShares
from syntrophy.factors.principal import PCA
from syntrophy.factors.refitted import RefittedPLS
from syntrophy.factors.set_links import SetCCA
from syntrophy.factors.sparsity import Sparsity

__all__ = [
    "CCA",
    "NMF",
    "NPLS",
    "PCA",
    "PLS",
    "RV",
    "AlternatingCCA",
    "Coinertia",
    "ConsensusPCA",
    "FactorAnalysis",
    "FactorMethod",
    "Kernel",
    "KernelCCA",
    "KernelPCA",
    "KnownSets",
    "LogRatios",
    "MetaPCA",
    "RefittedPLS",
    "RootShares",
    "SetCCA",
    "Sparsity",
    "Tucker",
]
