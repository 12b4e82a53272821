"""The parts of ``compare``: exchangeable data, permutation tests, and their tables."""
