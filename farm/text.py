"""Reads users' files, however their editor saved them."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError


def check_file(path: Path, limit: int | None = None) -> None:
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
    """UTF-8, UTF-16 with a byte order mark, or Windows-1252. Every line ends in a line feed."""
    content = read_bytes(path, limit)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def parse_json(text: str, parse_float: Callable[[str], Any] | None = None) -> Any:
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


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place in front of the message of any refusal."""
    try:
        yield
    except InputError as error:
        # A message may quote the file, whose control characters must not reach a terminal.
        text = "".join(c if c.isprintable() or c == "\n" else "?" for c in f"{place}: {error}")
        raise type(error)(text) from None


def first_index(mask: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(int(position) for position in np.unravel_index(mask.argmax(), mask.shape))


def listing(names: Any, most: int = 8) -> str:
    """Names for a message, which stays short however many there are."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest or "none"
