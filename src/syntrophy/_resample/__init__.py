"""The one resampling engine behind StARS, permutations, bootstraps and cross-validation."""
