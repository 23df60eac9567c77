"""Random instances of every op, many to a graph, so that they share one run of TVM."""

import random

import numpy as np

from farm.errors import InputError
from farm.graph import GraphBuilder, index_limits, parse_dtype
from farm.models import Model


class Cases:
    def __init__(self, seed, dtype="float32"):
        self.random = random.Random(seed)
        self.builder = GraphBuilder()
        self.dtype = dtype
        self.outputs = []

    def ints(self, count, low, high):
        return tuple(self.random.randint(low, high) for _ in range(count))

    def flip(self):
        return self.random.random() < 0.5

    def shape(self, least_rank=0, most_rank=4):
        return self.ints(self.random.randint(least_rank, most_rank), 1, 5)

    def axis(self, shape):
        return self.random.randrange(-len(shape), len(shape))

    def data(self, shape):
        return self.builder.input(self.builder.fresh_name("x"), shape, self.dtype)

    def weights(self, shape):
        return self.builder.parameter(self.builder.fresh_name("w"), shape, self.dtype)

    def broadcastable(self, shape):
        kept = shape[self.random.randint(0, len(shape)) :]
        return tuple(extent if self.flip() else 1 for extent in kept)

    def sliding(self):
        return {
            "strides": self.ints(2, 1, 3),
            "padding": self.ints(4, 0, 2),
            "dilation": self.ints(2, 1, 2),
        }

    def add(self, op, count=1):
        wanted = len(self.outputs) + count
        while len(self.outputs) < wanted:
            operands, attributes = RECIPES[op](self)
            try:
                self.outputs.append(self.builder.emit(op, *operands, **attributes))
            except InputError as error:
                assert "does not fit in" in str(error)  # noqa: PT017 (only this draw is redrawn)
        return self

    def model(self, extreme=None):
        """With a type for `extreme`, the data covers all of its range, ends and zero included."""
        graph = self.builder.finish(*self.outputs)
        values = {}
        if extreme:
            dtype, draw = parse_dtype(extreme), np.random.default_rng(self.random.getrandbits(32))
            for name in graph.sources:
                shape = graph.tensors[name].shape
                raw = draw.integers(dtype.lowest, dtype.highest, shape, endpoint=True)
                raw = raw >> draw.integers(0, dtype.width, shape)
                ends = draw.choice([dtype.lowest, dtype.highest, 0], shape)
                raw = np.where(draw.random(shape) < 0.15, ends, raw)
                values[name] = raw if dtype.wraps else np.asarray(raw / 2**dtype.fraction)
            for name, limit in index_limits(graph).items():
                values[name] = draw.integers(-2, limit + 2, graph.tensors[name].shape, np.int32)
        return Model("cases", graph, values)


def convolution(c):
    groups, depth, filters = c.random.choice([1, 1, 2, 3]), *c.ints(1, 1, 4), *c.ints(1, 1, 7)
    image = c.data((*c.ints(1, 1, 2), groups * depth, *c.ints(2, 1, 9)))
    weights = c.weights((groups * filters, depth, *c.ints(2, 1, 4)))
    return (image, weights), {"groups": groups, **c.sliding()}


def padded_convolution(c):
    operands, attributes = convolution(c)
    return operands, {**attributes, "pad_value": c.random.choice([1, 3, 100])}


def linear(c):
    features, units = c.ints(2, 1, 11)
    return (c.data((*c.shape(0, 2), features)), c.weights((units, features))), {}


def matmul(c):
    batch, (rows, inner, columns) = c.shape(0, 2), c.ints(3, 1, 7)
    left = (inner,) if c.random.random() < 0.2 else (*c.broadcastable(batch), rows, inner)
    right = (inner,) if c.random.random() < 0.2 else (*c.broadcastable(batch), inner, columns)
    return (c.data(left), c.weights(right)), {}


def pool(c, **more):
    attributes = {"pool_size": c.ints(2, 1, 4), "ceil_mode": c.flip(), **c.sliding(), **more}
    # Otherwise a window can hold padding alone, which has no value in floats.
    attributes["dilation"] = attributes["dilation"] if c.flip() else (1, 1)
    attributes["padding"] = tuple(
        min(pad, size - 1)
        for pad, size in zip(attributes["padding"], attributes["pool_size"] * 2, strict=True)
    )
    return (c.data((*c.ints(2, 1, 3), *c.ints(2, 3, 9))),), attributes


def adaptive_pool(c):
    size, window = c.ints(2, 1, 2), c.ints(2, 1, 4)
    return (c.data((1, 3, size[0] * window[0], size[1] * window[1])),), {"output_size": size}


def reduction(c):
    shape = c.shape(1)
    axes = c.random.sample(range(-len(shape), 0), c.random.randint(0, len(shape)))
    return (c.data(shape),), {"axis": axes, "keepdims": c.flip()}


