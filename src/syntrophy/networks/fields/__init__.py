"""Markov random fields of counts, presences and mixed variables, fitted node by node."""
