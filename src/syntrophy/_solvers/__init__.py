"""Compiled kernels: arrays in, arrays out, with no knowledge of what the data mean."""
