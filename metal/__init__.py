"""Metamorphic testing for language models.

The public API is the names in `__all__` here, in `metal.toolkit` and in `metal.testing`. Every other
module is private and may change in any release.
"""

import lazy_loader

from metal.support.version import __version__ as __version__

# The names are listed in __init__.pyi, and each is imported on first use to keep start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
