"""The public API for plugins that do more than offer a perturbation, task or back end."""

import lazy_loader

# The names are listed in toolkit.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub("metal", __file__)
