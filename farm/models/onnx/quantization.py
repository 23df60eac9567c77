"""ONNX's quantized ops, with those of onnxruntime and of QONNX.

Each is written as ONNX defines it: dequantize, compute on real values, quantize.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from onnx import GraphProto

from farm.errors import InputError, UnsupportedError
from farm.graph import FLOAT, integer_bounds
from farm.models import idioms, logic
from farm.models.onnx import activations, windows
from farm.models.onnx.structure import STANDARD
from farm.models.onnx.tensors import element_type
from farm.models.onnx.translation import OnnxTranslation
from farm.models.translation import Converter, Translation
from farm.models.values import Value, require_tensor

CODE_TYPES = ("int8", "uint8", "int16", "uint16")
_PACKED_TYPES = ("int2", "uint2", "int4", "uint4")
_MOST_BITS = 32
# Trunc first rounds to whole steps, of which float32 tells this many bits apart.
_SUM_BITS = 25


def is_quantized_file(graph: GraphProto) -> bool:
    """Whether activations are integer codes anywhere. Quantized weights alone are just weights."""
    inputs = {one.name for one in graph.input} - {one.name for one in graph.initializer}
    return any(
        node.op_type != "DequantizeLinear" or not inputs.isdisjoint(node.input)
        for node in graph.node
        if node.op_type in (OPERATORS if node.domain in STANDARD else DOMAINS.get(node.domain, ()))
    )


def _widened(t: Translation, codes: Value) -> Value:
    """A constant of under 8 bits in a type that NumPy has."""
    if codes.dtype not in _PACKED_TYPES or codes.array is None:
        return codes
    return t.literal(codes.array.astype(np.int8), codes.dtype[:-1] + "8")


def _spread(t: Translation, given: Value, data: Value, axis: int, block: int = 0) -> Value:
    """A scale or a zero point, shaped to broadcast: one in all, or one for each slice or block."""
    if math.prod(given.shape) == 1:
        return given if len(given.shape) <= len(data.shape) else idioms.reshape(t, given, ())
    if block:
        axis = idioms.position(axis, len(data.shape))
        return idioms.take(t, given, axis, np.arange(data.shape[axis]) // block)
    return idioms.along(t, given, data, axis) if len(given.shape) == 1 else given


def _require_scale(scale: Value) -> None:
    require_tensor(scale)
    if scale.dtype != FLOAT:
        raise UnsupportedError(f"the scale is {scale.dtype}, not float32")


def _dequantize(
    t: Translation,
    codes: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    _require_scale(scale)
    codes = _widened(t, codes)
    if codes.dtype not in (*CODE_TYPES, "int32"):
        raise UnsupportedError(f"the codes are {codes.dtype}, not integers of 2 to 16 bits")
    zero_point = _widened(t, zero_point) if zero_point else t.literal(0, codes.dtype)
    shaped = (_spread(t, given, codes, axis, block_size) for given in (scale, zero_point))
    return t.emit("dequantize", codes, *shaped, dtype=FLOAT)


def _quantize(
    t: Translation,
    data: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Value:
    _require_scale(scale)
    declared = zero_point.dtype if zero_point else element_type(output_dtype or 2)
    if declared not in (*CODE_TYPES, *_PACKED_TYPES):
        raise UnsupportedError(f"the codes are {declared}, not integers of 2 to 16 bits")
    if data.dtype != FLOAT or (precision and element_type(precision) != FLOAT):
        raise UnsupportedError("it must divide in float32")
    sign, _, bits = declared.partition("int")
    low, high = integer_bounds(int(bits), not sign)
    dtype = f"{sign}int{max(int(bits), 8)}"
    zero_point = _widened(t, zero_point) if zero_point else t.literal(0, dtype)
    shaped = (_spread(t, given, data, axis, block_size) for given in (scale, zero_point))
    return t.emit("quantize", data, *shaped, dtype=dtype, min=low, max=high)


def _dynamic_quantize(t: Translation, data: Value) -> tuple[Value, Value, Value]:
    above, below = (t.emit("nn.relu", t.emit("max", x)) for x in (data, t.emit("negative", data)))
    span, steps = t.emit("add", above, below), t.literal(255, FLOAT)
    # Where all values are zero, onnxruntime takes a scale of 1.
    scale = t.emit("divide", t.emit("where", span, span, steps), steps)
    codes: dict[str, Any] = {"dtype": "uint8", "min": 0, "max": 255}
    zero_point = t.emit("quantize", below, scale, t.literal(0, "uint8"), **codes)
    return t.emit("quantize", data, scale, zero_point, **codes), scale, zero_point


def cast(t: OnnxTranslation, data: Value, dtype: str) -> Value:
    """A cast. In a quantized file, one from integers to floats dequantizes by a scale of 1."""
    if t.is_quantized and dtype == FLOAT and data.dtype in (*CODE_TYPES, "int32"):
        return _dequantize(t, data, t.literal(1, FLOAT))
    return logic.cast(t, data, dtype)


def _requantized(
    t: Translation, real: Value, like: Value, scale: Value, zero: Value | None = None
) -> Value:
    """Codes of a fused op's result. Without a zero point they have the type of its operand."""
    return _quantize(t, real, scale, zero or t.literal(0, like.dtype))


