"""The default method. docs/methods/direct.md explains each step and what it is there for."""

from syntrophy.networks.direct.method import Direct

__all__ = ["Direct"]
