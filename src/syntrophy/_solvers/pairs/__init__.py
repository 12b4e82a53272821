"""Statistics of all pairs of columns, and their tails."""
