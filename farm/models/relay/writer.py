"""Writes a graph as Relay text, for front ends that start from Relay."""

from collections.abc import Callable
from functools import partial
from typing import Any

from farm.errors import UnsupportedError
from farm.graph import FLOAT, OPS, Graph, Node, Tensor, sliced_ranges

_SAME_NAME = (
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "negative", "abs", "sqrt"),
    *("exp", "sigmoid", "tanh", "erf", "log", "sin", "cos", "where", "nn.relu"),
    *("nn.softmax", "nn.log_softmax", "nn.adaptive_avg_pool2d"),
)


def to_relay(graph: Graph) -> str:
    """The graph as `@main`, with an argument for each source. Its names must be identifiers.

    Raises UnsupportedError for an op that Relay lacks.
    """
    arguments = ", ".join(f"%{name}: {_type(graph.tensors[name])}" for name in graph.sources)
    lines = [
        f"  let %{node.output}: {_type(graph.tensors[node.output])} = {_expression(graph, node)};"
        for node in graph.nodes
    ]
    results = [f"%{name}" for name in graph.outputs]
    lines.append(f"  {_tuple(results) if results[1:] else results[0]}")
    return '#[version = "0.0.5"]\n' + "\n".join([f"def @main({arguments}) {{", *lines, "}\n"])


def _expression(graph: Graph, node: Node) -> str:
    dtype, op = graph.tensors[node.output].dtype, OPS[node.op]
    operands = [f"%{name}" for name in node.inputs]
    for at, name in enumerate(node.inputs[:1] if op.takes_indices else node.inputs):
        if graph.tensors[name].dtype == dtype:
            continue
        # Relay computes in one type, and the farm exactly. A cast must not tell them apart.
        own, wanted = graph.tensors[name].number, graph.tensors[node.output].number
        widens = wanted.lowest <= own.lowest and own.highest <= wanted.highest
        if not (widens or op.kind in ("product", "layout") or node.op == "astype"):
            raise UnsupportedError(f"Relay has no {node.op} from {own} to {wanted}")
        operands[at] = _call("cast", operands[at], dtype=dtype)
    if node.op in _SAME_NAME:
        if node.op == "where":
            operands[0] = _call("cast", operands[0], dtype="bool")
        return _call(node.op, *operands, **node.attributes)
    if node.op not in _WRITERS:
        raise UnsupportedError(f"Relay has no counterpart of {node.op}")
    return _WRITERS[node.op](graph, node, *operands)


def _type(tensor: Tensor) -> str:
    extents = ", ".join(map(str, tensor.shape))
    return f"Tensor[({extents}), {tensor.dtype}]" if extents else tensor.dtype


def _tuple(fields: list[str]) -> str:
    return f"({', '.join(fields)}{',' * (len(fields) == 1)})"


def _call(op: str, *operands: str, **attributes: Any) -> str:
    named = (f"{key}={_attribute(value)}" for key, value in attributes.items())
    return f"{op}({', '.join([*operands, *named])})"


def _attribute(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_attribute, value))}]"
    if isinstance(value, float):
        return f"{value!r}f"
    return f'"{value}"' if isinstance(value, str) else str(value)


def _shapes(graph: Graph, node: Node) -> list[tuple[int, ...]]:
    return [graph.tensors[name].shape for name in (*node.inputs, node.output)]


def _element(graph: Graph, node: Node, key: str) -> float:
    """An attribute as the result's type holds it."""
    tensor, value = graph.tensors[node.output], node.attributes[key]
    return float(value if tensor.dtype == FLOAT else tensor.number.nearest(value))


def _convolution(graph: Graph, node: Node, *operands: str) -> str:
    _, weight, result = _shapes(graph, node)
    return _call(node.op, *operands, **node.attributes, channels=result[1], kernel_size=weight[2:])


