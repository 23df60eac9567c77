"""What a graph's ops imply: the features that group its failures, and the tensors to judge."""

from collections.abc import Callable
from math import prod

from farm.graph.graph import Graph, Node, Shape
from farm.graph.ops import LATER_OPS, OPS
from farm.graph.ops.op import Op

Predicate = Callable[[Graph], bool]
# In a smaller tensor, ReLU alone can leave nearly every element at zero.
_TINY = 32
# Models build a mask and lay it over their logits with these, and with ops that only move data.
_MASKING = ("add", "multiply", "minimum", "maximum", "where", "astype")


def _has_node(test: Callable[[Op, Graph, Node], object]) -> Predicate:
    return lambda graph: any(test(OPS[node.op], graph, node) for node in graph.nodes)


def _has_op_with(feature: str) -> Predicate:
    return _has_node(lambda op, graph, node: op.feature == feature)


def _has_window(test: Callable[[Graph, Node], object]) -> Predicate:
    return _has_node(lambda op, graph, node: op.window and test(graph, node))


def _shape(graph: Graph, node: Node, position: int) -> tuple[int, ...]:
    return graph.tensors[node.inputs[position]].shape


def _kernel(graph: Graph, node: Node) -> tuple[int, ...]:
    return tuple(node.attributes.get("pool_size") or _shape(graph, node, 1)[2:])


def _is_grouped(graph: Graph, node: Node) -> bool:
    return bool(node.attributes.get("groups", 1) > 1)


def _is_batched_product(op: Op, graph: Graph, node: Node) -> bool:
    return op.kind == "product" and not op.window and prod(_shape(graph, node, 1)[:-2]) > 1


def _broadcasts(op: Op, graph: Graph, node: Node) -> bool:
    size = graph.tensors[node.output].size
    return bool(op.broadcast_role) and any(graph.tensors[n].size != size for n in node.inputs)


def _has_branches(graph: Graph) -> bool:
    readers = graph.consumers()
    return any(len(readers[name]) > 1 for name in graph.downstream(graph.inputs))


def _has_batch(graph: Graph) -> bool:
    shapes = (graph.tensors[name].shape for name in graph.inputs)
    return any(len(shape) > 1 and shape[0] > 1 for shape in shapes)


def _multiplies_activations(graph: Graph) -> bool:
    varying = graph.downstream(graph.inputs)
    return any(OPS[n.op].multiplies and varying.issuperset(n.inputs) for n in graph.nodes)


FEATURES: dict[str, Predicate] = {
    op.feature: _has_op_with(op.feature) for op in OPS.values() if op.feature
} | {
    "grouped-convolution": _has_window(_is_grouped),
    "depthwise-convolution": _has_window(
        lambda g, n: _is_grouped(g, n) and _shape(g, n, 1)[1] == 1
    ),
    "pointwise-convolution": _has_window(
        lambda g, n: OPS[n.op].kind == "product" and _kernel(g, n) == (1, 1)
    ),
    "strides": _has_window(lambda _, node: max(node.attributes["strides"]) > 1),
    "dilation": _has_window(lambda _, node: max(node.attributes["dilation"]) > 1),
    "padding": _has_node(
        lambda op, _, node: op.feature == "padding" or any(node.attributes.get("padding", ()))
    ),
    "asymmetric-padding": _has_window(
        lambda _, node: node.attributes["padding"][:2] != node.attributes["padding"][2:]
    ),
    "oblong-window": _has_window(lambda graph, node: len(set(_kernel(graph, node))) > 1),
    "ceil-mode": _has_window(lambda _, node: node.attributes.get("ceil_mode")),
    "batched-matmul": _has_node(_is_batched_product),
    "product-of-activations": _multiplies_activations,
    "broadcasting": _has_node(_broadcasts),
    "branches": _has_branches,
    "batch": _has_batch,
    "several-inputs": lambda graph: len(graph.inputs) > 1,
    "several-outputs": lambda graph: len(graph.outputs) > 1,
    "integers": lambda graph: any(tensor.number.wraps for tensor in graph.tensors.values()),
    "mixed-types": lambda graph: len({tensor.dtype for tensor in graph.tensors.values()}) > 1,
}


