"""Large batches are computed a sample at a time, since TVM's temporaries would grow with them."""

from msgspec import structs

from farm.graph import Graph, Node

_LARGE = 1 << 20
_OF_FIRST_OPERAND = ("nn.conv2d", "nn.max_pool2d", "nn.avg_pool2d", "nn.relu", "clip")
_BROADCASTING = ("add", "subtract", "multiply")


def batched_operands(graph: Graph, node: Node) -> set[str]:
    """Those to split along their first axis, where that is worthwhile and changes nothing."""
    result = graph.tensors[node.output]
    size = max(result.size, graph.tensors[node.inputs[0]].size)
    if len(result.shape) < 4 or result.shape[0] == 1 or size < _LARGE:
        return set()
    if node.op in _BROADCASTING:
        shapes = {name: graph.tensors[name].shape for name in node.inputs}
        rank, batch = len(result.shape), result.shape[0]
        return {name for name, shape in shapes.items() if (len(shape), *shape[:1]) == (rank, batch)}
    normalizes = node.op == "nn.batch_norm" and node.attributes["axis"] % len(result.shape) > 0
    first, *others = node.inputs
    return (
        {first} if (normalizes or node.op in _OF_FIRST_OPERAND) and first not in others else set()
    )


def for_one_sample(graph: Graph, node: Node) -> Graph:
    """`graph` with the shapes for which `node` is compiled."""
    if not (batched := batched_operands(graph, node)):
        return graph
    single = {
        name: structs.replace(graph.tensors[name], shape=(1, *graph.tensors[name].shape[1:]))
        for name in (*batched, node.output)
    }
    return structs.replace(graph, tensors={**graph.tensors, **single})
