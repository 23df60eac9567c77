"""Adds one random, valid use of an op to a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from random import Random
from typing import Any

from farm.graph import FLOAT, OPS, GraphBuilder, Shape, integer_bounds, parse_dtype

INTEGER_TYPES = ("int8", "int16", "int32", "uint8", "uint16", "uint32")
_CODE_TYPES = ("int8", "uint8", "int16", "uint16")
USABLE_OPS = tuple(name for name, op in OPS.items() if "table" not in op.roles)
# Extents of one, and those next to a power of two, are where loops and lanes go wrong.
_EXTENTS = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9)
_WIDE_EXTENTS = (*_EXTENTS, 15, 16, 17, 33)


@dataclass(frozen=True)
class Sketch:
    """A random graph in the making.

    `form` decides the hardware's structure, and `size` what a kernel reads at run time.
    """

    builder: GraphBuilder
    activations: list[str]
    form: Random
    size: Random

    def add(self, op: str, x: str) -> str:
        """Applies an op to `x`. Raises InputError if the draw does not fit; another draw may."""
        return _MAKERS.get(op, _plain)(self, op, x)

    def extent(self, wide: bool = False) -> int:
        return self.size.choice(_WIDE_EXTENTS if wide else _EXTENTS)

    def pair(self, *options: int) -> tuple[int, int]:
        return self.size.choice(options), self.size.choice(options)

    def axis(self, x: str) -> int:
        rank = len(self.builder.shape(x))
        return self.size.randrange(-rank, rank)

    def dtype(self, x: str, chance: float = 0.2) -> str:
        """The type of `x`, or sometimes another integer type."""
        own = self.builder.tensors[x].dtype
        mixed = own != FLOAT and self.form.random() < chance
        return self.form.choice(INTEGER_TYPES) if mixed else own

    def source(self, x: str, shape: Shape) -> str:
        """A parameter or another input, to be used with `x`."""
        if self.form.random() < 0.25:
            return self.builder.input(self.builder.fresh_name("input"), shape, self.dtype(x))
        return self.builder.parameter(self.builder.fresh_name("parameter"), shape, self.dtype(x))

    def factors(self, count: int, rank: int) -> Shape:
        shape, prime = [1] * rank, 2
        while count > 1:
            if count % prime:
                prime += 1
            else:
                shape[self.size.randrange(rank)] *= prime
                count //= prime
        return tuple(shape)

    def with_rank(self, x: str, rank: int) -> str:
        shape = self.builder.shape(x)
        if len(shape) == rank:
            return x
        return self.builder.emit("reshape", x, shape=self.factors(prod(shape), rank))

    def with_axes(self, x: str) -> str:
        return x if self.builder.shape(x) else self.with_rank(x, 1)

    def sliding(self) -> dict[str, Any]:
        return {
            "strides": self.pair(1, 1, 2, 3),
            "dilation": self.pair(1, 1, 1, 2, 3),
            "padding": self.pair(0, 0, 1, 2) + self.pair(0, 0, 1, 2),
        }


def _plain(sketch: Sketch, op: str, x: str) -> str:
    """Applies an op with its default attributes, so that a new one is explored with no edit."""
    others = [sketch.source(x, sketch.builder.shape(x)) for _ in OPS[op].roles[1:]]
    return sketch.builder.emit(op, x, *others)


def _convolution(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_rank(x, 4)
    channels = sketch.builder.shape(x)[1]
    divisors = [n for n in range(1, channels + 1) if channels % n == 0]
    groups = sketch.size.choice(divisors) if sketch.form.random() < 0.4 else 1
    shape = groups * sketch.extent(wide=True), channels // groups, *sketch.pair(1, 1, 2, 3, 3, 5)
    weights, dtype = sketch.source(x, shape), sketch.dtype(x, 0.4)
    window = sketch.sliding()
    if "pad_value" in OPS[op].defaults:
        window["pad_value"] = sketch.size.choice([1, -3, 100])
    return sketch.builder.emit(op, x, weights, dtype=dtype, groups=groups, **window)


def _pool(sketch: Sketch, op: str, x: str) -> str:
    flags = [key for key, default in OPS[op].defaults.items() if isinstance(default, bool)]
    attributes = sketch.sliding()
    attributes.update({flag: sketch.size.random() < 0.5 for flag in flags})
    window = sketch.pair(1, 2, 2, 3, 4)
    return sketch.builder.emit(op, sketch.with_rank(x, 4), pool_size=window, **attributes)


def _adaptive_pool(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_rank(x, 4)
    size = tuple(sketch.factors(side, 2)[0] for side in sketch.builder.shape(x)[2:])
    return sketch.builder.emit(op, x, output_size=size)


def _linear(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_axes(x)
    weights = sketch.source(x, (sketch.extent(wide=True), sketch.builder.shape(x)[-1]))
    return sketch.builder.emit(op, x, weights, dtype=sketch.dtype(x, 0.4))


def _matmul(sketch: Sketch, op: str, x: str) -> str:
    kind = sketch.form.choice(["right", "right", "left", "vector", "gram", "square"])
    emit = sketch.builder.emit
    if kind == "gram":
        x = sketch.with_rank(x, 2)
        return emit(op, x, emit("permute_dims", x))
    if kind == "square":
        x = sketch.with_rank(x, 1)
        return emit(op, x, x)
    x = sketch.with_axes(x)
    shape, free = sketch.builder.shape(x), sketch.extent(wide=True)
    batch = _broadcastable(sketch, shape[:-2])
    if kind == "left":
        return emit(op, sketch.source(x, (*batch, free, shape[-2:][0])), x)
    other = sketch.source(x, shape[-1:] if kind == "vector" else (*batch, shape[-1], free))
    return emit(op, x, other, dtype=sketch.dtype(x))


def _broadcastable(sketch: Sketch, shape: Shape) -> Shape:
    trailing = shape[sketch.size.randint(0, len(shape)) :]
    return tuple(sketch.size.choice([1, n if n > 1 else sketch.extent()]) for n in trailing)


def _binary(sketch: Sketch, op: str, x: str) -> str:
    builder, kind = sketch.builder, sketch.form.choice(["broadcast"] * 2 + ["branch", "reduced"])
    shape = builder.shape(x)
    if kind == "branch":
        other = sketch.form.choice([n for n in sketch.activations if builder.shape(n) == shape])
    elif kind == "reduced" and shape:
        other = builder.emit("max", x, axis=(sketch.axis(x),), keepdims=True)
    else:
        other = sketch.source(x, _broadcastable(sketch, shape))
    operands = (x, other) if sketch.form.random() < 0.7 else (other, x)
    return builder.emit(op, *operands, dtype=sketch.dtype(x))


def _reduction(sketch: Sketch, op: str, x: str) -> str:
    rank = len(sketch.builder.shape(x))
    axes = sketch.size.sample(range(rank), min(rank, sketch.size.choice([0, 1, 1, 1, 1, 2, 2, 3])))
    keepdims = sketch.size.random() < 0.5
    return sketch.builder.emit(op, x, dtype=sketch.dtype(x), axis=axes, keepdims=keepdims)


def _cast(sketch: Sketch, op: str, x: str) -> str:
    return sketch.builder.emit(op, x, dtype=sketch.dtype(x, 1))


def _clip(sketch: Sketch, op: str, x: str) -> str:
    low, high = sorted(sketch.size.choices([-1e30, -70000, -3, -0.3, 0, 0.5, 1, 6, 200, 1e30], k=2))
    return sketch.builder.emit(op, x, min=low, max=high)


def _reshape(sketch: Sketch, op: str, x: str) -> str:
    shape = sketch.factors(sketch.builder.tensors[x].size, sketch.size.randint(1, 5))
    return sketch.builder.emit(op, x, shape=(-1, *shape[1:]))


def _permute(sketch: Sketch, op: str, x: str) -> str:
    rank = len(sketch.builder.shape(x))
    return sketch.builder.emit(op, x, axes=sketch.size.sample(range(rank), rank))


def _concat(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_axes(x)
    along, parts = sketch.axis(x), [x]
    for _ in range(sketch.form.choice([0, 1, 1, 1, 2, 3])):
        shape = list(sketch.builder.shape(x))
        shape[along] = sketch.extent()
        parts.append(x if sketch.form.random() < 0.3 else sketch.source(x, tuple(shape)))
    sketch.form.shuffle(parts)
    return sketch.builder.emit(op, *parts, axis=along)


def _pad(sketch: Sketch, op: str, x: str) -> str:
    widths = sketch.size.choices([0, 0, 0, 1, 2], k=2 * len(sketch.builder.shape(x)))
    value = sketch.size.choice([0, 0, 1, -1.5, 1e9])
    return sketch.builder.emit(op, x, pad_width=widths, pad_value=value)


def _slice(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_axes(x)
    shape = sketch.builder.shape(x)
    axes = sketch.size.sample(range(len(shape)), sketch.size.randint(1, min(2, len(shape))))
    begin, end = ([sketch.size.randint(-shape[a] - 2, shape[a] + 2) for a in axes] for _ in "be")
    strides = sketch.size.choices([1, 1, 2, 3, -1, -2], k=len(axes))
    return sketch.builder.emit(op, x, axes=axes, begin=begin, end=end, strides=strides)


def _softmax(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_axes(x)
    return sketch.builder.emit(op, x, axis=sketch.axis(x))


def _batch_norm(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_axes(x)
    along = sketch.axis(x)
    statistics = [sketch.source(x, (sketch.builder.shape(x)[along],)) for _ in range(4)]
    epsilon = sketch.size.choice([0, 1e-5, 0.5])
    return sketch.builder.emit(op, x, *statistics, axis=along, epsilon=epsilon)


def _lrn(sketch: Sketch, op: str, x: str) -> str:
    x, choice = sketch.with_rank(x, sketch.size.choice([2, 3, 4, 4])), sketch.size.choice
    bias, alpha, beta = choice([1, 2, 0.1]), choice([1e-4, 0.5]), choice([0.75, 1])
    return sketch.builder.emit(
        op,
        x,
        size=sketch.size.randint(1, 5),
        axis=sketch.axis(x),
        bias=bias,
        alpha=alpha,
        beta=beta,
    )


def _leaky_relu(sketch: Sketch, op: str, x: str) -> str:
    return sketch.builder.emit(op, x, alpha=sketch.form.choice([0.01, 0.5, -0.25, 0, 3]))


def _transposed_convolution(sketch: Sketch, op: str, x: str) -> str:
    x = sketch.with_rank(x, 4)
    channels = sketch.builder.shape(x)[1]
    groups = sketch.size.choice([n for n in (1, 1, 2, 3) if channels % n == 0])
    weights = sketch.source(x, (channels, sketch.extent(), *sketch.pair(1, 2, 2, 3, 4)))
    window = sketch.sliding()
    del window["dilation"]
    return sketch.builder.emit(op, x, weights, groups=groups, **window)


def _where(sketch: Sketch, op: str, x: str) -> str:
    others = [sketch.source(x, _broadcastable(sketch, sketch.builder.shape(x))) for _ in range(2)]
    condition = sketch.builder.emit("less", x, others.pop())
    return sketch.builder.emit(op, condition, *sketch.form.sample([x, *others], 2))


def _take(sketch: Sketch, op: str, x: str) -> str:
    x, builder = sketch.with_axes(x), sketch.builder
    shape = tuple(sketch.extent() for _ in range(sketch.size.randint(0, 2)))
    indices = builder.input(builder.fresh_name("indices"), shape, "int32")
    return builder.emit(op, x, indices, axis=sketch.axis(x))


def _through_codes(sketch: Sketch, op: str, x: str) -> str:
    """Rounds `x` to codes of 1 to 16 bits, and makes real values of those again."""
    builder, form = sketch.builder, sketch.form
    dtype = form.choice(_CODE_TYPES)
    low, high = integer_bounds(form.randint(1, parse_dtype(dtype).width), dtype[0] == "i")
    shape = tuple(n if form.random() < 0.2 else 1 for n in builder.shape(x))
    scale = sketch.source(x, shape)
    zero_point = builder.parameter(
        builder.fresh_name("zero_point"), form.choice([(), shape]), dtype
    )
    rounding: dict[str, Any] = {"min": low, "max": high, "floor": form.random() < 0.2}
    if op == "requantize":
        operands = sketch.source(x, shape), sketch.source(x, shape)
        rounding["zero_point"] = sketch.size.randint(low, high)
    else:
        operands, rounding["zero_first"] = (scale, zero_point), form.random() < 0.3
    codes = builder.emit(op, x, *operands, dtype=dtype, **rounding)
    return builder.emit("dequantize", codes, scale, zero_point, dtype=FLOAT)


def _quantized_layer(sketch: Sketch, op: str, x: str) -> str:
    """A product or a pool between two roundings, whose scales are folded into integer hardware."""
    builder, x = sketch.builder, _through_codes(sketch, "quantize", x)
    kind = sketch.form.choice(
        ["nn.conv2d", "nn.conv2d", "linear", "nn.avg_pool2d", "nn.max_pool2d"]
    )
    if OPS[kind].kind == "pooling":
        return _through_codes(sketch, "quantize", _pool(sketch, kind, x))
    x, filters = sketch.with_rank(x, 2 if kind == "linear" else 4), sketch.extent(wide=True)
    kernel = () if kind == "linear" else sketch.pair(1, 2, 3)
    operands = (
        builder.parameter(builder.fresh_name(stem), (filters, *shape), dtype)
        for stem, shape, dtype in (
            ("codes", (builder.shape(x)[1], *kernel), "int8"),
            ("scale", (1,) * (len(kernel) + 1), FLOAT),
            ("zero_point", (1,) * (len(kernel) + 1), "int8"),
        )
    )
    weights = builder.emit(op, *operands, dtype=FLOAT)
    product = builder.emit(kind, x, weights, **(sketch.sliding() if kernel else {}))
    return _through_codes(sketch, "quantize", product)


_MAKERS: dict[str, Callable[[Sketch, str, str], str]] = {
    "nn.conv2d": _convolution,
    "nn.max_pool2d": _pool,
    "nn.avg_pool2d": _pool,
    "nn.adaptive_avg_pool2d": _adaptive_pool,
    "linear": _linear,
    "matmul": _matmul,
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "maximum", "minimum"), _binary),
    **dict.fromkeys(("sum", "max", "mean"), _reduction),
    "astype": _cast,
    "clip": _clip,
    "reshape": _reshape,
    "permute_dims": _permute,
    "concat": _concat,
    "nn.pad": _pad,
    "strided_slice": _slice,
    "nn.softmax": _softmax,
    "nn.batch_norm": _batch_norm,
    "nn.lrn": _lrn,
    "nn.leakyrelu": _leaky_relu,
    "nn.conv2d_transpose": _transposed_convolution,
    "nn.log_softmax": _softmax,
    "root_mean_square": _reduction,
    **dict.fromkeys(("less", "less_equal", "equal"), _binary),
    "where": _where,
    "take": _take,
    "padded_conv2d": _convolution,
    **dict.fromkeys(("quantize", "requantize"), _through_codes),
    "dequantize": _quantized_layer,
}
