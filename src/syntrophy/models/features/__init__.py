"""Models of one feature at a time: family x zero handling x dependence."""
