"""Rewrites a float model so that each tensor has N bits, and a binary point of its own.

Batch norms are folded first, since their operands are often ten times as large as their results.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farm.graph import MAX_WIDTH, DType, Graph, Node, find_op, holding, maskable_tensors
from farm.numerics.constants import Array, Constants, compact
from farm.numerics.measures import MASK
from farm.numerics.rewriting import Rewrite

# With more, a quotient of two tensors could pass 64 bits on its way.
_FINEST = 30
USEFUL_BITS = 24
"""float32 has no more, and with more in both factors a sum of products could pass 64 bits."""
_SCALINGS = ("nn.batch_norm", "add", "subtract", "multiply")


def place_binary_points(
    model: Graph, values: Mapping[str, Array], peaks: Mapping[str, float], width: int
) -> tuple[Graph, dict[str, Array]]:
    """The model with formats that hold `peaks`, and the values of the sources of both graphs.

    Every parameter must have a value.
    """
    placer = _Placer(model, Constants(model, values, 0), peaks, width)
    with np.errstate(all="ignore"):
        graph = placer.place()
    new = {name: array for name, array in placer.new.values.items() if name not in values}
    return graph, {**values, **new}


@dataclass(frozen=True)
class _Line:
    """x * factor + offset, with constants."""

    factor: Array
    offset: Array


class _Placer:
    """Takes the nodes in order, and each product together with the scalings that follow it."""

    def __init__(
        self, model: Graph, constants: Constants, peaks: Mapping[str, float], width: int
    ) -> None:
        self._model, self._constants, self._peaks, self._width = model, constants, peaks, width
        self._consumers, self._maskable = model.consumers(), maskable_tensors(model)
        self.new = Rewrite(model, {name: self._format(name) for name in model.inputs})

    def place(self) -> Graph:
        done: set[str] = set()
        for node in self._model.nodes:
            is_constant = node.output in self._constants and node.output not in self._model.outputs
            if is_constant or node.output in done:
                continue
            if folded := self._fold(node):
                done.update(folded)
            elif node.op == "nn.batch_norm" and (line := self._line(node, node.inputs[0])):
                factor = self._constant(node, "factor", line.factor)
                self._affine(node, "multiply", factor, line.offset, node)
            else:
                self._copy(node)
        return self.new.finish()

    def _holding(self, peak: float, width: int | None = None) -> DType:
        """A format of that width, or else of the run's."""
        spare = 0 if width else max(self._width - USEFUL_BITS, 0)
        return holding((peak or 1) * 2**spare, width or self._width, finest=_FINEST)

    def _format(self, name: str, peak: float | None = None, width: int | None = None) -> DType:
        declared = self._model.tensors[name].number
        peak = self._peaks[name] if peak is None and not declared.wraps else peak
        # A mask must stay far below the logits beside it, so it keeps the default format.
        if peak is None or (name in self._maskable and peak >= -MASK):
            return declared
        return self._holding(peak, width)

    def _only_reader(self, name: str) -> Node | None:
        readers = self._consumers[name]
        return readers[0] if len(readers) == 1 and name not in self._model.outputs else None

    def _result_format(self, node: Node) -> DType:
        """A result stays wide until the bias and the ReLU that are fused with it are applied."""
        reader = self._only_reader(node.output)
        if reader and (reader.op in ("nn.relu", "clip") or self._line(reader, node.output)):
            return self._format(node.output, 2 * self._peaks[node.output], MAX_WIDTH)
        return self._format(node.output)

    def _operand(self, name: str) -> str:
        if name not in self.new.tensors:
            values = self._constants[name]
            is_real = not self._model.tensors[name].number.wraps
            self.new.constant(name, values, self._format(name, _peak(values) if is_real else None))
        return name

    def _constant(self, node: Node, word: str, values: Array, dtype: DType | None = None) -> str:
        dtype = dtype or self._holding(_peak(values))
        name = self.new.fresh_name(f"{node.output}.{word}")
        return self.new.constant(name, values.astype(np.float32), dtype)

    def _copy(self, node: Node) -> None:
        first, *_ = [self.new.tensors[self._operand(name)].number for name in node.inputs]
        op = find_op(node.op)
        if op.view or op.takes_indices or op.rearranges or node.op == "nn.max_pool2d":
            self.new.copy(node, first)
        else:
            is_fused = op.kind in ("elementwise", "product")
            self.new.copy(
                node, self._result_format(node) if is_fused else self._format(node.output)
            )

    def _line(self, node: Node, data: str) -> _Line | None:
        """The node as a function of one operand, if it only scales and shifts that."""
        others = [name for name in node.inputs if name != data]
        shape = self._model.tensors[data].shape
        if (
            node.op not in _SCALINGS
            or len(others) != len(node.inputs) - 1
            or not all(name in self._constants for name in others)
            or self._model.tensors[node.output].shape != shape
            or (node.inputs[0] != data and node.op not in ("add", "multiply"))
        ):
            return None
        given = [self._constants[name].astype(np.float64) for name in others]
        if node.op == "nn.batch_norm":
            line = _Line(*self._constants.normalization(node))
        elif node.op == "multiply":
            line = _Line(given[0], np.zeros(()))
        else:
            line = _Line(np.ones(()), given[0] if node.op == "add" else -given[0])
        return line if max(_peak(line.factor), _peak(line.offset)) < -MASK else None

    def _fold(self, product: Node) -> list[str]:
        """Emits a product with the scalings after it in its weights. Returns those nodes."""
        if find_op(product.op).kind != "product" or product.inputs[1] not in self._constants:
            return []
        weights = self._constants[product.inputs[1]]
        whole, chain = _Line(np.ones(()), np.zeros(())), [product]
        while (reader := self._only_reader(chain[-1].output)) and (
            line := self._line(reader, chain[-1].output)
        ):
            if _by_filter(product, weights, line.factor) is None:
                break
            whole = _Line(whole.factor * line.factor, whole.offset * line.factor + line.offset)
            chain.append(reader)
        if len(chain) == 1:
            return []
        scaled = weights * _by_filter(product, weights, whole.factor)
        folded = self._constant(product, "weights", scaled)
        self._affine(product, product.op, folded, whole.offset, chain[-1])
        return [node.output for node in chain]

    def _affine(self, first: Node, op: str, factor: str, offset: Array, last: Node) -> None:
        """Emits the work of the nodes from `first` to `last`: a wide product, plus the offset."""
        wide = self._holding(2 * (self._peaks[last.output] + _peak(offset)), MAX_WIDTH)
        operands = self._operand(first.inputs[0]), factor
        attributes = first.attributes if op == first.op else {}
        total = self.new.part(op, *operands, dtype=wide, like=first, **attributes)
        bias, dtype = self._constant(last, "offset", offset, wide), self._result_format(last)
        self.new.emit("add", total, bias, name=last.output, dtype=dtype, like=last)


def _peak(values: Array) -> float:
    """The greatest magnitude, which is infinite if a value is NaN."""
    return float(np.nan_to_num(max(values.max(), -values.min()), nan=np.inf))


def _by_filter(product: Node, weights: Array, factor: Array) -> Array | None:
    """A factor of a product's result as one of its weights, if it is the same all over a filter."""
    factor = compact(factor).astype(np.float32)
    if not factor.shape:
        return factor
    # The axis of the filters, from the end, in the result and in the weights.
    in_result, in_weights = {
        "nn.conv2d": (3, 4),
        "nn.conv2d_transpose": (3, 3),
        "linear": (1, 2),
        "matmul": (1, 1),
    }[product.op]
    count = weights.shape[-in_weights] if weights.ndim > 1 else 0
    if factor.size != count or factor.shape[-in_result:] != (count,) + (1,) * (in_result - 1):
        return None
    return factor.reshape((count,) + (1,) * (in_weights - 1))
