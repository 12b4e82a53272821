"""Decompositions of one or several tables into a few factors."""
