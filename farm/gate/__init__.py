"""The gate: what a change to the compiler broke, and which cycles it gained and lost."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
