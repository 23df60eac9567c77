"""Gets the bundle that a board needs for a design: emulated, or from a bitstream library."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from farm.design import Design
from farm.errors import InputError, UnsupportedError
from farm.fpga.bundles import read_manifest
from farm.fpga.emulator import build_emulator, emulator_identity
from farm.fpga.fit import check_fit
from farm.fpga.kinds import BoardKind
from farm.fpga.wrapper import design_identity, logic_identity
from farm.hashing import hash_fields, hash_file
from farm.toolchain import Runtime


def bundle_key(
    design: Design, kind: BoardKind, runtime: Runtime, libraries: Sequence[Path] = ()
) -> str:
    """The cache key of a design's bundle. It changes when the bitstream is built again."""
    check_fit(design, kind)
    identity = design_identity(design, kind)
    if kind.emulated:
        return hash_fields(identity, emulator_identity(runtime))
    prebuilt = prebuilt_bundle(design, kind, libraries)
    return hash_fields(identity, prebuilt and hash_file(prebuilt))


def obtain_bundle(
    design: Design, kind: BoardKind, folder: Path, runtime: Runtime, libraries: Sequence[Path] = ()
) -> Path:
    """The bundle of a design, in `folder`. A real board's must already be in `libraries`."""
    check_fit(design, kind)
    if kind.emulated:
        return build_emulator(design, kind, folder, runtime)
    identity = design_identity(design, kind)
    prebuilt = prebuilt_bundle(design, kind, libraries)
    if prebuilt is None:
        raise UnsupportedError(
            f"there is no {kind.name} bitstream for design {identity[:12]}; "
            f"build it with `farm bitstream MODEL --kind {kind.name}` and this run's options, "
            "or start a worker that has Vivado"
        )
    read_manifest(prebuilt)
    return Path(shutil.copyfile(prebuilt, folder / "bundle.zip"))


def prebuilt_bundle(design: Design, kind: BoardKind, libraries: Sequence[Path]) -> Path | None:
    """The newest bundle of this hardware."""
    found = find_bundles(design, kind, libraries)
    return max(found, key=lambda path: path.stat().st_mtime_ns, default=None)


def find_bundles(design: Design, kind: BoardKind, libraries: Sequence[Path]) -> Iterator[Path]:
    """The bundles of this hardware, by their manifests, among files and in folders.

    A named file must be a bundle. A folder may hold other things, or not exist.
    """
    hashes = design_identity(design, kind), logic_identity(design, kind)
    for library in libraries:
        if library.is_file():
            if read_manifest(library, verify=False).is_of(*hashes):
                yield library
            continue
        for path in sorted(library.glob("*.[zZ][iI][pP]")):
            try:
                if read_manifest(path, verify=False).is_of(*hashes):
                    yield path
            except InputError:
                continue
