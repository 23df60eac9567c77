"""Puts the emulated hardware in place just before PYNQ is imported, which then runs unchanged."""

import sys


class _BeforePynq:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "pynq":
            sys.meta_path.remove(_BeforePynq)
            import emulated_linux
            import emulated_xrt

            emulated_linux.install()
            emulated_xrt.install()


sys.meta_path.insert(0, _BeforePynq)
