"""Where files are: the package's own folders, and the paths that users give."""

import os
from pathlib import Path

from farm.errors import InfrastructureError

_PACKAGE = Path(__file__).resolve().parent


def resource_folder(name: str) -> Path:
    """The folder that a checkout has at its top, such as `images` or `boards`."""
    bundled = _PACKAGE / "_resources"
    folder = (bundled if bundled.is_dir() else _PACKAGE.parent) / name
    if not folder.is_dir():
        raise InfrastructureError(f"the folder {folder} is missing; reinstall calyx-farm")
    return folder


def expand_home(text: str | Path) -> str:
    """A path with its leading `~` or `~user` expanded. As in a shell, an unknown user stays."""
    return os.path.expanduser(text)  # noqa: PTH111 (Path raises on an unknown user)


def path_variable(name: str) -> Path | None:
    """The path in an environment variable, or None if that is unset or blank."""
    text = os.environ.get(name, "")
    return Path(expand_home(text)) if text.strip() else None
