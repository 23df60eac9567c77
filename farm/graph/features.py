"""Names the things that a graph asks of a compiler, so that failures can be grouped by them."""

from collections.abc import Callable
from math import prod

from farm.graph.graph import Graph, Node

Predicate = Callable[[Graph], bool]
_WINDOWS = ("nn.conv2d", "nn.max_pool2d", "nn.avg_pool2d")
_BINARY = ("add", "subtract", "multiply", "divide", "maximum", "minimum")


def _uses(*ops: str, where: Callable[[Graph, Node], bool] = lambda graph, node: True) -> Predicate:
    return lambda graph: any(node.op in ops and where(graph, node) for node in graph.nodes)


def _window(attribute: str, test: Callable[[tuple[int, ...]], bool]) -> Predicate:
    return _uses(*_WINDOWS, where=lambda graph, node: test(node.attributes[attribute]))


def _shape(graph: Graph, node: Node, position: int) -> tuple[int, ...]:
    return graph.tensors[node.inputs[position]].shape


def _kernel(graph: Graph, node: Node) -> tuple[int, ...]:
    return tuple(node.attributes.get("pool_size") or _shape(graph, node, 1)[2:])


def _is_depthwise(graph: Graph, node: Node) -> bool:
    return node.attributes["groups"] > 1 and _shape(graph, node, 1)[1] == 1


def _broadcasts(graph: Graph, node: Node) -> bool:
    size = graph.tensors[node.output].size
    return any(graph.tensors[name].size != size for name in node.inputs)


def _has_branches(graph: Graph) -> bool:
    readers = graph.consumers()
    return any(len(readers[name]) > 1 for name in graph.downstream(graph.inputs))


def _has_batch(graph: Graph) -> bool:
    shapes = (graph.tensors[name].shape for name in graph.inputs)
    return any(len(shape) > 1 and shape[0] > 1 for shape in shapes)


def _multiplies_activations(graph: Graph) -> bool:
    varying = graph.downstream(graph.inputs)
    products = ("multiply", "matmul", "linear", "nn.conv2d")
    return any(node.op in products and varying.issuperset(node.inputs) for node in graph.nodes)


FEATURES: dict[str, Predicate] = {
    "convolution": _uses("nn.conv2d"),
    "grouped-convolution": _uses("nn.conv2d", where=lambda _, n: n.attributes["groups"] > 1),
    "depthwise-convolution": _uses("nn.conv2d", where=_is_depthwise),
    "pointwise-convolution": _uses("nn.conv2d", where=lambda g, n: _kernel(g, n) == (1, 1)),
    "max-pooling": _uses("nn.max_pool2d"),
    "average-pooling": _uses("nn.avg_pool2d", "nn.adaptive_avg_pool2d"),
    "strides": _window("strides", lambda strides: max(strides) > 1),
    "dilation": _window("dilation", lambda dilation: max(dilation) > 1),
    "padding": lambda graph: _window("padding", any)(graph) or _uses("nn.pad")(graph),
    "asymmetric-padding": _window("padding", lambda padding: padding[:2] != padding[2:]),
    "oblong-window": _uses(*_WINDOWS, where=lambda g, n: len(set(_kernel(g, n))) > 1),
    "ceil-mode": _uses(*_WINDOWS, where=lambda _, node: bool(node.attributes.get("ceil_mode"))),
    "matrix-product": _uses("linear", "matmul"),
    "batched-matmul": _uses("matmul", where=lambda g, n: prod(_shape(g, n, 1)[:-2]) > 1),
    "product-of-activations": _multiplies_activations,
    "broadcasting": _uses(*_BINARY, where=_broadcasts),
    "division": _uses("divide"),
    "square-root": _uses("sqrt"),
    "reduction": _uses("sum", "max", "mean"),
    "batch-norm": _uses("nn.batch_norm"),
    "lrn": _uses("nn.lrn"),
    "softmax": _uses("nn.softmax"),
    "table-function": _uses("sigmoid", "tanh", "exp", "interpolate"),
    "concatenation": _uses("concat"),
    "transposition": _uses("permute_dims"),
    "slicing": _uses("strided_slice"),
    "branches": _has_branches,
    "batch": _has_batch,
    "several-inputs": lambda graph: len(graph.inputs) > 1,
    "several-outputs": lambda graph: len(graph.outputs) > 1,
    "integers": lambda graph: any(tensor.number.wraps for tensor in graph.tensors.values()),
    "mixed-types": lambda graph: len({tensor.dtype for tensor in graph.tensors.values()}) > 1,
}


def detect_features(graph: Graph) -> frozenset[str]:
    return frozenset(name for name, present in FEATURES.items() if present(graph))


# In a smaller tensor, ReLU alone can leave nearly every element at zero.
_TINY = 32


def judged_tensors(model: Graph) -> set[str]:
    """Outputs, and logits too, since a softmax can hide how wrong they are."""
    logits = (node.inputs[0] for node in model.nodes if node.op == "nn.softmax")
    return {*model.outputs, *logits}


def must_vary(model: Graph, own_data: bool) -> set[str]:
    """What depends on weights alone is often constant by nature, and so is a confident softmax."""
    scores = (node.output for node in model.nodes if node.op == "nn.softmax")
    exempt = model.downstream(scores) if own_data or not model.is_float else set()
    activations = model.downstream(model.inputs) - exempt
    return {name for name in activations if model.tensors[name].size >= _TINY}
