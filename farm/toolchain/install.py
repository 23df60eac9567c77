"""The folder of tools (FARM_TOOLS), and the conda-forge and Python environments in it."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import platformdirs

from farm.errors import InfrastructureError
from farm.hashing import hash_fields
from farm.resources import path_variable, resource_folder
from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.command import Command
from farm.toolchain.environment import check_platform, plain_path
from farm.toolchain.processes import run_process

logger = logging.getLogger(__name__)

_RECEIPT = "farm-receipt.json"
# CIRCT has no wheel for an earlier one. The Makefile locks for the same version.
_OPTIONAL_PYTHON = ("python=3.13", "pip")


class Receipt(msgspec.Struct, frozen=True):
    """The record of an installation. It is written last, so a folder without one is unfinished."""

    identity: str
    """A hash of what was installed."""
    versions: Mapping[str, str]


def tools_folder() -> Path:
    return (
        path_variable("FARM_TOOLS") or platformdirs.user_cache_path("calyx-farm-tools")
    ).resolve()


def read_receipt(folder: Path) -> Receipt | None:
    try:
        return msgspec.json.decode((folder / _RECEIPT).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None


def ensure_installed(folder: Path, install: Callable[[], Receipt]) -> Receipt:
    """Have `install` fill an empty `folder`, unless some process has finished doing so."""
    check_platform(for_tools=True)
    if receipt := read_receipt(folder):
        return receipt
    with installation_lock(folder):
        if receipt := read_receipt(folder):
            return receipt
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        receipt = install()
        (folder / _RECEIPT).write_bytes(msgspec.json.encode(receipt))
        return receipt


@contextmanager
def installation_lock(folder: Path) -> Iterator[None]:
    """Keep other processes from filling `folder`. The wait can be cancelled."""
    import filelock

    lock = filelock.FileLock(folder.with_name(f"{folder.name}.lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(filelock.Timeout):
            lock.acquire(blocking=False)
        if not lock.is_locked:
            logger.info("waiting for another process to install %s", folder.name)
        while not lock.is_locked:
            raise_if_cancelled()
            with suppress(filelock.Timeout):
                lock.acquire(timeout=0.2)
        yield
    except OSError as error:
        raise InfrastructureError(
            f"cannot install in {folder.parent}: {error}; "
            "set FARM_TOOLS to a folder that you can write, with 4 GB free"
        ) from error
    finally:
        lock.release()


def read_specs(name: str) -> list[str]:
    """The lines of a package list in images/."""
    lines = (resource_folder("images") / name).read_text(encoding="utf-8-sig").splitlines()
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]


def toolchain_folder() -> Path:
    """Where the simulators and the C++ compiler are, or will be."""
    inputs = [read_specs(name) for name in ("toolchain.txt", "conda.lock", "python.lock")]
    return tools_folder() / f"toolchain-{hash_fields(inputs)[:12]}"


def ensure_toolchain() -> Receipt:
    folder = toolchain_folder()

    def install() -> Receipt:
        logger.info("installing Verilator, Icarus, cocotb and GCC in %s", folder)
        specs, pins = read_specs("toolchain.txt"), read_specs("conda.lock")
        receipt = install_packages(specs, pins, folder, plain_path(folder))
        install_python_packages(folder)
        return receipt

    return ensure_installed(folder, install)


def optional_environment(name: str, specs: Sequence[str], pins: Sequence[str] = ()) -> Path:
    """The prefix of a further conda-forge environment, which is installed at its first use.

    `specs` are like `yosys=0.69`. `pins` bound the packages that those bring along.
    """
    folder = tools_folder() / f"{name}-{hash_fields(sorted(specs), sorted(pins))[:12]}"

    def install() -> Receipt:
        logger.info("installing %s in %s", ", ".join(specs), folder)
        return install_packages(specs, pins, folder, plain_path(folder))

    ensure_installed(folder, install)
    return plain_path(folder)


def optional_python(name: str) -> Path:
    """A Python with the packages of images/optional/NAME.lock, installed at its first use.

    The path changes with the pins, so it can stand for them in a cache key.
    """
    lock = f"optional/{name}.lock"
    folder = tools_folder() / f"{name}-{hash_fields(_OPTIONAL_PYTHON, read_specs(lock))[:12]}"
    python = plain_path(folder) / "bin/python"

    def install() -> Receipt:
        logger.info("installing %s in %s", ", ".join(read_specs(f"optional/{name}.txt")), folder)
        receipt = install_packages(_OPTIONAL_PYTHON, (), folder, plain_path(folder))
        _pip_install(python, lock, folder)
        return receipt

    ensure_installed(folder, install)
    return python


def install_packages(
    specs: Sequence[str], pins: Sequence[str], folder: Path, prefix: Path
) -> Receipt:
    """Install into `folder`, for use from `prefix`."""
    from farm.toolchain import conda

    cache = tools_folder() / "downloads"
    records = conda.solve(specs, pins, cache)
    conda.install(records, folder, prefix, cache)
    return Receipt(
        identity=hash_fields(sorted((record.file_name, record.sha256) for record in records)),
        versions={record.name.normalized: str(record.version) for record in records},
    )


def install_python_packages(folder: Path) -> None:
    """Add what conda-forge lacks to the toolchain in `folder`, with the native toolchain's pip."""
    _pip_install(toolchain_folder() / "bin/python", "python.lock", folder)


def _pip_install(python: Path, lock: str, folder: Path) -> None:
    site = next(folder.glob("lib/python3.??/site-packages"))
    argv = [str(python), "-I", "-m", "pip", "install", "--quiet", "--no-cache-dir"]
    argv += ["--no-deps", "--require-hashes", "--only-binary=:all:", "--target", str(site)]
    argv += ["--requirement", str(resource_folder("images") / lock)]
    outcome = run_process(Command(argv, folder))
    if outcome.exit_code != 0:
        raise InfrastructureError(
            f"pip cannot install the packages of {lock}: {last_line(outcome.log)}; "
            "check the network and the free disk space"
        )


def last_line(log: str) -> str:
    return log.strip().rpartition("\n")[2].strip()
