"""Likelihoods of a sample's counts given their total. Arrays have taxa in rows."""
