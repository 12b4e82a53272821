"""Properties of a graph."""
