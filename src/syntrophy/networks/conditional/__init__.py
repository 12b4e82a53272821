"""Networks of some tables, given the others and the covariates."""
