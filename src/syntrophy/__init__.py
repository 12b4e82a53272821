"""Construct, analyse and compare association networks of microbiome studies.

``read`` a study, ``fit`` a network, ``analyze`` it, ``compare`` groups, ``save`` the result.
"""

import lazy_loader

from syntrophy._version import __version__ as __version__

# The public names are in __init__.pyi. Each loads on first use, which keeps the command quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
