"""The emulated board's software, under FARM_TOOLS: sshd, and PYNQ with the Python that it needs."""

import logging
from pathlib import Path

from farm.errors import InfrastructureError
from farm.hashing import hash_fields, hash_file
from farm.resources import resource_folder
from farm.toolchain import (
    OPENSSH,
    Command,
    NativeRuntime,
    ProcessResult,
    Receipt,
    ensure_installed,
    install_packages,
    last_line,
    plain_path,
    run_process,
    tools_folder,
)

logger = logging.getLogger(__name__)

ACCOUNT_LIBRARY = "lib/farm-account.so"
PYNQ_RELEASES = ("3.0.1", "3.1.1")
"""Those of the boards' images. The first is the default."""

_SPECS = (OPENSSH, "python=3.10", "pip", "wheel")
"""The Python of the PYNQ 3 images."""


def emulator_folder() -> Path:
    return resource_folder("boards") / "agent/emulator"


def emulated_tools_folder() -> Path:
    names = ("requirements.lock", "account.c", *(f"pynq-{each}.lock" for each in PYNQ_RELEASES))
    sources = [hash_file(emulator_folder() / name) for name in names]
    return tools_folder() / f"emulated-board-{hash_fields(_SPECS, sources)[:12]}"


def ensure_emulated_tools() -> Path:
    """Install the emulated board's software if need be, and return its prefix."""
    folder, sources = emulated_tools_folder(), emulator_folder()

    def install() -> Receipt:
        logger.info("installing sshd and PYNQ for the emulated board in %s", folder)
        prefix = plain_path(folder)
        receipt = install_packages(_SPECS, (), folder, prefix)
        pip = [str(prefix / "bin/python"), "-I", "-m", "pip", "install", "--quiet", "--no-deps"]
        pip += ["--require-hashes", "--no-build-isolation", "--requirement"]
        installs = [[str(sources / "requirements.lock")]]
        installs += ([str(sources / f"pynq-{r}.lock"), f"--target=pynq-{r}"] for r in PYNQ_RELEASES)
        for arguments in installs:
            _require(run_process(Command([*pip, *arguments], prefix)), "pip cannot install PYNQ")
        compile_ = ["c++", "-x", "c", "-shared", "-fPIC", "-Wl,--as-needed"]
        compile_ += [str(sources / "account.c"), "-o", ACCOUNT_LIBRARY]
        _require(NativeRuntime().run(Command(compile_, prefix)), "cannot compile account.c")
        return receipt

    ensure_installed(folder, install)
    return plain_path(folder)


def _require(outcome: ProcessResult, failure: str) -> None:
    if outcome.exit_code != 0:
        raise InfrastructureError(
            f"{failure}: {last_line(outcome.log)}; check the network and the free disk space"
        )
