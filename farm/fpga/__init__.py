"""The hardware around a design on an FPGA: how it is generated, built, sized and driven."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
