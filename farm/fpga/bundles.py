"""A bundle is one zip file: a bitstream, its hardware description and a manifest."""

import hashlib
import os
import zipfile
import zlib
from pathlib import Path
from typing import Literal

import msgspec

from farm.errors import InputError

BITSTREAM = "shell.bit"
DESCRIPTION = "shell.hwh"
_MANIFEST = "manifest.json"
_LARGEST_MANIFEST = 1 << 20
_LARGEST_FILE = 1 << 28


class Timing(msgspec.Struct, frozen=True):
    """The worst slack that Vivado reported, and at which clock."""

    setup_slack_ns: float
    hold_slack_ns: float
    period_ns: float | None = None
    """The first release's bundles have none."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """What a bundle holds, and for which hardware. It is stored in the bundle."""

    format: Literal[1] = 1
    kind: str
    identity: str
    emulated: bool
    clock_mhz: float
    tool: str
    timing: Timing | None = None
    files: dict[str, str] = {}
    """SHA-256, which a board can check with Python alone."""
    logic: str = ""
    """The design's `logic_identity`. The first release's bundles have none."""

    @property
    def highest_mhz(self) -> float:
        """The fastest clock that it may get. Vivado may have timed a slower one than was asked."""
        period = self.timing and self.timing.period_ns
        return min(self.clock_mhz, 1000 / period) if period else self.clock_mhz

    def is_of(self, identity: str, logic: str) -> bool:
        """Whether it holds the hardware with these two hashes."""
        return self.identity == identity or self.logic == logic


def write_bundle(path: Path, manifest: Manifest, bitstream: bytes, description: bytes) -> Path:
    """Write a bundle, whole or not at all. The same contents give the same file."""
    files = {BITSTREAM: bitstream, DESCRIPTION: description}
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    files[_MANIFEST] = msgspec.json.encode(msgspec.structs.replace(manifest, files=digests))
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
        return partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_manifest(bundle: Path, *, verify: bool = True) -> Manifest:
    """A bundle's manifest. With `verify`, the files are checked against its hashes."""
    try:
        with zipfile.ZipFile(bundle) as archive:
            content = _read(archive, _MANIFEST, _LARGEST_MANIFEST)
            manifest = msgspec.json.decode(content, type=Manifest)
            for name in (BITSTREAM, DESCRIPTION) if verify else ():
                digest = hashlib.sha256(_read(archive, name, _LARGEST_FILE)).hexdigest()
                if digest != manifest.files.get(name):
                    raise ValueError(f"{name} is not the file that its manifest names")
            return manifest
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read the bundle {bundle}: {reason}; make it again with `farm bitstream`"
        ) from error


def _read(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it has no {name}")
    if archive.getinfo(name).file_size > limit:
        raise ValueError(f"its {name} is larger than {limit >> 20} MiB")
    return archive.read(name)