def binary(c):
    shape = c.shape()
    return (
        c.data(c.broadcastable(shape) if c.flip() else shape),
        c.data(c.broadcastable(shape)),
    ), {}


def unary(c, **attributes):
    return (c.data(c.shape()),), attributes


def along_axis(c, **attributes):
    shape = c.shape(1)
    return (c.data(shape),), {"axis": c.axis(shape), **attributes}


def batch_norm(c):
    (data,), attributes = along_axis(c)
    channels = c.builder.shape(data)[attributes["axis"]]
    return (data, *(c.weights((channels,)) for _ in range(4))), attributes


def reshape(c):
    shape = c.shape(1)
    return (c.data(shape),), {"shape": (-1, shape[0])}


def permute(c):
    shape = c.shape(1, 5)
    return (c.data(shape),), {"axes": c.random.sample(range(len(shape)), len(shape))}


def concat(c):
    shape = list(c.shape(1))
    along, parts = c.axis(shape), []
    for extent in c.ints(3, 1, 4):
        shape[along] = extent
        parts.append(c.data(tuple(shape)))
    return parts, {"axis": along}


def pad(c):
    shape = c.shape(1, 3)
    return (c.data(shape),), {"pad_width": c.ints(2 * len(shape), 0, 2), "pad_value": 1}


def strided_slice(c):
    backwards = c.flip()
    begin, end = ((-1, -2), (1, -9)) if backwards else ((1, 0), (9, -1))
    strides = tuple(-step if backwards else step for step in c.ints(2, 1, 3))
    return (c.data(c.ints(3, 3, 7)),), {
        "axes": (2, 0),
        "begin": begin,
        "end": end,
        "strides": strides,
    }


def transposed_convolution(c):
    groups, (depth, filters) = c.random.choice([1, 1, 2]), c.ints(2, 1, 3)
    image = c.data((*c.ints(1, 1, 2), groups * depth, *c.ints(2, 1, 5)))
    weights = c.weights((groups * depth, filters, *c.ints(2, 1, 4)))
    return (image, weights), {
        "groups": groups,
        "strides": c.ints(2, 1, 3),
        "padding": c.ints(4, 0, 2),
    }


def root_mean_square(c):
    operands, attributes = reduction(c)
    return operands, {**attributes, "epsilon": c.random.choice([0, 1e-5, 0.5])}


def comparison(c):
    """About half of the elements are equal."""
    data = c.data(c.shape())
    return (c.builder.emit("abs", data), data)[:: c.random.choice([1, -1])], {}


def ordering(c):
    data = c.data(c.shape())
    return (
        c.builder.emit("nn.relu", data),
        c.builder.emit("nn.relu", c.data(c.builder.shape(data))),
    ), {}


def where(c):
    shape = c.shape()
    condition = c.builder.emit("clip", c.data(shape), max=0)
    return (condition, c.data(c.broadcastable(shape)), c.data(c.broadcastable(shape))), {}


def take(c):
    (table,), attributes = along_axis(c)
    indices = c.builder.input(c.builder.fresh_name("i"), c.shape(0, 2), "int32")
    return (table, indices), attributes


RECIPES = {
    "nn.conv2d": convolution,
    "linear": linear,
    "matmul": matmul,
    "nn.max_pool2d": pool,
    "nn.avg_pool2d": lambda c: pool(c, count_include_pad=c.flip()),
    "nn.adaptive_avg_pool2d": adaptive_pool,
    **dict.fromkeys(["sum", "max", "mean"], reduction),
    **dict.fromkeys(["add", "subtract", "multiply", "divide", "maximum", "minimum"], binary),
    **dict.fromkeys(["negative", "abs", "astype", "sqrt", "nn.relu"], unary),
    **dict.fromkeys(["sigmoid", "tanh", "exp", "nn.hardswish"], unary),
    "nn.leakyrelu": lambda c: unary(c, alpha=c.random.choice([0.01, 0.3, 2.0])),
    "clip": lambda c: unary(c, min=c.random.uniform(-2, 0), max=c.random.uniform(0, 2)),
    "nn.softmax": along_axis,
    "nn.lrn": lambda c: along_axis(c, size=c.random.randint(1, 5), alpha=0.5),
    "nn.batch_norm": batch_norm,
    "reshape": reshape,
    "permute_dims": permute,
    "concat": concat,
    "nn.pad": pad,
    "strided_slice": strided_slice,
    **dict.fromkeys(["erf", "nn.gelu", "nn.gelu_tanh", "nn.softplus"], unary),
    **dict.fromkeys(["log", "sin", "cos", "isnan"], unary),
    "nn.log_softmax": along_axis,
    "root_mean_square": root_mean_square,
    "less": ordering,
    "less_equal": ordering,
    "equal": comparison,
    "where": where,
    "take": take,
    "nn.conv2d_transpose": transposed_convolution,
    "padded_conv2d": padded_convolution,
}
