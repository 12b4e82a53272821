"""Simulated studies with a planted network."""

from syntrophy.simulation.scenario import Scenario
from syntrophy.simulation.simulate import Simulation

__all__ = ["Scenario", "Simulation"]
