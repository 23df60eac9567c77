"""ONNX's tensors, inside a model, beside it, or in a file of their own."""

from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.checker import ValidationError

from farm.errors import InputError, UnsupportedError, located
from farm.graph import MAX_ELEMENTS
from farm.text import check_file, read_bytes

# Protobuf's own limit.
MAX_PROTOBUF_BYTES = 2 << 30


def element_type(code: int) -> str:
    try:
        return helper.tensor_dtype_to_np_dtype(code).name
    except KeyError:
        return f"element type {code}"


def read_tensor_file(path: Path) -> tuple[str, NDArray[Any]]:
    """The name and the values in a .pb file."""
    content = read_bytes(path, MAX_PROTOBUF_BYTES)
    with located(path):
        try:
            tensor = TensorProto.FromString(content)
        except DecodeError:
            raise InputError("it is truncated, or not an ONNX tensor; save it again") from None
        return tensor.name, to_array(tensor, path.parent)


def to_array(tensor: TensorProto, folder: Path) -> NDArray[Any]:
    what = f"tensor {tensor.name!r}" if tensor.name else "the tensor"
    if prod(tensor.dims) > MAX_ELEMENTS or min(tensor.dims, default=0) < 0:
        raise UnsupportedError(
            f"{what} has shape {list(tensor.dims)}; the limit is {MAX_ELEMENTS:,} elements"
        )
    try:
        if tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        with located(what):
            return _external(tensor, folder)
    except (ValueError, TypeError, KeyError, OSError, OverflowError, ValidationError):
        raise InputError(
            f"{what} does not hold the {element_type(tensor.data_type)} values of its shape "
            f"{list(tensor.dims)}; save the file again"
        ) from None


def _external(tensor: TensorProto, folder: Path) -> NDArray[Any]:
    """Reads external data. ONNX's own loader refuses symbolic links, which a hub's cache uses."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = Path(entries["location"].replace("\\", "/"))
    if location.is_absolute() or ".." in location.parts:
        raise InputError(f"its data is in {location}, outside the model's folder; move it there")
    path, dtype = folder / location, helper.tensor_dtype_to_np_dtype(tensor.data_type)
    check_file(path)
    offset, count = int(entries.get("offset", 0)), prod(tensor.dims)
    length = count * dtype.itemsize
    if offset < 0 or int(entries.get("length", length)) != length or dtype.hasobject:
        raise ValueError
    if offset + length > path.stat().st_size:
        raise InputError(f"{path} ends before byte {offset + length:,}; download it again")
    return np.fromfile(path, dtype, count, offset=offset).reshape(tuple(tensor.dims))
