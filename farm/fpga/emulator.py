"""Builds the emulated board's bitstream, which is the Verilated shell as a shared library."""

from pathlib import Path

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
_DESCRIPTION = """<?xml version="1.0"?>
<EDKSYSTEM><MODULES><MODULE INSTANCE="farm_shell_0">
<MEMRANGE BASEVALUE="0x{0:08X}" HIGHVALUE="0x{1:08X}"/>
</MODULE></MODULES></EDKSYSTEM>
"""


def emulator_identity(runtime: Runtime) -> str:
    """A hash of what an emulated bitstream depends on, apart from its design."""
    return hash_fields(runtime.identity, _RECIPE, _LINKING, _harness())


def build_emulator(design: Design, kind: BoardKind, folder: Path, runtime: Runtime) -> Path:
    """Build a design's bundle for the emulated board in `folder`, and return its path."""
    sources = write_sources(design, kind, folder)
    harness = _harness()
    (folder / "ddr.h").write_text(harness["ddr.h"])
    library = _RECIPE.build(runtime, folder, sources, harness["emulator.cpp"], *_LINKING)
    manifest = Manifest(
        kind=kind.name,
        identity=design_identity(design, kind),
        emulated=True,
        clock_mhz=kind.clock_mhz,
        tool=f"Verilator {runtime.versions['verilator']}",
    )
    description = _DESCRIPTION.format(kind.control_address, kind.control_address + 0xFFF)
    return write_bundle(folder / "bundle.zip", manifest, library.read_bytes(), description.encode())


def _harness() -> dict[str, str]:
    folder = resource_folder("boards") / "emulator"
    return {name: (folder / name).read_text() for name in ("emulator.cpp", "ddr.h")}
