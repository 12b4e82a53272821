"""Methods that sort samples into groups, and say whether there are any."""

from syntrophy.clusters.base import ClusterMethod
from syntrophy.clusters.fusion import SNF

__all__ = ["SNF", "ClusterMethod"]
