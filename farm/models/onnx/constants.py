"""Computes nodes whose operands are all constants, which is how exporters do shape arithmetic."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper

from farm.errors import InputError, UnsupportedError
from farm.graph import MAX_ELEMENTS

Operands = Sequence[NDArray[Any] | None]

_BROADCASTING = frozenset(
    """Add Sub Mul Div Mod Pow Min Max Sum Equal Less LessOrEqual Greater GreaterOrEqual And Or
    Where Xor""".split()  # noqa: SIM905
)
FOLDABLE = _BROADCASTING | frozenset(
    """Abs Cast CastLike Ceil Concat ConstantOfShape DequantizeLinear Expand Flatten Floor Gather
    Identity Neg Not Range Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum Reshape Slice Split
    Sqrt Squeeze Transpose Unsqueeze Cos CumSum GatherElements GatherND IsNaN Log ScatterND
    Sign Sin Tile Trilu""".split()  # noqa: SIM905
)
ALWAYS_FOLDED = frozenset(
    """And Or Not Equal Less LessOrEqual Greater GreaterOrEqual Where
    DequantizeLinear""".split()  # noqa: SIM905
)
"""These are folded even on weights, which the hardware of stored baselines depends on."""


class Folder:
    """Computes constant nodes with ONNX's evaluator, within a limit on their total size."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.elements = 0

    def fold(self, node: NodeProto, operands: Operands) -> list[NDArray[Any]]:
        from onnx.reference import ReferenceEvaluator

        feeds = {n: a for n, a in zip(node.input, operands, strict=True) if a is not None}
        try:
            self.elements += _most_elements(node.op_type, [a for a in operands if a is not None])
            if self.elements <= MAX_ELEMENTS:
                # Given a bare node, the evaluator would ignore the opset.
                graph = helper.make_graph([node], "folded", [], [])
                evaluator = ReferenceEvaluator(graph, opsets={"": self.opset})
                with np.errstate(all="ignore"):
                    results = evaluator.run(list(node.output), feeds)
                return [np.asarray(result) for result in results]
        except Exception as error:  # noqa: BLE001 - the evaluator has no error class of its own
            raise InputError(f"its constant operands do not fit ({error!s:.200})") from None
        raise UnsupportedError(f"computed constants pass the limit of {MAX_ELEMENTS:,} elements")


def _most_elements(op: str, operands: Sequence[NDArray[Any]]) -> int:
    """A bound on the result's size, so that a small file cannot ask for all the memory."""
    first = operands[0]
    if op in _BROADCASTING:
        return prod(np.broadcast_shapes(*(operand.shape for operand in operands)))
    if op == "ConstantOfShape":
        return abs(prod(first.tolist()))
    if op == "Expand":
        return prod(np.broadcast_shapes(first.shape, tuple(operands[1].tolist())))
    if op == "Tile":
        return first.size * abs(prod(operands[1].tolist()))
    if op == "Range":
        start, limit, step = (operand.item() for operand in operands)
        return abs(int((limit - start) / step))
    if op in ("Gather", "GatherND"):
        return first.size // max(min(first.shape), 1) * operands[1].size
    return sum(operand.size for operand in operands)
