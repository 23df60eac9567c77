"""Compiles every distinct node of some graphs with TVM, and runs them one at a time.

Node by node, memory stays small, every tensor can be seen, and weights can be scaled on the way.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tvm
from msgspec import structs
from numpy.typing import NDArray
from tvm import relax

from farm.graph import Graph, Node, Tensor, find_op
from farm.hashing import hash_fields
from farm.numerics import ALIGNMENT, storage_type
from farm.reference.schedules import (
    SumBlock,
    convolution_block,
    is_large_matmul,
    schedule_convolutions,
    schedule_matmuls,
)

Expression = Any
"""A Relax expression. TVM ships no types."""
Translate = Callable[[Node, Sequence[Expression], Sequence[Tensor], Tensor], list[Expression]]

# Below this many loop steps, optimizing a function takes longer than it saves.
_HEAVY = 1 << 21
# And below this many, the same holds for LLVM's own search for vector instructions.
_VERY_HEAVY = 1 << 27
# From this many elements on, a batch is computed one sample at a time.
_LARGE = 1 << 20
# The last machine's functions, since a reduction runs much the same graph many times over.
_compiled: dict[str, Any] = {}


def count_terms(graph: Graph, node: Node) -> int:
    """How many products each element of the result sums; 1 for an op that is no product."""
    terms = find_op(node.op).terms
    return terms([graph.tensors[name].shape for name in node.inputs]) if terms else 1


class CompiledNodes:
    """One TVM function for each distinct node of some graphs."""

    def __init__(self, graphs: Iterable[tuple[Graph, Translate]]) -> None:
        self._functions: dict[str, Any] = {}
        pending: dict[_Tuning, dict[str, tuple[Graph, Node, Translate]]] = defaultdict(dict)
        for whole, translate in graphs:
            for node in whole.nodes:
                graph = for_one_sample(whole, node)
                name = _function_name(graph, node)
                if name in _compiled:
                    self._functions[name] = _compiled[name]
                elif not find_op(node.op).view:
                    pending[_tuning(graph, node)][name] = graph, node, translate
        for tuning, nodes in pending.items():
            machine = _compile(nodes, tuning)
            self._functions |= {name: (machine, machine[name]) for name in nodes}
        _compiled.clear()
        _compiled.update(self._functions)

    def run(
        self, graph: Graph, node: Node, tensors: Mapping[str, NDArray[Any]]
    ) -> list[NDArray[Any]]:
        shape = graph.tensors[node.output].shape
        if find_op(node.op).view:
            return [tensors[node.inputs[0]].reshape(shape)]
        if not (batched := batched_operands(graph, node)):
            return self._call(graph, node, tensors)
        single = for_one_sample(graph, node)
        results: list[NDArray[Any]] = []
        for sample in range(shape[0]):
            part = {name: tensors[name][sample : sample + 1] for name in batched}
            pieces = self._call(single, node, {**tensors, **part})
            results = results or [np.empty(shape, piece.dtype) for piece in pieces]
            for result, piece in zip(results, pieces, strict=True):
                result[sample] = piece[0]
        return results

    def _call(
        self, graph: Graph, node: Node, tensors: Mapping[str, NDArray[Any]]
    ) -> list[NDArray[Any]]:
        shape = graph.tensors[node.output].shape
        operands = [_share(tensors[name]) for name in node.inputs]
        _, function = self._functions[_function_name(graph, node)]
        results = [np.from_dlpack(result) for result in function(*operands)]
        if results[0].shape != shape:
            raise ValueError(f"TVM gives {node.output!r} the shape {results[0].shape}, not {shape}")
        return results


def _share(array: NDArray[Any]) -> Any:
    """The array as TVM's tensor, which is a copy unless it is compact, writable and aligned."""
    if array.flags.c_contiguous and array.flags.writeable and array.ctypes.data % ALIGNMENT == 0:
        return tvm.runtime.from_dlpack(array)
    return tvm.runtime.tensor(np.asarray(array, order="C"))


class _Tuning(NamedTuple):
    """How a function is compiled. Those that agree in it share a module."""

    level: int
    """LLVM's level of optimization."""
    block: SumBlock | None
    large_matmul: bool


