"""Files that last only as long as the process that made them, however it ends."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Hold:
    """A locked file, whose name says what its process holds."""

    path: Path

    def rename(self, name: str) -> None:
        self.path = self.path.rename(self.path.with_name(name))


@contextmanager
def hold(folder: Path, name: str) -> Iterator[Hold]:
    """Keep a locked file of this name in `folder` until the block or the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    # Hidden until it is locked, or `held` would take it for a leftover.
    taken = Hold(folder / f".{secrets.token_hex(8)}")
    with taken.path.open("x") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            taken.rename(name)
            yield taken
        finally:
            taken.path.unlink(missing_ok=True)


def held(folder: Path) -> list[Path]:
    """The holds of living processes, sorted by name. Those of the dead are removed."""
    alive = []
    for path in sorted(folder.glob("[!.]*")):
        with suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                alive.append(path)
            else:
                path.unlink()
    return alive
