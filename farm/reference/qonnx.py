"""QONNX's ops, which onnxruntime lacks, from the text of their definitions.

After its result, each gives the integer codes that it rounded to, the last ones first.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_ROUNDINGS: dict[bytes, Callable[[Array], Array]] = {
    b"ROUND": np.rint,
    b"HALF_EVEN": np.rint,
    b"FLOOR": np.floor,
}


def _limited(steps: Array, bits: Array, signed: int, narrow: int) -> Array:
    count = 2.0 ** int(bits.max())
    low, high = (narrow - count / 2, count / 2 - 1) if signed else (0, count - 1 - narrow)
    return np.asarray(np.clip(steps, low, high))


def _bipolar_quant(x: Array, scale: Array) -> tuple[Array, ...]:
    result = np.where(x >= 0, scale, -scale)
    return result, np.broadcast_to(x >= 0, result.shape).astype(np.int32)


def _quant(
    x: Array,
    scale: Array,
    zero: Array,
    bits: Array,
    signed: int = 1,
    narrow: int = 0,
    rounding_mode: bytes = b"ROUND",
) -> tuple[Array, ...]:
    if signed and bits.max() == 1:
        return _bipolar_quant(x, scale)
    codes = _ROUNDINGS[rounding_mode.upper()](_limited(x / scale + zero, bits, signed, narrow))
    return ((codes - zero) * scale).astype(np.float32), codes


def _trunc(
    x: Array,
    scale: Array,
    zero: Array,
    bits: Array,
    *result: Array,
    signed: int = 1,
    narrow: int = 0,
    rounding_mode: bytes = b"FLOOR",
) -> tuple[Array, ...]:
    whole, rounded = np.rint(x / scale + zero), _ROUNDINGS[rounding_mode.upper()]
    if len(result) == 1:
        codes = rounded(whole / 2.0 ** (bits - result[0]))
        return ((codes - zero) * scale).astype(np.float32), codes, whole
    dropped = 2 ** np.rint(np.log2(result[0] / scale))
    codes = rounded(_limited(whole / dropped, result[1], signed, narrow))
    return ((codes - zero / dropped) * result[0]).astype(np.float32), codes, whole


OPERATORS: dict[str, Callable[..., tuple[Array, ...]]] = {
    "Quant": _quant,
    "IntQuant": _quant,
    "BipolarQuant": _bipolar_quant,
    "Trunc": _trunc,
}
