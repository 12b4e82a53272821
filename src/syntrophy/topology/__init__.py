"""Properties of a graph."""

from syntrophy.topology.description import CENTRALITIES, Description, Topology
from syntrophy.topology.graphlets import ORBITS, graphlet_distance

__all__ = ["CENTRALITIES", "ORBITS", "Description", "Topology", "graphlet_distance"]
