"""Calyx as a language: its source text, its passes and flags, and the data files of fud."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
