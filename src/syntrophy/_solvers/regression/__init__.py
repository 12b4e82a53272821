"""Regressions of many responses on one design, and the tails of their scores."""
