"""Reads users' files as bytes, text or JSON, however their editor saved them."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from farm.errors import InputError

# Beautiful Soup warns of lost characters whenever a text is empty.
logging.getLogger("bs4").addHandler(logging.NullHandler())


def decode(content: bytes) -> str:
    """The text of a user's file, with a line feed at the end of each line.

    A byte order mark decides the encoding. Otherwise the first one that fits is taken, and since
    Latin-1 fits any bytes, the library never goes on to guess.
    """
    if content.isascii():
        text = content.decode()
    else:
        # It is imported late, because that takes a tenth of an unchanged run.
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
        text = decoded.unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def check_file(path: Path, limit: int | None = None) -> None:
    """Refuses anything but a regular file of 1 to `limit` bytes."""
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        reason = str(getattr(error, "strerror", error)).lower()
        raise InputError(f"cannot read {path}: {reason}; check the path") from None
    if not path.is_file():
        raise InputError(f"cannot read {path}: it is not a regular file; check the path")
    if size == 0:
        raise InputError(f"{path} is empty; save or download it again")
    if limit is not None and size > limit:
        raise InputError(
            f"{path} has {size:,} bytes; the limit for this kind of file is {limit >> 20} MiB"
        )


def read_bytes(path: Path, limit: int) -> bytes:
    check_file(path, limit)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check its permissions") from None
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer; run `git lfs pull` to get the file")
    return content


def read_text(path: Path, limit: int) -> str:
    text = decode(read_bytes(path, limit))
    if "\0" in text:
        raise InputError(f"{path} is not a text file; save it as UTF-8")
    return text


def parse_json(text: str, parse_float: Callable[[str], Any] | None = None) -> Any:
    """A JSON document in which no key is repeated. An error names its line and column."""
    try:
        return json.loads(text, parse_float=parse_float, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        problem = "the file ends early" if error.pos >= len(text.rstrip()) else error.msg.lower()
        raise InputError(
            f"line {error.lineno}, column {error.colno}: {problem}; give complete JSON"
        ) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply; no tensor has so many axes") from None
    except ValueError:
        raise InputError("a number has thousands of digits; correct it") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique: dict[str, Any] = {}
    for key, value in pairs:
        if key in unique:
            raise InputError(f"{key!r} is given twice; keep one")
        unique[key] = value
    return unique


def as_unicode(text: str) -> str:
    """A file's name or an argument as it can be stored, whatever its bytes."""
    return text.encode(errors="replace").decode()
