"""What is installed on this machine, found without installing anything."""

import os
import platform
import shutil
from collections.abc import Mapping
from contextlib import closing
from importlib import metadata

import msgspec

from farm.artifacts import Workspace
from farm.errors import InfrastructureError
from farm.toolchain.docker import DockerRuntime
from farm.toolchain.engine import connect, engine_errors
from farm.toolchain.environment import check_platform, shown_versions
from farm.toolchain.image import find_image, image_tag
from farm.toolchain.install import read_receipt, toolchain_folder, tools_folder
from farm.toolchain.releases import PINNED_VERSION, release_folder

_SETUP = "run `farm setup`"


class ToolStatus(msgspec.Struct, frozen=True, kw_only=True):
    """Whether a tool is there and usable, and else how to get it."""

    present: bool
    version: str | None = None
    path: str | None = None
    remedy: str | None = None


class CalyxPart(ToolStatus, frozen=True, kw_only=True):
    library: str | None = None


class NativePart(ToolStatus, frozen=True, kw_only=True):
    versions: Mapping[str, str] = {}


class Survey(msgspec.Struct, frozen=True, kw_only=True):
    """What `farm doctor` reports."""

    schema: int = 1
    ready: bool
    """Whether a run would start without installing anything."""
    runtime: str
    """What `auto` stands for."""
    farm: str
    python: str
    tools: str
    free_bytes: int
    calyx: CalyxPart
    tvm: ToolStatus
    native: NativePart
    docker: ToolStatus
    image: ToolStatus


def survey_machine() -> Survey:
    check_platform(for_tools=True)
    calyx, tvm, native = _calyx(), _tvm(), _native()
    docker, image = _docker()
    tools = tools_folder()
    existing = next(folder for folder in (tools, *tools.parents) if os.access(folder, os.F_OK))
    return Survey(
        ready=calyx.present and tvm.present and (image if docker.present else native).present,
        runtime="docker" if docker.present else "native",
        farm=metadata.version("calyx-farm"),
        python=platform.python_version(),
        tools=str(tools),
        free_bytes=shutil.disk_usage(existing).free,
        calyx=calyx,
        tvm=tvm,
        native=native,
        docker=docker,
        image=image,
    )


def _calyx() -> CalyxPart:
    folder = release_folder(PINNED_VERSION)
    if read_receipt(folder) is None:
        return CalyxPart(present=False, remedy=_SETUP)
    binary = folder / "bin/calyx"
    if not binary.is_file():
        return CalyxPart(present=False, remedy=f"remove {folder}, and {_SETUP}")
    return CalyxPart(present=True, version=PINNED_VERSION, path=str(binary), library=str(folder))


def _tvm() -> ToolStatus:
    try:
        return ToolStatus(present=True, version=metadata.version("apache-tvm"))
    except metadata.PackageNotFoundError:
        return ToolStatus(present=False, remedy="reinstall calyx-farm with its dependencies")


def _native() -> NativePart:
    receipt = read_receipt(toolchain_folder())
    if receipt is None:
        return NativePart(present=False, remedy=_SETUP)
    versions = shown_versions(receipt.versions)
    return NativePart(present=True, path=str(toolchain_folder()), versions=versions)


def _docker() -> tuple[ToolStatus, ToolStatus]:
    """The engine and the image. Where both are there, the engine must also run a container."""
    image = ToolStatus(present=False, remedy=f"once Docker answers, {_SETUP}")
    try:
        with closing(connect()) as client, engine_errors("describe itself"):
            engine = ToolStatus(present=True, version=client.version()["Version"])
            if find_image(client) is None:
                return engine, ToolStatus(present=False, remedy=_SETUP)
        image = ToolStatus(present=True, version=image_tag())
        trouble = DockerRuntime().trouble(Workspace().artifacts, afresh=True)
    except InfrastructureError as error:
        return ToolStatus(present=False, remedy=str(error)), image
    remedy = f"{trouble}; put FARM_HOME and FARM_TOOLS where the engine can mount them"
    return ToolStatus(present=False, remedy=remedy) if trouble else engine, image
