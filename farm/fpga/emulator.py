"""Builds the emulated board's bitstream, which is the Verilated shell as a shared library."""

import math
from collections.abc import Sequence
from pathlib import Path

import jinja2

from farm.design import Design
from farm.fpga.bundles import Manifest, write_bundle
from farm.fpga.kinds import BoardKind
from farm.fpga.wrapper import TOP, design_identity, write_sources
from farm.hashing import hash_fields
from farm.resources import resource_folder
from farm.toolchain import Runtime, VerilatorRecipe

# Without VERILATOR, Calyx's primitives drop their assertions, as they do in synthesis.
_RECIPE = VerilatorRecipe(
    verilator=(
        *("--top-module", TOP, "--no-timing", "-DFARM_SIMULATION", "-UVERILATOR"),
        *("--x-assign", "fast", "--x-initial", "unique"),
    ),
    compiler=("-O2", "-march=native", "-fPIC", "-fvisibility=hidden", "-DVL_TIME_CONTEXT"),
)
# The board's Python has another C++ library, and loads many of these in turn.
_LINKING = ("-shared", "-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL")
_PLL_MHZ = 1500
"""What the emulated processor divides to make the fabric's clock."""
_BIT_HEADER = bytes.fromhex("0009 0ff00ff00ff00ff000 0001") + b"e"
"""The start of a .bit file without its optional fields. The length of the data follows."""


def emulator_identity(runtime: Runtime) -> str:
    """A hash of what an emulated bitstream depends on, apart from its design."""
    return hash_fields(runtime.identity, _RECIPE, _LINKING, _harness())


def build_emulator(design: Design, kind: BoardKind, folder: Path, runtime: Runtime) -> Path:
    """Build a design's bundle for the emulated board in `folder`, and return its path."""
    sources = write_sources(design, kind, folder)
    manifest = Manifest(
        kind=kind.name,
        identity=design_identity(design, kind),
        emulated=True,
        clock_mhz=kind.clock_mhz,
        tool=f"Verilator {runtime.versions['verilator']}",
    )
    products = emulate_sources(sources, folder, runtime, kind.control_address, kind.clock_mhz)
    return write_bundle(folder / "bundle.zip", manifest, *products)


def emulate_sources(
    sources: Sequence[str], folder: Path, runtime: Runtime, address: int, clock_mhz: int
) -> tuple[bytes, bytes]:
    """The .bit and the .hwh file of a wrapped design, in the forms that PYNQ reads."""
    harness = _harness()
    (folder / "ddr.h").write_text(harness["ddr.h"])
    data = _RECIPE.build(runtime, folder, sources, harness["emulator.cpp"], *_LINKING).read_bytes()
    data += bytes(-len(data) % 4)
    description = jinja2.Template(harness["shell.hwh.j2"]).render(
        address=address, divisor=math.ceil(_PLL_MHZ / 3 / clock_mhz)
    )
    return _BIT_HEADER + len(data).to_bytes(4) + data, description.encode()


def _harness() -> dict[str, str]:
    folder = resource_folder("boards") / "emulator"
    return {name: (folder / name).read_text() for name in ("emulator.cpp", "ddr.h", "shell.hwh.j2")}
