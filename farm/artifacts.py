"""Files named by their content, and a memo from cache keys to records that name them.

Every write is a rename, so many processes and hosts can share one folder. A corrupt or missing
artifact makes the memo that names it a miss. Use sets a file's modification time, by which the
least recently used can be removed.
"""

import contextlib
import copy
import errno
import io
import math
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec
import platformdirs

from farm.errors import BuildError, InfrastructureError
from farm.hashing import file_stamp, hash_bytes, hash_file
from farm.holds import hold
from farm.resources import path_variable

# NumPy is imported where it is used, since it would add a quarter to the time of `farm runs`.
if TYPE_CHECKING:
    from numpy.typing import NDArray

Record = TypeVar("Record")

USE_RESOLUTION_SECONDS = 60
"""Use is marked no more often, since each mark makes other processes hash the file again."""

_LEAST_FREE_BYTES = 64 << 20
_SMALL_ARRAY_BYTES = 1 << 20
_LARGE_BYTES = 8 << 20


class LostArtifactError(InfrastructureError):
    """An artifact is missing or corrupt. Running the task that made it brings it back."""


class NotCachedError(Exception):
    """Work was about to start in a store that may only be read."""


class _Memo(msgspec.Struct):
    record: str
    artifacts: list[str]


class Artifacts:
    """The artifact store in one folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._scratch_parent: Path | None = root / "scratch"
        # Hashing is skipped only for a file whose inode, size and change time are as last checked.
        self._checked: dict[str, tuple[int, ...]] = {}

    def working_in(self, folder: Path | None) -> Self:
        """The same store, with its scratch folders inside `folder`.

        With none, it can only be read: whatever would run a tool or add a file raises
        NotCachedError.
        """
        store = copy.copy(self)
        store._scratch_parent = folder
        return store

    def require_writable(self) -> Path:
        """The folder for scratch folders. Raises NotCachedError if there is none."""
        if self._scratch_parent is None:
            raise NotCachedError
        return self._scratch_parent

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the store's file system, removed afterwards."""
        parent = self.require_writable()
        try:
            parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
                try:
                    yield Path(folder)
                except BuildError as error:
                    # Tools do not all say so when it is the disk, and not the design, that failed.
                    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
                    raise
        except OSError as error:
            raise self._fault(error) from error

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep `farm gc` from whatever is put or used until the block ends."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(hold(self.root / "in-use", secrets.token_hex(8)))
            except OSError as error:
                raise self._fault(error) from error
            yield

    def put_file(self, source: Path) -> str:
        return self._put(lambda staged: shutil.copyfile(source, staged))

    def put_bytes(self, data: bytes) -> str:
        digest = hash_bytes(data)
        with contextlib.suppress(LostArtifactError, OSError):
            # Where its use cannot be marked, only a new copy is safe from `farm gc`.
            marked = self.path(digest).stat().st_mtime
            if time.time() - marked <= USE_RESOLUTION_SECONDS:
                return digest
        return self._put(lambda staged: staged.write_bytes(data), digest)

    def put_array(self, array: "NDArray[Any]") -> str:
        import numpy as np

        if array.nbytes > _SMALL_ARRAY_BYTES:
            return self._put(lambda staged: np.save(staged, array, allow_pickle=False))
        np.save(saved := io.BytesIO(), array, allow_pickle=False)
        return self.put_bytes(saved.getvalue())

    def put_record(self, record: object) -> str:
        return self.put_bytes(msgspec.json.encode(record))

    def path(self, digest: str) -> Path:
        """The artifact's file, checked against its name. It may be run, and must not be changed."""
        return self._use(digest, math.inf)

    def _use(self, digest: str, most_checked_bytes: float) -> Path:
        path = self._place("objects", digest)
        try:
            status = path.stat()
            checks = status.st_size <= most_checked_bytes
            if (
                checks
                and self._checked.get(digest) != file_stamp(status)
                and hash_file(path) != digest
            ):
                path.unlink()
                raise LostArtifactError(f"artifact {path} was corrupt; run again to rebuild it")
            if time.time() - status.st_mtime > USE_RESOLUTION_SECONDS:
                with contextlib.suppress(PermissionError):
                    os.utime(path)
                status = path.stat()
            if checks:
                self._checked[digest] = file_stamp(status)
        except FileNotFoundError:
            raise LostArtifactError(f"artifact {path} is gone; run again to rebuild it") from None
        return path

    def text(self, digest: str) -> str:
        return self.path(digest).read_bytes().decode(errors="replace")

    def array(self, digest: str) -> "NDArray[Any]":
        import numpy as np

        is_large = (path := self.path(digest)).stat().st_size > _SMALL_ARRAY_BYTES
        return np.asarray(np.load(path, "r" if is_large else None, allow_pickle=False))

    def record(self, digest: str, kind: type[Record]) -> Record:
        return msgspec.json.decode(self.path(digest).read_bytes(), type=kind)

    def remember(self, key: str, record: object, artifacts: Iterable[str] = ()) -> None:
        """File `record` under `key`, for as long as the artifacts that it names are whole."""
        memo = msgspec.json.encode(_Memo(self.put_record(record), list(artifacts)))
        with self._staging() as staged:
            # The memo carries its own key, so that one filed under another name is a miss.
            staged.write_bytes(_seal(key, memo) + memo)
            self._publish(staged, self._place("memos", key))

    def recall(self, key: str, kind: type[Record]) -> Record | None:
        """The record filed under `key`, or None if it or anything that it names is gone.

        A store that can only be read could not mend a large file, and checks it only if it is read.
        """
        try:
            seal, _, body = self._place("memos", key).read_bytes().partition(b"\n")
            if seal + b"\n" != _seal(key, body):
                return None
            memo = msgspec.json.decode(body, type=_Memo)
            for digest in memo.artifacts:
                self._use(digest, math.inf if self._scratch_parent else _LARGE_BYTES)
            return self.record(memo.record, kind)
        except (FileNotFoundError, LostArtifactError, msgspec.DecodeError):
            return None

    def _fault(self, error: OSError) -> InfrastructureError:
        return InfrastructureError(
            f"cannot work in {self.root}: {error}; free space there with `farm gc`, "
            "or set FARM_HOME"
        )

    @contextlib.contextmanager
    def _staging(self) -> Iterator[Path]:
        """A free name among the scratch folders, for a file that the block publishes."""
        parent = self.require_writable()
        staged = parent / f"{secrets.token_hex(12)}.npy"  # NumPy adds this to any other name.
        try:
            parent.mkdir(parents=True, exist_ok=True)
            yield staged
        except OSError as error:
            raise self._fault(error) from error
        finally:
            with contextlib.suppress(OSError):
                staged.unlink()

    def _put(self, write: Callable[[Path], object], digest: str | None = None) -> str:
        with self._staging() as staged:
            write(staged)
            digest = digest or hash_file(staged)
            staged.chmod(0o555)
            place = self._place("objects", digest)
            self._publish(staged, place)
            self._checked[digest] = file_stamp(place.stat())
        return digest

    def _place(self, area: str, name: str) -> Path:
        if not (name.isascii() and name.isalnum()):
            raise LostArtifactError(f"{name!r} is not a content hash; the record is damaged")
        return self.root / f"{area}/{name[:2]}/{name}"

    @staticmethod
    def _publish(staged: Path, place: Path) -> None:
        place.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(place)


def _seal(key: str, body: bytes) -> bytes:
    return hash_bytes(key.encode() + b"\n" + body).encode() + b"\n"


class Workspace:
    """A farm's home folder and its artifact store."""

    def __init__(self, home: Path | None = None) -> None:
        """Without `home`, FARM_HOME and FARM_STORE decide."""
        store = None
        if home is None:
            home = path_variable("FARM_HOME") or platformdirs.user_data_path("calyx-farm")
            store = path_variable("FARM_STORE")
        self.home = home.resolve()
        self.artifacts = Artifacts(store.resolve() if store else self.home / "store")
        self.bitstreams = (self.artifacts.root if store else self.home) / "bitstreams"
        """Where new bundles go: all hosts see it, and `farm gc` leaves it alone."""
