"""Simulated studies with a planted network."""
