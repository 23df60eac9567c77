"""Hands tasks to workers, through DBOS, and keeps each run going until it has a verdict."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
