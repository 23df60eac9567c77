"""Groups an integer graph's nodes into stages, which are nests, and those into layers."""

from msgspec import Struct
from msgspec.structs import replace

from farm.graph import (
    Clamp,
    Expression,
    Graph,
    Lookup,
    Nest,
    Node,
    Read,
    RuntimeConstant,
    Site,
    find_op,
    find_storage,
    rewrite,
    substitute_axes,
)
from farm.lowering.analysis import is_pointwise_in, is_slow, reductions

# A longer chain would be one very deep stretch of combinational logic.
_MAX_FUSED = 8


class Stage(Struct, frozen=True):
    """Nodes that are fused into one loop nest."""

    nodes: tuple[Node, ...]
    nest: Nest


class Layer(Struct, frozen=True):
    """The stages that are simulated and reported as one. A view has none."""

    name: str
    nodes: tuple[Node, ...]
    stages: tuple[Stage, ...]


def find_stages(graph: Graph, fuse: bool) -> list[Stage]:
    """The graph's stages in execution order. Their reads name the tensors that own the memory."""
    storage, consumers = find_storage(graph), graph.consumers()
    stages: dict[str, Stage] = {}
    for node in graph.nodes:
        if storage[node.output] != node.output:
            continue
        stage = Stage((node,), _nest_of(graph, node))
        private = [
            stages[name]
            for name in node.inputs
            if fuse and name in stages and len(consumers[name]) == 1 and name not in graph.outputs
        ]
        if hosts := [producer for producer in private if _can_host(producer, stage.nest)]:
            host = max(hosts, key=lambda producer: producer.nest.steps)
            del stages[host.nest.store.tensor]
            stage = Stage((*host.nodes, node), _inline(host.nest, stage.nest))
        stages[node.output] = stage
    return [replace(stage, nest=_resolve_views(stage.nest, storage)) for stage in stages.values()]


def find_layers(graph: Graph, fuse: bool) -> list[Layer]:
    """The graph's layers. With fusion, the stages of one op, such as softmax, stay together."""
    grouped: dict[str, list[Stage]] = {}
    for stage in find_stages(graph, fuse):
        head = stage.nodes[0]
        grouped.setdefault(head.origin if fuse else head.output, []).append(stage)
    layers = [
        Layer(name, tuple(node for stage in stages for node in stage.nodes), tuple(stages))
        for name, stages in grouped.items()
    ]
    storage, activations = find_storage(graph), graph.downstream(graph.inputs)
    layers += [
        Layer(node.output, (node,), ())
        for node in graph.nodes
        if storage[node.output] != node.output
        and node.output in activations
        and node.output == node.origin
        and node.output not in grouped
    ]
    position = {node.output: at for at, node in enumerate(graph.nodes)}
    return sorted(layers, key=lambda layer: position[layer.nodes[-1].output])


def _nest_of(graph: Graph, node: Node) -> Nest:
    build = find_op(node.op).nest
    if build is None:
        raise ValueError(f"{node.op} must be expanded by quantization before it is lowered")
    operands = [graph.tensors[name] for name in node.inputs]
    nest = build(Site(node, operands, graph.tensors[node.output]))
    return replace(nest, value=rewrite(nest.value, _merge_clamps))


def _can_host(producer: Stage, consumer: Nest) -> bool:
    return (
        len(producer.nodes) < _MAX_FUSED
        and is_pointwise_in(consumer, producer.nest.store.tensor)
        and not (is_slow(consumer) and reductions(producer.nest))
    )


def _inline(producer: Nest, consumer: Nest) -> Nest:
    axes = dict(zip(consumer.outer, producer.store.index, strict=True))

    def splice(node: Expression) -> Expression:
        if isinstance(node, Read) and node.access.tensor == producer.store.tensor:
            return producer.value
        return _merge_clamps(node)

    value = rewrite(substitute_axes(consumer.value, axes), splice)
    return replace(producer, store=replace(consumer.store, index=producer.store.index), value=value)


def _merge_clamps(node: Expression) -> Expression:
    """Merges two clamps into one, so that layers with and without ReLU share a kernel."""
    match node:
        case Clamp(
            Clamp(operand, RuntimeConstant(least), RuntimeConstant(most)),
            RuntimeConstant(low),
            RuntimeConstant(high),
        ):
            bounds = (RuntimeConstant(min(max(bound, low), high)) for bound in (least, most))
            return Clamp(operand, *bounds)
    return node


def _resolve_views(nest: Nest, storage: dict[str, str]) -> Nest:
    def resolve(node: Expression) -> Expression:
        if isinstance(node, Read):
            return replace(node, access=replace(node.access, tensor=storage[node.access.tensor]))
        if isinstance(node, Lookup):
            return replace(node, tensor=storage[node.tensor])
        return node

    return replace(nest, value=rewrite(nest.value, resolve))
