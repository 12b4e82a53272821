"""A sampler for counts that share a latent variable. Arrays have the chains first."""
