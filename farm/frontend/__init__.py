"""Other people's front ends: the layers that they are given, and how they are asked for Calyx."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
