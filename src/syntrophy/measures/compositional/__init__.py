"""Measures that model a whole composition, and so correct for closure."""
