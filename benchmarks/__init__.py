"""Timings beside the peers, and error rates on simulated studies. See docs/speed.md."""