def _bias(t: Translation, codes: Value, scale: Value, weight_scale: Value) -> Value:
    """The real values of a bias, whose scale is that of the sums."""
    return _dequantize(t, codes, t.emit("multiply", scale, weight_scale), axis=-1)


def _conv(t: Translation, *operands: Value, **attributes: Any) -> Value:
    data, weight, result, bias = operands[:3], operands[3:6], operands[6:8], operands[8:]
    reals = _dequantize(t, *data), _dequantize(t, *weight, axis=0)
    offsets = (_bias(t, codes, data[1], weight[1]) for codes in bias)
    return _quantize(t, windows.OPERATORS["Conv"](t, *reals, *offsets, **attributes), *result)


def _matmul(t: Translation, *operands: Value) -> Value:
    left, right = _dequantize(t, *operands[:3], axis=-2), _dequantize(t, *operands[3:6], axis=-1)
    return _quantize(t, t.emit("matmul", left, right), *operands[6:], axis=-2)


def _gemm(
    t: Translation,
    *operands: Value,
    alpha: float = 1.0,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
) -> Value:
    data, weight, bias, result = operands[:3], operands[3:6], operands[6:7], operands[7:]
    left, right = _dequantize(t, *data), _dequantize(t, *weight, axis=0 if transB else 1)
    left = idioms.swap_last(t, left) if transA else left
    total = t.emit("linear" if transB else "matmul", left, right)
    if any(bias):
        total = t.emit("add", total, _bias(t, bias[0], data[1], weight[1]))
    total = idioms.scaled(t, total, alpha)
    return _quantize(t, total, *result) if result else total


def _unary(
    real: Converter,
    t: Translation,
    codes: Value,
    scale: Value,
    zero_point: Value | None,
    result_scale: Value,
    result_zero_point: Value | None = None,
    *,
    channels_last: int = 0,
    **attributes: Any,
) -> Value:
    data = _dequantize(t, codes, scale, zero_point)
    if channels_last:
        raise UnsupportedError("channels_last is not supported; save the model unoptimized")
    result = real(t, data, **attributes)
    result = result[0] if isinstance(result, tuple) else result
    return _requantized(t, result, codes, result_scale, result_zero_point)


def _binary(op: str, t: Translation, *operands: Value) -> Value:
    result = t.emit(op, _dequantize(t, *operands[:3]), _dequantize(t, *operands[3:6]))
    return _requantized(t, result, operands[0], *operands[6:])


def _concat(t: Translation, scale: Value, zero_point: Value, *operands: Value, axis: int) -> Value:
    parts = (_dequantize(t, *operands[at : at + 3]) for at in range(0, len(operands), 3))
    return _quantize(t, t.emit("concat", *parts, axis=axis), scale, zero_point)


def _where(t: Translation, condition: Value, *operands: Value) -> Value:
    choices = _dequantize(t, *operands[:3]), _dequantize(t, *operands[3:6])
    return _quantize(t, logic.where(t, condition, *choices), *operands[6:])


def _softmax(t: Translation, data: Value, *, opset: int, axis: int = -1) -> Value:
    return activations.softmax("nn.softmax", t, data, axis, opset)


def _mean(t: Translation, data: Value, *, axes: list[int], keepdims: int) -> Value:
    return idioms.reduce_axes(t, "mean", data, axes, bool(keepdims))


def _bits(t: Translation, width: Value) -> int:
    widths = np.unique(t.static(width, "the bit width")).tolist()
    if len(widths) > 1 or widths[0] not in range(1, _MOST_BITS + 1):
        raise UnsupportedError(f"the bit width must be one integer from 1 to {_MOST_BITS}")
    return int(widths[0])


