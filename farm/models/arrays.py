"""Files of arrays: NumPy's and safetensors. None of them can hold code."""

import importlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from farm.errors import InputError, first_index, located
from farm.graph import MAX_ELEMENTS
from farm.text import check_file

Arrays = dict[str, NDArray[Any]]
MAX_ARRAY_BYTES = 4 << 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def require_finite(name: str, array: NDArray[Any], mask: bool = False) -> None:
    """Refuses NaN and infinity, except for minus infinity in what may be a `mask`."""
    if array.dtype.kind != "f":
        return
    fine = array < np.inf if mask else np.isfinite(array)
    if not fine.all():
        at = first_index(~fine)
        spelled = "NaN" if np.isnan(array[at]) else array[at]
        raise InputError(f"{name!r} at {list(at)} is {spelled}; give finite numbers only")


def read_npy(path: Path) -> NDArray[Any]:
    check_file(path, MAX_ARRAY_BYTES)
    with located(path):
        try:
            with path.open("rb") as stream:
                return _read_array(stream, path.stat().st_size)
        except OSError as error:
            raise InputError(f"{error.strerror}; check its permissions") from None


def read_npz(path: Path) -> Arrays:
    check_file(path, MAX_ARRAY_BYTES)
    arrays = {}
    with located(path):
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                    raise InputError(
                        f"it unpacks to more than the limit, {MAX_ARRAY_BYTES >> 30} GiB"
                    )
                for member in archive.infolist():
                    name = member.filename.removesuffix(".npy")
                    with archive.open(member) as stream, located(repr(name)):
                        arrays[name] = _read_array(stream, member.file_size)
        except _DAMAGE as error:
            raise InputError(
                f"it is truncated, or not an .npz file ({error}); save it with numpy.savez"
            ) from None
    return arrays


def write_npz(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Writes an .npz file. Unlike `numpy.savez`, it takes any name, `file` included."""
    # An archive's writer seeks, which the null device only pretends to do.
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)
    path.write_bytes(content.getbuffer())


def read_safetensors(path: Path) -> Arrays:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    check_file(path, MAX_ARRAY_BYTES)
    # It teaches NumPy bfloat16.
    importlib.import_module("ml_dtypes")
    try:
        return load_file(path)
    except (SafetensorError, OSError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path}: it is truncated, or not a safetensors file ({error}); download it again"
        ) from None


def _read_array(stream: IO[bytes], size: int) -> NDArray[Any]:
    """One .npy array. Its header is checked first, so that a false one allocates nothing."""
    formats = np.lib.format
    try:
        oldest = formats.read_magic(stream) == (1, 0)
        read_header = formats.read_array_header_1_0 if oldest else formats.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    except (ValueError, TypeError, SyntaxError, TokenError):
        raise InputError("its header is not that of a NumPy array; use numpy.save") from None
    if dtype.kind not in "biuf":
        raise InputError(f"it holds {dtype.name}, not real numbers; save a numeric array")
    if prod(shape) > MAX_ELEMENTS or min(shape, default=0) < 0:
        raise InputError(f"it has shape {list(shape)}; the limit is {MAX_ELEMENTS:,} elements")
    if (needed := stream.tell() + prod(shape) * dtype.itemsize) > size:
        raise InputError(f"it is truncated at byte {size:,} of {needed:,}; save it again")
    stream.seek(0)
    array: NDArray[Any] = formats.read_array(stream, allow_pickle=False)
    return array
