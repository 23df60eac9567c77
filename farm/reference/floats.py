"""Each op as Relax computes it on floats."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from tvm import relax

from farm.graph import FLOAT, Attributes, Graph, Node, Shape, Tensor, find_op, sliced_ranges
from farm.numerics import storage_type
from farm.reference.machine import CompiledNodes, Expression

R = relax.op
COMPARISONS = ("less", "less_equal", "equal", "isnan")
"""The ops for which Relax gives booleans."""


def run_float(graph: Graph, values: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Every tensor of a float graph, in this process."""
    graph = as_floats(graph)
    machine = CompiledNodes([(graph, float_node)])
    tensors = {
        name: np.asarray(values[name], storage_type(graph.tensors[name].number))
        for name in graph.sources
    }
    for node in graph.nodes:
        result = machine.run(graph, node, tensors)[0]
        tensors[node.output] = np.asarray(result, storage_type(graph.tensors[node.output].number))
    return tensors


def as_floats(model: Graph) -> Graph:
    """The model with float32 in place of the formats that its tensors have of their own."""
    tensors = {
        name: tensor if tensor.number.wraps else Tensor(tensor.shape, FLOAT)
        for name, tensor in model.tensors.items()
    }
    return structs.replace(model, tensors=tensors)


def float_node(
    node: Node, operands: Sequence[Expression], types: Sequence[Tensor], result: Tensor
) -> list[Expression]:
    """The Relax expression for a node of a float graph. For codes, also the unrounded values."""
    op = find_op(node.op)
    operands = [
        R.astype(x, "float32") if tensor.number.wraps and not (op.takes_indices and n) else x
        for n, (x, tensor) in enumerate(zip(operands, types, strict=True))
    ]
    if op.codes == "makes":
        return _codes(node, *operands)
    value = relax_op(node, operands, types)
    return [R.astype(value, "float32") if node.op in COMPARISONS else value]


def _codes(node: Node, data: Expression, scale: Expression, shift: Expression) -> list[Expression]:
    given = node.attributes
    if node.op == "requantize":
        steps, late = R.add(R.multiply(data, scale), shift), _real(given["zero_point"])
    elif given["zero_first"]:
        steps, late = R.add(R.divide(data, scale), shift), _real(0)
    else:
        steps, late = R.divide(data, scale), shift
    # To round down is to take the nearest of a half less.
    both = (
        (R.floor(steps), R.subtract(steps, _real(0.5)))
        if given["floor"]
        else (R.round(steps), steps)
    )
    return [R.clip(R.add(x, late), float(given["min"]), float(given["max"])) for x in both]


def relax_op(
    node: Node, operands: Sequence[Expression], types: Sequence[Tensor], **extra: Any
) -> Expression:
    """The Relax op of the node's name, unless Relax spells it in another way."""
    attributes = {**node.attributes, **extra}
    if node.op in _SPELLINGS:
        return _SPELLINGS[node.op](operands, [tensor.shape for tensor in types], attributes)
    # An empty list of axes is the op's default.
    given = {key: value for key, value in attributes.items() if value not in ((), [])}
    return reduce(getattr, node.op.split("."), R)(*operands, **given)


def _real(value: float) -> Expression:
    return relax.const(value, "float32")


def _linear(x: Sequence[Expression], shapes: Sequence[Shape], attributes: Attributes) -> Expression:
    # Relax's own `linear` transposes the weights, which are much the larger operand.
    units, features = shapes[1]
    columns = R.permute_dims(R.reshape(x[0], (int(np.prod(shapes[0][:-1])), features)))
    return R.reshape(
        R.permute_dims(R.matmul(x[1], columns, **attributes)), (*shapes[0][:-1], units)
    )


