"""Partitions and mixtures of the rows of a table."""
