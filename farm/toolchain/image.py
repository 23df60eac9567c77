"""Builds the toolchain image from images/."""

import logging
import shutil
import tarfile
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec

from farm.errors import InfrastructureError
from farm.hashing import hash_fields, hash_file
from farm.resources import resource_folder
from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.engine import engine_errors
from farm.toolchain.environment import shown_versions
from farm.toolchain.install import (
    Receipt,
    ensure_toolchain,
    install_packages,
    install_python_packages,
    installation_lock,
    read_specs,
    tools_folder,
)

if TYPE_CHECKING:
    from docker import APIClient

logger = logging.getLogger(__name__)

IMAGE_PREFIX = Path("/opt/calyx-farm")
"""Where images/Dockerfile puts the toolchain."""

_RECEIPT_LABEL = "calyx-farm.receipt"
_FILES = ("Dockerfile", "entry.py")
_LISTS = ("base.txt", "toolchain.txt", "conda.lock", "python.lock", "unused.txt")


def image_tag() -> str:
    """The image's name, with a hash of all that it is built from."""
    files = [hash_file(resource_folder("images") / name) for name in _FILES]
    return f"calyx-farm-toolchain:{hash_fields(files, [read_specs(n) for n in _LISTS])[:12]}"


def find_image(client: "APIClient") -> Receipt | None:
    """The receipt of the image, or None if the engine lacks it."""
    from docker.errors import ImageNotFound

    with engine_errors("look for the toolchain image"):
        try:
            labels = client.inspect_image(image_tag())["Config"]["Labels"]
        except ImageNotFound:
            return None
    return msgspec.json.decode(labels[_RECEIPT_LABEL], type=Receipt)


def ensure_image(client: "APIClient") -> Receipt:
    """Build the image unless the engine has it, and return its receipt."""
    if receipt := find_image(client):
        return receipt
    ensure_toolchain()  # For its pip. The downloads are shared.
    staging = tools_folder() / "image"
    with installation_lock(staging):
        if receipt := find_image(client):
            return receipt
        logger.info("building the image %s, which takes about a minute", image_tag())
        shutil.rmtree(staging, ignore_errors=True)
        try:
            receipt = _stage(staging)
            with tempfile.TemporaryFile(dir=tools_folder()) as context:
                _pack(staging, context)
                _build(client, context, receipt)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return receipt


def _stage(staging: Path) -> Receipt:
    specs = read_specs("base.txt") + read_specs("toolchain.txt")
    receipt = install_packages(specs, read_specs("conda.lock"), staging, IMAGE_PREFIX)
    install_python_packages(staging)
    return Receipt(hash_fields(receipt.identity, image_tag()), shown_versions(receipt.versions))


def _pack(staging: Path, context: IO[bytes]) -> None:
    unused = read_specs("unused.txt")

    def normalise(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        raise_if_cancelled()
        if any(fnmatch(member.name, f"toolchain/{pattern}") for pattern in unused):
            return None
        # Whatever the umask, the container's user has to read it all.
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        member.uid = member.gid = 0
        return member

    # GNU's format keeps whole seconds, as Python's byte code does, and needs no extra headers.
    with tarfile.open(fileobj=context, mode="w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(staging, "toolchain", filter=normalise)
        for name in _FILES:
            archive.add((resource_folder("images") / name).resolve(), name, filter=normalise)
    context.seek(0)


def _build(client: "APIClient", context: IO[bytes], receipt: Receipt) -> None:
    with engine_errors("build the toolchain image"):
        for event in client.build(
            fileobj=context,
            custom_context=True,
            tag=image_tag(),
            labels={_RECEIPT_LABEL: msgspec.json.encode(receipt).decode()},
            network_mode="none",
            rm=True,
            forcerm=True,
            decode=True,
            timeout=1800,
        ):
            raise_if_cancelled()
            logger.debug("%s", event.get("stream", "").rstrip())
            if "error" in event:
                raise InfrastructureError(
                    f"Docker cannot build the toolchain image: {event['error']}; "
                    "check the engine's free disk space, or use --runtime native"
                )
