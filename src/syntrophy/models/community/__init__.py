"""Models and tests of a whole community at once."""
