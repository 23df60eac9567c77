"""The one graph type, its op table, and the loop nests that give the ops their meaning."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