def _rounded(
    t: Translation, *operands: Value, bits: int, signed: int, narrow: int = 0, mode: str = "ROUND"
) -> Value:
    """QONNX's codes, whose zero point is a float that is added before rounding."""
    if mode.upper() not in ("ROUND", "HALF_EVEN", "FLOOR"):
        raise UnsupportedError(f"rounding_mode is {mode!r}, not ROUND, HALF_EVEN or FLOOR")
    low, high = integer_bounds(bits, bool(signed))
    if narrow:
        low, high = (low + 1, high) if signed else (low, high - 1)
    rounding = {"min": low, "max": min(high, (1 << 31) - 1), "floor": mode.upper() == "FLOOR"}
    return t.emit("quantize", *operands, dtype="int32", zero_first=True, **rounding)


def _quant(
    t: Translation,
    data: Value,
    scale: Value,
    zero_point: Value,
    bit_width: Value,
    *,
    signed: int = 1,
    narrow: int = 0,
    rounding_mode: str = "ROUND",
) -> Value:
    bits = _bits(t, bit_width)
    if bits == 1 and signed:
        if np.any(t.static(zero_point, "the zero point of one signed bit")):
            raise UnsupportedError("one signed bit is a sign, which has no zero point")
        return _bipolar_quant(t, data, scale)
    kind: Any = {"bits": bits, "signed": signed, "narrow": narrow, "mode": rounding_mode}
    codes = _rounded(t, data, scale, zero_point, **kind)
    return t.emit("dequantize", codes, scale, zero_point, dtype=FLOAT)


def _bipolar_quant(t: Translation, data: Value, scale: Value) -> Value:
    """The code is 1 from zero up and else 0. The two lie half a step from their zero point."""
    one, half = t.literal(1, "int32"), t.literal(0.5, FLOAT)
    codes = t.emit("quantize", data, scale, one, dtype="int32", min=0, max=1, floor=True)
    return t.emit("dequantize", codes, idioms.scaled(t, scale, 2), half, dtype=FLOAT)


def _trunc(
    t: Translation,
    data: Value,
    scale: Value,
    zero_point: Value,
    *sizes: Value,
    signed: int = 1,
    narrow: int = 0,
    rounding_mode: str = "FLOOR",
) -> Value:
    """Drops low bits. Version 2 has a result scale between the two widths, and clips."""
    if len(sizes) == 2:
        result_scale, result_zero, kind = scale, zero_point, {"bits": _SUM_BITS, "signed": 1}
        step: Any = 2.0 ** (_bits(t, sizes[0]) - _bits(t, sizes[1]))
    elif len(sizes) == 3:
        result_scale = sizes[1]
        ratio = np.divide(*(t.static(one, "a scale") for one in (result_scale, scale)))
        step = 2 ** np.rint(np.log2(ratio))
        result_zero = t.emit("divide", zero_point, t.literal(step, FLOAT))
        kind = {"bits": _bits(t, sizes[2]), "signed": signed, "narrow": narrow}
    else:
        raise InputError("it takes 5 or 6 operands")
    whole = _rounded(t, data, scale, zero_point, bits=_SUM_BITS, signed=1)
    one, nothing = t.literal(1, FLOAT), t.literal(0, FLOAT)
    steps = t.emit("dequantize", whole, one, nothing, dtype=FLOAT), t.literal(step, FLOAT)
    codes = _rounded(t, *steps, nothing, mode=rounding_mode, **kind)
    return t.emit("dequantize", codes, result_scale, result_zero, dtype=FLOAT)


OPERATORS: dict[str, Converter] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "QLinearConv": _conv,
    "QLinearMatMul": _matmul,
}
_MICROSOFT: dict[str, Converter] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "QGemm": _gemm,
    "QLinearAdd": partial(_binary, "add"),
    "QLinearMul": partial(_binary, "multiply"),
    "QLinearConcat": _concat,
    "QLinearWhere": _where,
    "QLinearSoftmax": partial(_unary, _softmax),
    "QLinearReduceMean": partial(_unary, _mean),
    **{
        f"QLinear{op}": partial(_unary, {**windows.OPERATORS, **activations.OPERATORS}[op])
        for op in ("AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu")
    },
}
_QONNX: dict[str, Converter] = {
    "Quant": _quant,
    "IntQuant": _quant,
    "BipolarQuant": _bipolar_quant,
    "Trunc": _trunc,
}
DOMAINS: Mapping[str, Mapping[str, Converter]] = {
    "com.microsoft": _MICROSOFT,
    **dict.fromkeys(("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"), _QONNX),
}
"""The converters of each domain other than ONNX's own."""
