"""The table of constants that a printer may append, in TVM's JSON form."""

import base64
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, located
from farm.models.relay.parser import CONSTANT
from farm.text import parse_json

_MAGIC = 0xDD5E40F096B4A13F
# Magic, reserved, device type and index, rank, type code, bits, lanes.
_HEADER = struct.Struct("<QQiiiBBH")
_KINDS = {0: "i", 1: "u", 2: "f"}


def read_constants(table: str) -> list[NDArray[Any]]:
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
    return np.frombuffer(blob, dtype, offset=_HEADER.size + 8 * (rank + 1)).reshape(shape)
