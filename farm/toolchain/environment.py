"""The host as tools meet it: its platform and processor, their variables and their paths."""

import functools
import os
import platform
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from farm.errors import InfrastructureError, UnsupportedError
from farm.hashing import hash_bytes

_PLAIN = re.compile(r"[\w/.+-]{1,110}", re.ASCII)

_SHOWN_PACKAGES = ("verilator", "iverilog", "gxx", "cocotb")


def check_platform(*, for_tools: bool = False) -> None:
    """Refuse any system but Linux. The pinned tools also need an x86-64 processor."""
    system, machine = platform.system(), platform.machine()
    if system != "Linux" or (for_tools and machine != "x86_64"):
        name = "macOS" if system == "Darwin" else system
        raise UnsupportedError(
            f"calyx-farm supports Linux on x86-64, and this is {name} on {machine}; "
            "use such a machine, or a virtual machine or container of that kind"
        )


def command_environment(prefix: Path, folder: Path) -> dict[str, str]:
    """The variables of a pinned tool. The user's are left out, as CPATH would change a result."""
    return {
        "PATH": f"{prefix}/bin:/usr/bin:/bin",
        # Verilator's script would resolve a linked prefix, and give that to a shell unquoted.
        "VERILATOR_BIN": f"{prefix}/bin/verilator_bin",
        "VERILATOR_ROOT": f"{prefix}/share/verilator",
        "HOME": str(folder),
        "LC_ALL": "C",
        "PYTHONUTF8": "1",
        "PYTHONNOUSERSITE": "1",
    }


def shown_versions(versions: Mapping[str, str]) -> dict[str, str]:
    """Of all packages' versions, those that reports name."""
    return {name: versions[name].replace("_", ".") for name in _SHOWN_PACKAGES}


@functools.cache
def processor_features() -> str:
    """What `-march=native` compiles for."""
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return " ".join(re.findall(r"^(?:model name|flags)\s*: (.*)$", first_core, re.MULTILINE))


def plain_path(folder: Path) -> Path:
    """`folder` itself if its path is short and plain, or else a lasting link to it.

    Conda pastes a prefix, unquoted and in a limited space, into `#!` lines, makefiles and specs.
    """
    if _PLAIN.fullmatch(str(folder)):
        return folder
    links = Path(f"/tmp/calyx-farm-{os.getuid()}")
    with suppress(FileExistsError):
        links.mkdir(mode=0o700)
    status = links.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise InfrastructureError(
            f"{links} is not yours alone; remove it, or set FARM_TOOLS to a short path "
            "without spaces"
        )
    link = links / hash_bytes(os.fsencode(folder))[:12]
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return link