def _lrn(x: Sequence[Expression], shapes: Sequence[Shape], attributes: Attributes) -> Expression:
    along, size = attributes["axis"] % len(shapes[0]), attributes["size"]
    widths = [0, 0] * len(shapes[0])
    widths[2 * along : 2 * along + 2] = (size - 1) // 2, size // 2
    squares = R.nn.pad(R.multiply(x[0], x[0]), widths)
    shifted = (R.strided_slice(squares, [along], [n], [n + shapes[0][along]]) for n in range(size))
    energy = R.multiply(reduce(R.add, shifted), _real(attributes["alpha"] / size))
    base = R.add(energy, _real(attributes["bias"]))
    return R.divide(x[0], R.power(base, _real(attributes["beta"])))


def _slice(x: Sequence[Expression], shapes: Sequence[Shape], attributes: Attributes) -> Expression:
    sliced = x[0]
    for along, taken in enumerate(sliced_ranges(shapes[0], attributes)):
        if taken != range(shapes[0][along]):
            sliced = R.take(sliced, relax.const(np.array(taken), "int64"), along, mode="clip")
    return sliced


def _batch_norm(
    x: Sequence[Expression], shapes: Sequence[Shape], attributes: Attributes
) -> Expression:
    along = attributes["axis"] % len(shapes[0])
    return R.nn.batch_norm(*x, axis=along, epsilon=attributes["epsilon"], training=False)[0]


def _pad(x: Sequence[Expression], shapes: Sequence[Shape], attributes: Attributes) -> Expression:
    # A scalar has no widths, which Relax refuses.
    return R.nn.pad(x[0], **attributes) if shapes[0] else x[0]


def _hard_swish(x: Sequence[Expression], *_: object) -> Expression:
    return R.multiply(x[0], R.clip(R.add(R.divide(x[0], _real(6)), _real(0.5)), 0.0, 1.0))


def _root_mean_square(x: Sequence[Expression], _: object, attributes: Attributes) -> Expression:
    mean = R.mean(R.multiply(x[0], x[0]), attributes["axis"] or None, attributes["keepdims"])
    return R.sqrt(R.add(mean, _real(attributes["epsilon"])))


def _take(x: Sequence[Expression], shapes: Sequence[Shape], attributes: Attributes) -> Expression:
    along = attributes["axis"] % len(shapes[0])
    return R.take(x[0], R.astype(x[1], "int64"), along, mode="clip")


def _transposed(
    x: Sequence[Expression], shapes: Sequence[Shape], attributes: Attributes
) -> Expression:
    # Relax cannot cut off more than the kernel's reach.
    whole = R.nn.conv2d_transpose(*x, attributes["strides"], groups=attributes["groups"])
    top, left, bottom, right = attributes["padding"]
    far = 1 << 31
    return R.strided_slice(whole, [2, 3], [top, left], [-bottom or far, -right or far])


def _padded_convolution(x: Sequence[Expression], _: object, attributes: Attributes) -> Expression:
    given = dict(attributes)
    top, left, bottom, right = given.pop("padding")
    widths = [0, 0, 0, 0, top, bottom, left, right]
    return R.nn.conv2d(R.nn.pad(x[0], widths, pad_value=given.pop("pad_value")), x[1], **given)


_SPELLINGS: dict[str, Callable[[Sequence[Expression], Sequence[Shape], Attributes], Expression]] = {
    "linear": _linear,
    "nn.lrn": _lrn,
    "nn.batch_norm": _batch_norm,
    "nn.hardswish": _hard_swish,
    "nn.pad": _pad,
    "strided_slice": _slice,
    "root_mean_square": _root_mean_square,
    "take": _take,
    "nn.conv2d_transpose": _transposed,
    "padded_conv2d": _padded_convolution,
    "dequantize": lambda x, *_: R.multiply(R.subtract(x[0], x[2]), x[1]),
    "where": lambda x, *_: R.where(R.not_equal(x[0], R.zeros_like(x[0])), x[1], x[2]),
    "astype": lambda x, *_: x[0],
    "concat": lambda x, _, attributes: R.concat(list(x), attributes["axis"]),
    "clip": lambda x, _, attributes: R.clip(x[0], attributes["min"], attributes["max"]),
}
