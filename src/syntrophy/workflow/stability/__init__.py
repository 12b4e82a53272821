"""The parts of ``bootstrap`` and ``sensitivity``."""
