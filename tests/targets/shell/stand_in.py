"""The stand-in for Vivado. As a program, it makes products that the emulated board can run."""

import shutil
import sys
from pathlib import Path

from farm.fpga.emulator import emulate_sources
from farm.toolchain import open_runtime
from tests.support import ROOT, unavailable


class StandIn:
    """A copy of the stand-in for Vivado. Nothing in these tests runs the real one."""

    def __init__(self, folder):
        if not shutil.which("tclsh"):
            unavailable("tclsh is not installed")
        folder.mkdir()
        self._folder = folder
        self.program = shutil.copy(Path(__file__).with_name("vivado"), folder)

    def behave(self, **scenario):
        lines = (f"set scenario({name}) {{{value}}}\n" for name, value in scenario.items())
        (self._folder / "scenario.tcl").write_text("".join(lines))

    def emulate(self):
        words = "env", f"PYTHONPATH={ROOT}", sys.executable, "-m", __name__
        self.behave(emulate=" ".join(f"{{{word}}}" for word in words))

    @property
    def builds(self):
        """The folder of each build so far."""
        calls = self._folder / "calls.txt"
        return calls.read_text().splitlines() if calls.exists() else []


if __name__ == "__main__":
    folder, address, clock_mhz, *sources = sys.argv[1:]
    project = Path(folder, "project")
    for name in sources:
        shutil.copy(Path(folder, name), project)
    runtime = open_runtime("native")
    products = emulate_sources(sources, project, runtime, int(address, 16), int(clock_mhz))
    for pattern, content in zip(("*.bit", "*.hwh"), products, strict=True):
        next(project.rglob(pattern)).write_bytes(content)