def detect_features(graph: Graph) -> frozenset[str]:
    return frozenset(name for name, present in FEATURES.items() if present(graph))


def is_classifier(model: Graph) -> bool:
    """Whether a model may give class scores. One product alone is only a test of that op."""
    ops = [OPS[node.op] for node in model.nodes]
    return sum(op.kind == "product" for op in ops) > 1 or any(op.probabilities for op in ops)


def holds_scores(shape: Shape) -> bool:
    """Whether an output has the shape of class scores: samples, classes, and perhaps ones."""
    return len(shape) > 1 and shape[1] > 1 and set(shape[2:]) <= {1}


def judged_tensors(model: Graph) -> set[str]:
    """The tensors held to the tolerance: outputs, and logits, whose errors a softmax can hide.

    So are a quantized model's codes, since the float run goes on from those of the integer run.
    """
    logits = (node.inputs[0] for node in model.nodes if OPS[node.op].probabilities)
    codes = (node.output for node in model.nodes if OPS[node.op].codes == "makes")
    return {*model.outputs, *logits, *codes}


def is_quantized(model: Graph) -> bool:
    """Whether the model has both real values and integer codes."""
    if any(OPS[node.op].codes for node in model.nodes):
        return True
    # With its scales folded, a model may only multiply codes into fixed point.
    return has_own_formats(model) and bool(_integer_values(model))


def has_own_formats(model: Graph) -> bool:
    """Whether any of the model's real values has a format that --format does not decide."""
    return any(tensor.number.kind == "fixed" for tensor in model.tensors.values())


def must_vary(model: Graph, own_data: bool) -> set[str]:
    """The tensors whose check proves nothing if they are nearly constant.

    What depends on weights alone is often constant by nature, and so is a confident softmax.
    """
    scores = (node.output for node in model.nodes if OPS[node.op].probabilities)
    exempt = model.downstream(scores) if own_data or not model.has_reals else set()
    exempt |= {node.output for node in model.nodes if not OPS[node.op].varies}
    activations = model.downstream(model.inputs) - exempt
    return {name for name in activations if model.tensors[name].size >= _TINY}


def has_later_ops(model: Graph) -> bool:
    """Whether the model has one of `LATER_OPS`, so that no stored hardware depends on it."""
    return any(node.op in LATER_OPS for node in model.nodes)


def maskable_tensors(model: Graph) -> set[str]:
    """The tensors that serve only to make a softmax's logits, where a huge negative is a mask."""
    readers, found = model.consumers(), set[str]()

    def passes_on(node: Node) -> bool:
        op = OPS[node.op]
        masks = node.op in _MASKING or op.kind == "layout"
        return op.probabilities or (masks and node.output in found)

    for name in (*(node.output for node in reversed(model.nodes)), *model.sources):
        is_real = not model.tensors[name].number.wraps
        if is_real and name not in model.outputs and all(map(passes_on, readers[name])):
            found.add(name)
    return found


def index_limits(model: Graph) -> dict[str, int]:
    """For each tensor that serves as indices, how many positions they can choose from."""
    limits: dict[str, int] = {}
    for node in model.nodes:
        if OPS[node.op].takes_indices:
            extent, name = _shape(model, node, 0)[node.attributes["axis"]], node.inputs[1]
            limits[name] = min(extent, limits.get(name, extent))
    return limits


def stray_integers(model: Graph) -> list[str]:
    """A float model's integers, apart from sources that serve only as indices, and from codes."""
    if not is_quantized(model):
        return _integer_values(model) if model.has_reals else []
    strays = []
    for node in model.nodes:
        names = (*_data_of(node), node.output)
        kinds = [model.tensors[name].number.kind for name in names]
        if OPS[node.op].codes == "makes":
            continue
        rounds = model.tensors[node.output].number.wraps and "fixed" in kinds
        if rounds or ("float" in kinds and not OPS[node.op].codes):
            strays += [name for name in names if model.tensors[name].number.wraps]
    return strays


def _data_of(node: Node) -> tuple[str, ...]:
    return node.inputs[:1] if OPS[node.op].takes_indices else node.inputs


def _integer_values(model: Graph) -> list[str]:
    values = {name for node in model.nodes for name in (*_data_of(node), node.output)}
    return [name for name, t in model.tensors.items() if name in values and t.number.wraps]
