"""Directed networks, whose edges lead from predictors to the responses that they help explain."""
