"""The results database, and every query on it.

Runs, job runs and the queue are offered name by name. `trends`, `dashboard` and `baselines` serve
a few views each, and are offered whole.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
