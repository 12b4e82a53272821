"""Paths, components, spectra, layouts and diffusion on a graph that is given."""
