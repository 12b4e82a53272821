"""The Bayesian latent variable model of a cluster of taxa."""
