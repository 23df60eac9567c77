"""Content hashes, which name every artifact and cache entry."""

import hashlib
from pathlib import Path

import msgspec
from blake3 import blake3

_DIGEST_BYTES = 20


def hash_bytes(data: bytes | memoryview) -> str:
    return blake3(data).hexdigest(_DIGEST_BYTES)


def hash_file(path: Path) -> str:
    # Reading is as fast as mapping, and keeps a large file out of the process's memory.
    with path.open("rb") as file:
        return hashlib.file_digest(file, blake3).hexdigest()[: 2 * _DIGEST_BYTES]  # type: ignore[type-var]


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
