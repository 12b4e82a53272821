"""Predict an outcome from the tables, judged on subjects that the fit never saw."""
