"""Turns a request into a plan: the tasks of a run, and what each layer is judged by."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
