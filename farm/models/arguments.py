"""Tells weights from data where a file lists both as arguments."""

from msgspec import structs

from farm.graph import Graph, Node

_WEIGHTED = ("nn.conv2d", "linear", "matmul", "nn.batch_norm")
_BROADCASTING = ("add", "subtract", "multiply", "divide")
_LAYOUT = ("reshape", "permute_dims")


def sort_sources(graph: Graph, arguments: list[str], was_fixed: bool) -> Graph:
    """Makes the arguments that are weights parameters, and puts the inputs in the given order.

    `was_fixed` says that an input became a constant, as an embedding's indices do. The data may
    then be among the constants, where it would take the whole network out of the hardware.
    """
    if was_fixed:
        arguments = [*arguments, *_unreached(graph, set(arguments)).parameters]
    weights = _weight_arguments(structs.replace(graph, inputs=tuple(arguments)))
    listed = set(arguments)
    constants = (name for name in graph.parameters if name not in listed)
    return structs.replace(
        graph,
        inputs=tuple(name for name in arguments if name not in weights),
        parameters=(*(name for name in arguments if name in weights), *constants),
    )


def _weight_arguments(graph: Graph) -> set[str]:
    """The inputs that serve only as the weights, biases or statistics of other data.

    What depends on weights alone is computed ahead of the hardware, so any doubt means data.
    """
    readers, weights = graph.consumers(), set[str]()

    def serves_as_weight(name: str, reader: Node) -> bool:
        shape, result = graph.tensors[name].shape, graph.tensors[reader.output].shape
        if reader.op in _WEIGHTED:
            return name != reader.inputs[0]
        if reader.output in weights:
            return reader.op in _LAYOUT or sum(extent > 1 for extent in shape) <= 1
        shapes = [graph.tensors[operand].shape for operand in reader.inputs]
        return reader.op in _BROADCASTING and shape != result and result in shapes

    for name in (*(node.output for node in reversed(graph.nodes)), *graph.inputs):
        if name not in graph.outputs and all(serves_as_weight(name, n) for n in readers[name]):
            weights.add(name)
    weights.intersection_update(graph.inputs)
    return weights - set(_unreached(graph, set(graph.inputs) - weights).inputs)


def _unreached(graph: Graph, data: set[str]) -> Graph:
    """The part that computes the outputs which do not depend on `data`."""
    varying = graph.downstream(data)
    return graph.slice(name for name in graph.outputs if name not in varying)
