"""Solves and installs conda-forge packages, through py-rattler."""

import asyncio
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

import rattler

from farm.errors import InfrastructureError
from farm.toolchain.cancellation import raise_if_cancelled
from farm.toolchain.command import POLL_SECONDS

_T = TypeVar("_T")


def solve(specs: Sequence[str], pins: Sequence[str], cache: Path) -> list[rattler.RepoDataRecord]:
    return _complete(
        rattler.solve(
            ["conda-forge"],
            specs,
            constraints=pins,
            gateway=rattler.Gateway(cache_dir=cache / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        ),
        f"find {', '.join(specs)} in conda-forge",
    )


def install(records: list[rattler.RepoDataRecord], folder: Path, prefix: Path, cache: Path) -> None:
    """Write packages into `folder`, to be used from `prefix`."""
    _complete(
        rattler.install(
            records,
            folder,
            cache_dir=cache / "packages",
            alternative_target_prefix=prefix,
            execute_link_scripts=False,
            show_progress=False,
        ),
        f"install conda-forge's packages in {folder}",
    )


def _complete(work: Coroutine[Any, Any, _T], purpose: str) -> _T:
    # On a thread of its own, since the caller may be inside an event loop, as a notebook is.
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    try:
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(loop.run_until_complete, task)
            try:
                while not wait([future], POLL_SECONDS).done:
                    raise_if_cancelled()
            finally:
                loop.call_soon_threadsafe(task.cancel)
    finally:
        loop.close()
    try:
        return future.result()
    except Exception as error:  # py-rattler's errors have no closer common base.
        raise InfrastructureError(
            f"cannot {purpose}: {str(error).strip()}; check the network and the free disk space"
        ) from error