def _tuning(graph: Graph, node: Node) -> _Tuning:
    steps = graph.tensors[node.output].size * count_terms(graph, node)
    heavy = max(steps, graph.tensors[node.inputs[0]].size) >= _HEAVY
    block, large_matmul = convolution_block(graph, node), is_large_matmul(graph, node)
    # A block's schedule has vectors already.
    vectorize = large_matmul or (steps >= _VERY_HEAVY and not block)
    return _Tuning(3 if vectorize else int(heavy), block, large_matmul)


def _function_name(graph: Graph, node: Node) -> str:
    types = [graph.tensors[name].dtype for name in (*node.inputs, node.output)]
    shapes, tuning = _declared_shapes(graph, node), _tuning(graph, node)
    return f"node_{hash_fields(node.op, node.attributes, types, shapes, tuning)}"


def _declared_shapes(graph: Graph, node: Node) -> list[Sequence[int | str]]:
    """The shapes of the operands and of the result, with a name for each extent that may vary.

    Compiling takes longer than running, and a network uses these few ops in many sizes.
    """
    shapes = [graph.tensors[name].shape for name in (*node.inputs, node.output)]
    # Relax cannot work out the shape of a pooling that rounds up, unless its extents are numbers.
    if node.op in ("add", "nn.relu", "nn.max_pool2d") and not node.attributes.get("ceil_mode"):
        return [
            [size if size == 1 else f"axis{len(shape) - at}" for at, size in enumerate(shape)]
            for shape in shapes[:-1]
        ]
    if node.op == "nn.conv2d" and node.attributes["groups"] == 1:
        data, weights, _ = shapes
        return [(data[0], "depth", "height", "width"), ("filters", "depth", *weights[2:])]
    return list(shapes)


def _declare(builder: Any, name: str, graph: Graph, node: Node, translate: Translate) -> None:
    types = [graph.tensors[operand] for operand in node.inputs]
    extent = cache(lambda size: tvm.tirx.Var(size, "int64") if isinstance(size, str) else size)
    shapes = (list(map(extent, shape)) for shape in _declared_shapes(graph, node))
    variables = [
        relax.Var(f"x{position}", relax.TensorType(shape, storage_type(tensor.number)))
        for position, (tensor, shape) in enumerate(zip(types, shapes, strict=False))
    ]
    with builder.function(name, variables):
        with builder.dataflow():
            results = translate(node, variables, types, graph.tensors[node.output])
            output = builder.emit_output(relax.Tuple(results))
        builder.emit_func_output(output)


def _compile(nodes: Mapping[str, tuple[Graph, Node, Translate]], tuning: _Tuning) -> Any:
    builder = relax.BlockBuilder()
    for name, call in nodes.items():
        _declare(builder, name, *call)
    module = relax.transform.LegalizeOps()(builder.get())
    if tuning.block:
        schedule_convolutions(module, tuning.block)
    if tuning.large_matmul:
        schedule_matmuls(module)
    for step in ("AnnotateTIROpPattern", "FuseOps", "FuseTIR"):
        module = getattr(relax.transform, step)()(module)
    processor = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": processor, "opt-level": tuning.level})
    # Relax checks the arguments already; checking them again in each kernel doubles the code.
    with tvm.transform.PassContext(config={"tirx.disable_assert": True}):
        executable = tvm.compile(module, target)
    # The default pool would keep a buffer of every size that was ever used.
    return relax.VirtualMachine(executable, tvm.cpu(), memory_cfg="naive")


def batched_operands(graph: Graph, node: Node) -> set[str]:
    """The operands that are split into samples, since TVM's temporaries grow with a batch."""
    op, result = find_op(node.op), graph.tensors[node.output]
    rank, size = len(result.shape), max(result.size, graph.tensors[node.inputs[0]].size)
    if rank < 4 or result.shape[0] == 1 or size < _LARGE:
        return set()
    if op.kind == "elementwise":
        shapes = {name: graph.tensors[name].shape for name in node.inputs}
        return {n for n, shape in shapes.items() if len(shape) == rank and shape[0] > 1}
    by_sample = op.window or (op.kind == "normalization" and node.attributes["axis"] % rank > 0)
    first, *others = node.inputs
    return {first} if by_sample and first not in others else set()


def for_one_sample(graph: Graph, node: Node) -> Graph:
    """`graph` with the shapes for which `node` is compiled."""
    if not (batched := batched_operands(graph, node)):
        return graph
    single = {
        name: structs.replace(graph.tensors[name], shape=(1, *graph.tensors[name].shape[1:]))
        for name in (*batched, node.output)
    }
    return structs.replace(graph, tensors={**graph.tensors, **single})
