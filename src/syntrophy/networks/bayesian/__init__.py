"""Bayesian networks: directed acyclic graphs, reported as their equivalence class."""
