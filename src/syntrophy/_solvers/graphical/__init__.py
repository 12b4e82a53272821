"""Sparse precision matrices and neighbourhoods: the engines of the graphical models."""
