"""Content hashes, which name every artifact and cache entry."""

import hashlib
import os
import time
from functools import lru_cache
from pathlib import Path

import msgspec
from blake3 import blake3

_DIGEST_BYTES = 20
_CLOCK_TICK_SECONDS = 3


def hash_bytes(data: bytes | memoryview) -> str:
    return blake3(data).hexdigest(_DIGEST_BYTES)


def hash_file(path: Path) -> str:
    # Reading is as fast as mapping, and keeps a large file out of the process's memory.
    with path.open("rb") as file:
        return hashlib.file_digest(file, blake3).hexdigest()[: 2 * _DIGEST_BYTES]  # type: ignore[type-var]


def file_stamp(status: os.stat_result) -> tuple[int, int, int, int]:
    """What differs once a file has been written or replaced."""
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns


def hash_stable_file(path: Path) -> str:
    """As `hash_file`, for a file that is asked about often. It is read again if it has changed."""
    # On a network disk, only opening a file brings its status up to date.
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
    # A second change within one tick of the file system's clock would leave the stamp as it is.
    if time.time() - status.st_ctime < _CLOCK_TICK_SECONDS:
        return hash_file(path)
    return _hash_stamped(path, file_stamp(status))


@lru_cache(maxsize=1024)
def _hash_stamped(path: Path, stamp: object) -> str:
    return hash_file(path)


def hash_fields(*fields: object) -> str:
    """Hash JSON-like values and records. JSON keeps the fields apart."""
    return hash_bytes(_encode(fields))


def listed(record: object, *names: str, **values: object) -> msgspec.Raw:
    """The named fields of a record as JSON, in this order, for a key that must outlast releases.

    `values` stand in for fields of the same name.
    """
    fields = {name: values[name] if name in values else getattr(record, name) for name in names}
    encoded = {name: msgspec.Raw(_encode(value)) for name, value in fields.items()}
    return msgspec.Raw(msgspec.json.encode(encoded))


def _encode(value: object) -> bytes:
    return msgspec.json.encode(value, order="deterministic")
