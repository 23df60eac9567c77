"""Reads a file of Relay text: the program, and the table of constants after it."""

import base64
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, UnsupportedError, located
from farm.models.feeds import Feed
from farm.models.model import Model
from farm.models.relay.evaluator import Evaluator
from farm.models.relay.parser import CONSTANT, parse_relay
from farm.text import parse_json, read_text

MAX_FILE_BYTES = 1 << 30
MAX_PROGRAM_BYTES = 4 << 20
_METADATA = re.compile(r"#\[metadata\]|METADATA:")
_MAGIC = 0xDD5E40F096B4A13F
# Magic, reserved, device type and index, rank, type code, bits, lanes.
_HEADER = struct.Struct("<QQiiiBBH")
_KINDS = {0: "i", 1: "u", 2: "f", 4: "u"}
_BFLOAT = 4


def read_relay(path: Path, feed: Feed, part: bool = False) -> Model:
    text = read_text(path, MAX_FILE_BYTES)
    with located(path):
        return translate_relay(text, path.name, feed, part)


def translate_relay(text: str, name: str, feed: Feed, part: bool = False) -> Model:
    marker = _METADATA.search(text, 0, MAX_PROGRAM_BYTES + 20)
    code = text[: marker.start()] if marker else text
    if len(code) > MAX_PROGRAM_BYTES:
        raise UnsupportedError(
            f"the program is over the limit of {MAX_PROGRAM_BYTES >> 20} MiB, not counting "
            "its metadata; submit it in parts"
        )
    program = parse_relay(code)
    # Blank lines in place of the program keep the line numbers of messages true.
    constants = _read_constants("\n" * code.count("\n") + text[marker.end() :]) if marker else None
    return Evaluator(program, constants, feed).read(name, part)


def _read_constants(table: str) -> list[NDArray[Any]]:
    """The arrays in a metadata section, which is in TVM's JSON form."""
    with located("in the metadata section"):
        document = parse_json(table)
        try:
            nodes = document["nodes"]
            root = nodes[document["root"]]
            sections = dict(zip(root["keys"], root["data"], strict=True))
            listed = nodes[sections[CONSTANT]]["data"] if CONSTANT in sections else []
            blobs = [document["b64ndarrays"][int(nodes[at]["attrs"]["data"])] for at in listed]
            return [_array(base64.b64decode(blob)) for blob in blobs]
        except (LookupError, TypeError, ValueError, struct.error):
            raise InputError("the constants are damaged; print the model again") from None


def _array(blob: bytes) -> NDArray[Any]:
    magic, _, _, _, rank, code, bits, lanes = _HEADER.unpack_from(blob)
    if magic != _MAGIC or lanes != 1:
        raise ValueError
    *shape, _ = struct.unpack_from(f"<{rank + 1}q", blob, _HEADER.size)
    dtype = "bool" if bits == 1 else f"<{_KINDS[code]}{bits // 8}"
    array = np.frombuffer(blob, dtype, offset=_HEADER.size + 8 * (rank + 1)).reshape(shape)
    if code == _BFLOAT:
        # It is the upper half of a float32.
        return np.asarray(array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float32) if array.dtype == np.float16 else array