def _pool(graph: Graph, node: Node, data: str) -> str:
    (image, result), given = _shapes(graph, node), node.attributes
    for side, stride in enumerate(given["strides"] if given["ceil_mode"] else ()):
        reach = (given["pool_size"][side] - 1) * given["dilation"][side] + 1
        room = image[2 + side] + sum(given["padding"][side::2]) - reach
        if -(-room // stride) + 1 != result[2 + side]:
            raise UnsupportedError("Relay's ceil_mode would add a window that holds only padding")
    return _call(node.op, data, **given)


def _dense(graph: Graph, node: Node, data: str, weight: str) -> str:
    return _call("nn.dense", data, weight, units=graph.tensors[node.output].shape[-1])


def _matmul(graph: Graph, node: Node, left: str, right: str) -> str:
    ranks = {len(shape) for shape in _shapes(graph, node)}
    if ranks == {2}:
        return _call("nn.matmul", left, right)
    if ranks == {3}:
        return _call("nn.batch_matmul", left, right, transpose_b=False)
    raise UnsupportedError("Relay multiplies only matrices, or batches of them along one axis")


def _batch_norm(graph: Graph, node: Node, *operands: str) -> str:
    return _call(node.op, *operands, **node.attributes) + ".0"


def _lrn(graph: Graph, node: Node, data: str) -> str:
    if node.attributes["size"] % 2 == 0:
        raise UnsupportedError("Relay's lrn needs an odd size")
    return _call(node.op, data, **node.attributes)


def _reduction(graph: Graph, node: Node, data: str) -> str:
    return _call(node.op, data, **node.attributes | {"axis": node.attributes["axis"] or None})


def _comparison(graph: Graph, node: Node, *operands: str) -> str:
    return _call("cast", _call(node.op, *operands), dtype=graph.tensors[node.output].dtype)


def _clip(graph: Graph, node: Node, data: str) -> str:
    low, high = (_element(graph, node, key) for key in ("min", "max"))
    return _call("clip", data, a_min=low, a_max=high)


def _pad(graph: Graph, node: Node, data: str) -> str:
    widths, value = node.attributes["pad_width"], _element(graph, node, "pad_value")
    pairs = list(zip(widths[::2], widths[1::2], strict=True))
    fill = _attribute(value) if graph.is_float else f"{int(value)}i64"
    return _call("nn.pad", data, fill, pad_width=pairs)


def _slice(graph: Graph, node: Node, data: str) -> str:
    shape = _shapes(graph, node)[0]
    ranges = sliced_ranges(shape, node.attributes)
    ends = [r.stop if r.stop >= 0 else -n - 1 for r, n in zip(ranges, shape, strict=True)]
    starts, steps = [taken.start for taken in ranges], [taken.step for taken in ranges]
    return _call("strided_slice", data, begin=starts, end=ends, strides=steps)


def _renamed(op: str, graph: Graph, node: Node, *operands: str) -> str:
    return _call(op, *operands, **{k: None if v == () else v for k, v in node.attributes.items()})


_WRITERS: dict[str, Callable[..., str]] = {
    "nn.conv2d": _convolution,
    "nn.conv2d_transpose": _convolution,
    **dict.fromkeys(("nn.max_pool2d", "nn.avg_pool2d"), _pool),
    "linear": _dense,
    "matmul": _matmul,
    "nn.batch_norm": _batch_norm,
    "nn.lrn": _lrn,
    **dict.fromkeys(("sum", "max", "mean"), _reduction),
    **dict.fromkeys(("less", "less_equal", "equal"), _comparison),
    "clip": _clip,
    "nn.pad": _pad,
    "strided_slice": _slice,
    "nn.leakyrelu": partial(_renamed, "nn.leaky_relu"),
    "permute_dims": partial(_renamed, "transpose"),
    "take": partial(_renamed, "take"),
    "astype": lambda graph, node, data: data if data.startswith("cast(") else _call("copy", data),
    "reshape": lambda graph, node, data: _call("reshape", data, newshape=_shapes(graph, node)[-1]),
    "concat": lambda graph, node, *parts: _call(
        "concatenate", _tuple(list(parts)), **node.attributes
    ),
}
